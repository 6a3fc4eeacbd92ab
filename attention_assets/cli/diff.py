"""`attention diff`."""

import json
from datetime import datetime
from typing import Annotated

import typer

from attention_assets.cli.terminal import AsJson, Data, console
from attention_assets.engine.database import open_published
from attention_assets.folder import DataFolder

SHOWN = 10
EVENTS = {"birth": ("Born", ""), "split": ("Split off", "from"), "merge": ("Merged", "into"), "death": ("Gone", "")}


def diff(
    before: Annotated[datetime | None, typer.Argument(formats=["%Y-%m-%d"], metavar="[BEFORE]", help="A date.")] = None,
    after: Annotated[datetime | None, typer.Argument(formats=["%Y-%m-%d"], metavar="[AFTER]", help="A date.")] = None,
    data: Data = None,
    as_json: AsJson = False,
) -> None:
    """Show how the topics changed between two dates; by default, the last two builds."""
    from attention_assets.stages.topics.history import changes

    with open_published(DataFolder.find(data)) as db:
        found = changes(db, before.date() if before else None, after.date() if after else None)
    if as_json:
        frames = {name: getattr(found, name).to_dicts() for name in ("events", "topics", "attentions")}
        print(json.dumps(vars(found) | frames, default=str, indent=2))
        return
    kept = "" if found.same_leaf is None else f"; {found.same_leaf:.1%} of attentions kept their leaf topic"
    console.print(f"From {found.before} to {found.after}{kept}.")
    for event, (title, link) in EVENTS.items():
        _section(
            title,
            [
                f"{name} (topic {topic}, {size:,} attentions)" + (f" {link} {other} (topic {other_id})" if link else "")
                for _, topic, name, size, other_id, other in found.events.filter(event=event).iter_rows()
            ],
        )
    topics = found.topics.select("topic_id", "name_before", "name_after", "size_before", "size_after").rows()
    _section("Renamed", [f"{old} → {new} (topic {topic})" for topic, old, new, _, _ in topics if old != new])
    _section(
        "Resized", [f"{name} (topic {topic}): {old:,} → {new:,}" for topic, _, name, old, new in topics if old != new]
    )
    _section(
        "Attentions that moved",
        [f"{attention}: {_place(old)} → {_place(new)}" for attention, old, new in found.attentions.iter_rows()],
    )


def _place(topic: int | None) -> str:
    return "unplaced" if topic is None else f"topic {topic}"


def _section(title: str, lines: list[str]) -> None:
    if lines:
        console.print(f"\n{title} ({len(lines):,})", style="bold")
        console.print("\n".join(f"  {line}" for line in lines[:SHOWN]))
        if len(lines) > SHOWN:
            console.print(f"  and {len(lines) - SHOWN:,} more; --json has them all", style="dim")
