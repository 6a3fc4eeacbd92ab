"""An asset for each table that a step declares, then the published warehouse and the report."""

from collections.abc import Iterator

import dagster as dg

from attention_assets.orchestration.metadata import definition_metadata, record_metadata
from attention_assets.orchestration.partitions import requested_days
from attention_assets.orchestration.resource import WarehouseResource
from attention_assets.orchestration.webserver import report_link
from attention_assets.pipeline.checks import CHECKS, Check
from attention_assets.pipeline.outputs import refresh_report
from attention_assets.pipeline.steps import STEP_OF, STEPS
from attention_assets.step import Step

PUBLISHED = "published_warehouse"
REPORT = "report"

Partitions = dg.PartitionsDefinition | None


def all_assets(partitions: Partitions) -> list[dg.AssetsDefinition]:
    return [*(_step_assets(step, partitions) for step in STEPS), _published(partitions), _report(partitions)]


def all_checks() -> list[dg.AssetChecksDefinition]:
    return [_asset_check(check) for check in CHECKS]


def _one_run(partitions: Partitions) -> dg.BackfillPolicy | None:
    return dg.BackfillPolicy.single_run() if partitions else None


def _step_assets(step: Step, partitions: Partitions) -> dg.AssetsDefinition:
    specs = [
        dg.AssetSpec(
            table.name,
            deps=[needed.name for needed in step.needs],
            group_name=step.group,
            description=table.description,
            metadata=definition_metadata(step, table),
            kinds={"duckdb"},
            partitions_def=partitions,
        )
        for table in step.assets
    ]

    @dg.multi_asset(name=step.name, specs=specs, backfill_policy=_one_run(partitions), can_subset=len(specs) > 1)
    def build(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> Iterator[dg.MaterializeResult]:
        selected = [table for table in step.assets if dg.AssetKey(table.name) in context.selected_asset_keys]
        with warehouse.pipeline(context.log) as pipeline, pipeline.connect() as db:
            outcome = pipeline.update(db, step, requested_days(context))
            record_metadata(context, db, pipeline.settings.min_users, step, selected, outcome)
        for table in selected:
            yield dg.MaterializeResult(asset_key=table.name)

    return build


def _published(partitions: Partitions) -> dg.AssetsDefinition:
    needed = {table.name for step in STEPS for table in step.needs}

    @dg.asset(
        name=PUBLISHED,
        deps=sorted(STEP_OF.keys() - needed),
        group_name="results",
        kinds={"duckdb"},
        partitions_def=partitions,
        backfill_policy=_one_run(partitions),
    )
    def publish(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> dg.MaterializeResult:
        """`attention.duckdb`, replaced whole once every table is up to date. Until then it names what is stale."""
        with warehouse.pipeline(context.log) as pipeline:
            stale = pipeline.publish()
        if not stale:
            return dg.MaterializeResult(metadata={"published": True, "path": pipeline.folder.published})
        reasons = "\n".join(f"- `{name}`: {why}" for name, why in stale.items())
        context.log.warning(f"attention.duckdb was left as it is. Materialize all days of these first:\n{reasons}")
        return dg.MaterializeResult(metadata={"published": False, "stale": dg.MetadataValue.md(reasons)})

    return publish


def _report(partitions: Partitions) -> dg.AssetsDefinition:
    @dg.asset(
        name=REPORT,
        deps=[PUBLISHED],
        group_name="results",
        kinds={"plotly"},
        metadata=report_link(),
        partitions_def=partitions,
        backfill_policy=_one_run(partitions),
    )
    def report(context: dg.AssetExecutionContext, warehouse: WarehouseResource) -> dg.MaterializeResult:
        """`report.html`, the explorer of the published topics: one file that works offline and holds no user id."""
        with warehouse.pipeline(context.log) as pipeline:
            refresh_report(pipeline)
        path = pipeline.folder.report
        return dg.MaterializeResult(metadata={"path": path} if path.exists() else {"note": "Nothing is published yet."})

    return report


def _asset_check(check: Check) -> dg.AssetChecksDefinition:
    rule = check.find_faults

    @dg.asset_check(asset=check.asset, name=rule.__name__, description=rule.__doc__, blocking=check.blocking)
    def evaluate(context: dg.AssetCheckExecutionContext, warehouse: WarehouseResource) -> dg.AssetCheckResult:
        with warehouse.pipeline(context.log) as pipeline:
            faults = check.run(pipeline)
        severity = dg.AssetCheckSeverity.ERROR if check.blocking else dg.AssetCheckSeverity.WARN
        return dg.AssetCheckResult(passed=not faults, severity=severity, description=" ".join(faults) or None)

    return evaluate
