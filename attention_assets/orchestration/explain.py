"""The job that explains a query, topic, cluster or keyword inside the UI."""

import json
from typing import Any, Literal
from urllib.parse import quote, urlencode

import dagster as dg
from pydantic import Field

from attention_assets.engine.database import open_published
from attention_assets.explain import explain
from attention_assets.explain.result import to_markdown
from attention_assets.orchestration.resource import WarehouseResource


def launchpad_url(kind: str, name: str | int) -> str:
    """On whichever host serves the page. Under `/guess`, Dagster finds the job's code location itself."""
    config = f"ops:\n  question:\n    config:\n      kind: {kind}\n      name: {json.dumps(name, ensure_ascii=False)}\n"
    return f"/guess/explain/playground/setup?{urlencode({'config': config}, quote_via=quote)}"


class Question(dg.Config):
    kind: Literal["query", "topic", "cluster", "keyword"] = Field(description="query, topic, cluster or keyword")
    # YAML makes a number of an id without quotes, and Dagster has no type for "text or a number".
    name: Any = Field(description="Its id, name, label or text. What you type here stays in the run's history.")


@dg.op(name="question")
def answer(context: dg.OpExecutionContext, config: Question, warehouse: WarehouseResource) -> None:
    with warehouse.pipeline(context) as pipeline, open_published(pipeline.folder) as db:
        text = to_markdown(explain(db, str(config.name), config.kind, pipeline.settings.min_users, pipeline.folder))
    context.add_output_metadata({"explanation": dg.MetadataValue.md(text)})


@dg.job(name="explain", config={"ops": {"question": {"config": {"kind": "topic", "name": 1}}}})
def explain_job() -> None:
    """Explains a query, topic, cluster or keyword down to its log rows. Say which in the Launchpad, and launch the run.

    The answer is under "explanation" in the run's events. It gives files and lines, but no user and no rare text.
    """
    answer()
