"""Saying what is stale and why, without building anything."""

from filelock import Timeout

from attention_assets.pipeline.runner import Pipeline


def describe_status(pipeline: Pipeline) -> list[str]:
    try:
        with pipeline.warehouse.lock.acquire(timeout=2), pipeline.connect() as db:
            plan = pipeline.read_plan(db)
            published = pipeline.is_published(plan)
    except Timeout:
        return ["A run is at work in this folder; ask again when it has ended."]
    calendar = f"The log runs from {plan.days[0]} to {plan.days[-1]}." if plan.days else "No log has been read."
    if not (stale := plan.stale()):
        return [calendar, "Everything is up to date." if published else "Every table is built, but not yet published."]
    width = max(map(len, stale))
    return [calendar, "Stale:", *(f"  {name:{width}}  {why}" for name, why in stale.items())]
