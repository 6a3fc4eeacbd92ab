"""Parsing one log file to Parquet, with a summary of what it holds. It knows nothing of the other files."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from attention_assets.forgotten import Forgotten
from attention_assets.ingest.columns import LOG
from attention_assets.ingest.formats import identifier, present, read_rows
from attention_assets.ingest.sites import HostCount, count_hosts
from attention_assets.ingest.source import Source
from attention_assets.ingest.times import TimeReader
from attention_assets.ingest.worker import connect, is_forgotten, read_ahead, write_blocks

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
    }
)
"""A row with a `reason` keeps nothing else but its line."""

NO_USER = ("-", "(not set)", "undefined", "NaN", "nan")
_NO_CLICK = (*NO_USER, "NA", "N/A", "n/a", "None", "none", "false", "FALSE", "False")


class Summary(BaseModel):
    layout: str = ""
    notes: list[str] = []
    rows: dict[date, int] = {}
    digests: dict[date, int] = {}
    undated: int = 0
    hosts: HostCount = HostCount()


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


def parse_log(task: Parse) -> Summary:
    summary = Summary()
    write_blocks(_summed(task.stage(_blocks(task)), summary), SCHEMA, task.target)
    if not summary.rows and not summary.undated:
        task.source.notes.add("holds no rows")
    summary.layout, summary.notes = task.source.layout, sorted(task.source.notes)
    return summary


def _blocks(task: Parse) -> Iterator[pl.DataFrame]:
    source = task.source
    times = TimeReader(source, task.zone, lambda: ((b["line"], _when(b)) for b in read_rows(source, LOG)))
    for block in task.stage(read_rows(source, LOG)):
        rows = block.select(
            "line",
            "problem",
            "query",
            user_id=identifier("user", *NO_USER),
            searched_at=times.read(_when(block)),
            click=identifier("click", *_NO_CLICK),
            query_id=present("query_id"),
        )
        no_user = pl.col("user_id").is_null()
        reason = pl.coalesce(
            pl.when(is_forgotten(rows["user_id"], task.forgotten)).then(pl.lit("forgotten user")),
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


def _summed(blocks: Iterator[pl.DataFrame], summary: Summary) -> Iterator[pl.DataFrame]:
    with connect() as db:
        for block in blocks:
            # A sum of row hashes is the same wherever the blocks end.
            hashes = block.select("log_date", digest=block.select(SCHEMA.names()).hash_rows())
            for day, rows, digest in hashes.group_by("log_date").agg(pl.len(), pl.sum("digest")).iter_rows():
                if day is None:
                    summary.undated += rows
                else:
                    summary.rows[day] = summary.rows.get(day, 0) + rows
                    summary.digests[day] = (summary.digests.get(day, 0) + digest) % 2**64
            summary.hosts += count_hosts(db, block["click"])
            yield block
