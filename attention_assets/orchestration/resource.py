"""The DuckDB warehouse of one data folder, as a Dagster resource."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import date

import dagster as dg
from pydantic import Field, PrivateAttr

from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.orchestration.liveness import working_on
from attention_assets.pipeline.runner import Pipeline


class WarehouseResource(dg.ConfigurableResource):
    """Writers wait for each other, each write is one transaction, and attention.duckdb is published whole."""

    data: str = Field(description="The data folder")
    as_of: str | None = Field(default=None, description="The last day that the models cover, as YYYY-MM-DD")

    _pipeline: Pipeline | None = PrivateAttr(default=None)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["WarehouseResource"]:
        with working_on(DataFolder(self.data), context.run.run_id) if context.run else nullcontext():
            yield self

    @contextmanager
    def pipeline(self, log: dg.DagsterLogManager) -> Iterator[Pipeline]:
        """The run's pipeline. A user's mistake fails the step with its one sentence."""
        try:
            if self._pipeline is None:
                self._pipeline = Pipeline(DataFolder(self.data), date.fromisoformat(self.as_of) if self.as_of else None)
            self._pipeline.progress = log.info
            yield self._pipeline
        except UserError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
