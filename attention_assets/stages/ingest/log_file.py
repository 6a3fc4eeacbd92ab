"""Parsing one log file to Parquet. It knows nothing of the other files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from attention_assets.stages.ingest.columns import LOG
from attention_assets.stages.ingest.containers import identifier, present, read_rows
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.store import Forgotten
from attention_assets.stages.ingest.times import TimeReader, without_cut_time
from attention_assets.stages.ingest.worker import is_forgotten, read_ahead, write_blocks

SCHEMA = pl.Schema(
    {
        "line": pl.Int64(),
        "reason": pl.String(),
        "log_date": pl.Date(),
        "user_id": pl.String(),
        "query": pl.String(),
        "searched_at": pl.Datetime("us"),
        "click": pl.String(),
        "query_id": pl.String(),
        "account_id": pl.String(),
        "utc_offset": pl.Int32(),
    }
)
"""A row with a `reason` keeps nothing else but its line."""

FORGOTTEN = "forgotten user"
NO_USER = ("-", "(not set)", "undefined", "NaN", "nan")
_NO_CLICK = (*NO_USER, "NA", "N/A", "n/a", "None", "none", "false", "FALSE", "False")


@dataclass(frozen=True)
class Parse:
    source: Source
    zone: str
    forgotten: Forgotten
    target: Path
    has_spare_threads: bool = False
    """There are fewer files than threads."""

    def stage(self, blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        return read_ahead(blocks) if self.has_spare_threads else blocks


def parse_log(task: Parse) -> Source:
    """Returns the source with its layout and notes."""
    if not write_blocks(task.stage(_blocks(task)), SCHEMA, task.target):
        task.source.notes.add("holds no rows")
    return task.source


def _blocks(task: Parse) -> Iterator[pl.DataFrame]:
    source = task.source
    times = TimeReader(source, task.zone, lambda: ((b["line"], _when(b)) for b in read_rows(source, LOG)))
    for block in without_cut_time(task.stage(read_rows(source, LOG)), source, "time", "date"):
        if "account" not in block:
            block = block.with_columns(account=pl.lit(None, pl.String))
        rows = block.select(
            "line",
            "problem",
            "query",
            user_id=identifier("user", *NO_USER),
            account_id=identifier("account", *NO_USER),
            click=identifier("click", *_NO_CLICK),
            query_id=present("query_id"),
        ).hstack(times.read(_when(block)).rename({"time": "searched_at"}))
        no_user = pl.col("user_id").is_null()
        forgotten = is_forgotten(rows["user_id"], task.forgotten) | is_forgotten(rows["account_id"], task.forgotten)
        reason = pl.coalesce(
            pl.when(forgotten).then(pl.lit(FORGOTTEN)),
            "problem",
            pl.when(pl.col("searched_at").is_null()).then(pl.lit("unreadable time")),
            pl.when(no_user & (pl.col("click").is_null() | pl.col("query_id").is_null())).then(pl.lit("no user")),
        )
        # A click without a user gets user and query from its search. Its own text might be a forgotten user's.
        query = pl.when(~no_user & ~pl.col("query").is_in(["", "\\N"])).then("query")
        rows = rows.with_columns(reason=reason, log_date=pl.col("searched_at").dt.date(), query=query)
        yield rows.with_columns(pl.when(pl.col("reason").is_null()).then(pl.exclude("line", "reason")).name.keep())


def _when(block: pl.DataFrame) -> pl.Series:
    """The time, which some exports spread over a column for the date and one for the clock."""
    if block["time"].dtype != pl.String or block["date"].null_count() == block.height:
        return block["time"]
    if block["time"].null_count() == block.height:
        return block["date"]
    # A spreadsheet gives a date a clock of midnight, and a clock a date of its own day zero.
    clock = pl.col("time").str.strip_chars().str.replace(r"^1899-12-3[01] ", "")
    day = pl.col("date").str.strip_chars().str.replace(r"[ T]00:00:00(\.0+)?$", "")
    return block.select(
        pl.when(clock.str.contains(r"^\d\d?:\d\d"))
        .then(day + " " + clock)
        .otherwise(pl.coalesce(clock.replace("", None), day))
    ).to_series()
