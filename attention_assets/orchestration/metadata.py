"""What Dagster shows of a table: its schema, and after each run its figures, preview and pictures."""

from base64 import b64encode
from typing import Any

import dagster as dg
import duckdb

from attention_assets.orchestration.explain import launchpad_url
from attention_assets.orchestration.partitions import requested_days
from attention_assets.pages.catalogue import page_of
from attention_assets.pages.fitting import fitted
from attention_assets.pages.page import Cell, Grid, Picture, Question
from attention_assets.pipeline.runner import Outcome
from attention_assets.step import Step
from attention_assets.tables.table import Table


def definition_metadata(step: Step, table: Table) -> dict[str, Any]:
    columns = [dg.TableColumn(column.name, column.type, column.description) for column in table.columns]
    metadata: dict[str, Any] = {"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": table.name}
    if step.companions:
        lines = [f"- `{companion.name}`: {companion.description}" for companion in step.companions]
        metadata["written with it"] = dg.MetadataValue.md("\n".join(lines))
    return metadata


def record_metadata(
    context: dg.AssetExecutionContext,
    db: duckdb.DuckDBPyConnection,
    min_users: int,
    step: Step,
    tables: list[Table],
    outcome: Outcome,
) -> None:
    days = requested_days(context) or []
    notes = [note for (note,) in db.execute("SELECT note FROM build_notes WHERE step = ?", [step.name]).fetchall()]
    for note in notes:
        context.log.warning(note)
    for table in tables:
        shared: dict[str, Any] = {"dagster/row_count": db.table(table.name).shape[0], "rebuilt": outcome.built}
        if notes:
            shared["notes"] = " ".join(notes)
        if step.kind == "model" and outcome.days:
            shared["model's last date"] = str(outcome.days[-1])
        context.add_asset_metadata(shared, asset_key=table.name)
        if step.kind == "daily" and days:
            counted = f"SELECT log_date, count(*) FROM {table.name} WHERE log_date BETWEEN ? AND ? GROUP BY 1"
            rows = dict(db.execute(counted, [days[0], days[-1]]).fetchall())
            for day in days:
                own = {"dagster/partition_row_count": rows.get(day, 0), "rebuilt": day in outcome.days}
                context.add_asset_metadata(own, asset_key=table.name, partition_key=str(day))
        # Dagster shows the latest event, which is the last day's; a copy for every day would only fill its history.
        page = fitted(page_of(table.name, db, min_users))
        shown = {title: _metadata_value(part) for title, part in page.items()}
        context.add_asset_metadata(shown, asset_key=table.name, partition_key=str(days[-1]) if days else None)


def _metadata_value(part: Cell | Grid | Picture | Question) -> Any:
    if isinstance(part, Question):
        return dg.MetadataValue.md(f"[Explain a {part.kind}]({launchpad_url(part.kind, part.name)})")
    if isinstance(part, Picture):
        return dg.MetadataValue.md(f"![chart](data:image/png;base64,{b64encode(part.png).decode()})")
    if isinstance(part, Grid):
        # A table's cells are shown as plain text, which Markdown's are not.
        schema = dg.TableSchema([dg.TableColumn(name) for name in part.rows[0]])
        return dg.MetadataValue.table([dg.TableRecord(row) for row in part.rows], schema)
    return part
