"""An asset for each source, at the head of the lineage. Only its step fetches."""

from contextlib import suppress
from functools import partial
from typing import Any

import dagster as dg

from attention_assets.engine.code import digest
from attention_assets.engine.page import Grid, Page
from attention_assets.engine.registry import STEP_OF
from attention_assets.engine.settings import RemoteSource, load_settings
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.orchestration.calendar import Guard, Partitions, one_run
from attention_assets.orchestration.materializations import Events, Holding, materializations
from attention_assets.orchestration.metadata import shown
from attention_assets.orchestration.resource import WarehouseResource
from attention_assets.sources.fetch import fetch_sources
from attention_assets.sources.ledger import Ledger, known_sources, load_ledger

SHOWN_PIECES = 15

_ROWS_BY_DAY = "SELECT log_date, sum(rows) FROM source_days WHERE starts_with(file, ? || '/') GROUP BY 1"


def source_names(folder: DataFolder) -> list[str]:
    with suppress(UserError):  # The run will report it; until then the assets stay as they are.
        return sorted(load_settings(folder).sources)
    return known_sources(folder)


def source_key(name: str) -> dg.AssetKey:
    return dg.AssetKey(["sources", name])


def source_assets(names: list[str], partitions: Partitions) -> list[dg.AssetsDefinition]:
    specs = [
        dg.AssetSpec(
            source_key(name),
            group_name="sources",
            description=f"What has been fetched from `[sources.{name}]` of attention.toml.",
            partitions_def=partitions,
        )
        for name in names
    ]
    if not specs:
        return []

    # It sets the calendar, as `source_files` does, and so goes first.
    @dg.multi_asset(specs=specs, backfill_policy=one_run(partitions), can_subset=True, op_tags={"dagster/priority": 2})
    def sources(context: dg.AssetExecutionContext, warehouse: WarehouseResource, calendar: Guard) -> Events:
        selected, reader = sorted(key.path[-1] for key in context.selected_asset_keys), STEP_OF["source_files"]
        with warehouse.pipeline(context) as pipeline:
            if warehouse.fetch:
                fetch_sources(pipeline.warehouse, pipeline.settings, selected, pipeline.progress)
            ledgers = {name: load_ledger(pipeline.folder, name) for name in selected}
            for line in (line for ledger in ledgers.values() for line in [ledger.problem, *ledger.notes] if line):
                context.log.warning(line)
            # Only reading the copies tells their days, and which of them may not be kept.
            with pipeline.connect() as db:
                pipeline.update(db, reader)
                plan, holdings = pipeline.read_plan(db), []
                for name, ledger in ledgers.items():
                    asset = source_key(name).to_user_string()
                    rows = dict(db.execute(_ROWS_BY_DAY, [asset]).fetchall())
                    holdings.append(
                        Holding(
                            asset,
                            digest({piece: entry.content for piece, entry in ledger.entries.items() if entry.content}),
                            plan.days,
                            page=_page(pipeline.settings.sources.get(name), ledger),
                            metadata={"dagster/row_count": sum(rows.values())},
                            metadata_by_day={d: {"dagster/partition_row_count": rows.get(d, 0)} for d in plan.days},
                            changed_since=partial(plan.days_changed_since, reader),
                        )
                    )
        for holding in holdings:
            yield from materializations(context, plan, holding)

    return [sources]


def source_check(name: str) -> dg.AssetChecksDefinition:
    @dg.asset_check(asset=source_key(name))
    def answered(warehouse: WarehouseResource) -> dg.AssetCheckResult:
        """The source gave all that the last fetch asked for. If not, the run goes on with the rows that it has."""
        problem = load_ledger(DataFolder(warehouse.data), name).problem
        return dg.AssetCheckResult(passed=not problem, severity=dg.AssetCheckSeverity.ERROR, description=problem)

    return answered


def _page(source: RemoteSource | None, ledger: Ledger) -> dict[str, Any]:
    """Without the query, which may name users, and without anything from the environment."""
    if source is None or ledger.asked_at is None:
        return {}
    unit, size, changed = ledger.unit, "bytes" if source.url else "rows", ledger.changed
    pieces = [piece for piece in ledger.fetched if piece in ledger.entries][-SHOWN_PIECES:]
    page: Page = {
        "from": source.url or source.database,
        "last asked": str(ledger.asked_at),
        "problem": ledger.problem,
        "notes": " ".join(ledger.notes) or None,
        f"{unit}s in all": len(ledger.entries),
        f"{unit}s fetched this time": len(ledger.fetched),
        "of them new or changed": len(changed),
        "preview: the last ones fetched": Grid(
            [{"file": piece, size: ledger.entries[piece].size, "changed": piece in changed} for piece in pieces[::-1]]
        ),
    }
    return shown({title: part for title, part in page.items() if part is not None and part != Grid([])})
