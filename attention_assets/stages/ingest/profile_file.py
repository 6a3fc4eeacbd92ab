"""Parsing one file of ready-made profiles to Parquet."""

from collections.abc import Iterator

import polars as pl

from attention_assets.stages.ingest.columns import PROFILE
from attention_assets.stages.ingest.containers import identifier, present, read_rows
from attention_assets.stages.ingest.log_file import FORGOTTEN, NO_USER, Parse
from attention_assets.stages.ingest.times import TimeReader, without_cut_time
from attention_assets.stages.ingest.weights import WeightReader
from attention_assets.stages.ingest.worker import is_forgotten, write_blocks

MAX_ATTENTION_LENGTH = 1000

_SCHEMA = pl.Schema(
    {
        "line": pl.Int64,
        "reason": pl.String,
        "user_id": pl.String,
        "attention": pl.String,
        "weight": pl.Float64,
        "log_date": pl.Date,
    }
)


def parse_profiles(task: Parse) -> list[str]:
    """Returns the notes on the file."""
    write_blocks(task.stage(_blocks(task)), _SCHEMA, task.target)
    return sorted(task.source.notes)


def _blocks(task: Parse) -> Iterator[pl.DataFrame]:
    source = task.source

    def column(role: str) -> Iterator[tuple[pl.Series, pl.Series]]:
        return ((block["line"], block[role]) for block in read_rows(source, PROFILE))

    times, weights = (
        TimeReader(source, task.zone, lambda: column("date")),
        WeightReader(source, lambda: column("weight")),
    )
    for block in without_cut_time(task.stage(read_rows(source, PROFILE)), source, "date"):
        rows = block.select(
            "line",
            "problem",
            user_id=identifier("user", *NO_USER),
            attention=_composed(block["attention"].str.strip_chars()).replace("", None),
            weight=weights.read(block["weight"]),
            log_date=times.read(block["date"])["time"].dt.date(),
            has_weight=present("weight").is_not_null(),
            has_date=present("date").is_not_null(),
        )
        attention, weight = pl.col("attention"), pl.col("weight")
        faults = {
            "no user": pl.col("user_id").is_null(),
            "no attention": attention.is_null(),
            "attention too long": attention.str.len_chars() > MAX_ATTENTION_LENGTH,
            "unreadable text": attention.str.contains("\ufffd", literal=True),
            "unreadable weight": pl.col("has_weight") & weight.is_null(),
            "weight not above 0": weight <= 0,
            "unreadable date": pl.col("has_date") & pl.col("log_date").is_null(),
        }
        reason = pl.coalesce(
            pl.when(is_forgotten(rows["user_id"], task.forgotten)).then(pl.lit(FORGOTTEN)),
            "problem",
            *(pl.when(test).then(pl.lit(name)) for name, test in faults.items()),
        )
        rows = rows.with_columns(reason=reason)
        yield rows.with_columns(pl.when(pl.col("reason").is_null()).then(pl.exclude("line", "reason")).name.keep())


def _composed(texts: pl.Series) -> pl.Series:
    """In Unicode's NFC, which is slow to apply and changes no ASCII text."""
    return texts.str.normalize("NFC") if (texts.str.len_bytes() > texts.str.len_chars()).any() else texts
