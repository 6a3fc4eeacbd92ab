"""The job that explains a query, topic, cluster or keyword inside the UI."""

from typing import Literal

import dagster as dg
from pydantic import Field

from attention_assets.explain.answer import explain
from attention_assets.explain.render import to_markdown
from attention_assets.orchestration.resource import WarehouseResource
from attention_assets.warehouse.connection import open_published


class Question(dg.Config):
    kind: Literal["query", "topic", "cluster", "keyword"] = Field(description="query, topic, cluster or keyword")
    name: str = Field(description="Its id, name or text, in quotes. What you type here stays in the run's history.")


@dg.op(name="question")
def answer(context: dg.OpExecutionContext, config: Question, warehouse: WarehouseResource) -> None:
    with warehouse.pipeline(context.log) as pipeline, open_published(pipeline.folder) as db:
        text = to_markdown(explain(db, config.name, config.kind, pipeline.settings.min_users, pipeline.folder))
    context.add_output_metadata({"explanation": dg.MetadataValue.md(text)})


@dg.job(name="explain", config={"ops": {"question": {"config": {"kind": "topic", "name": "1"}}}})
def explain_job() -> None:
    """Explains a query, topic, cluster or keyword down to its log rows. Say which in the Launchpad, and launch the run.

    The answer is under "explanation" in the run's events. It gives files and lines, but no user and no rare text.
    """
    answer()
