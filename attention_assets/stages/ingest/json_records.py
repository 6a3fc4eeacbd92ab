"""JSON records as rows, whether they come one a line, in an array, or printed over many lines."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import duckdb
import numpy as np
import polars as pl

from attention_assets.errors import UserError
from attention_assets.stages.ingest.columns import SAMPLE_ROWS, Mapping
from attention_assets.stages.ingest.nested import (
    LIST,
    MAX_NESTING,
    Keys,
    block_database,
    first_too_deep,
    keys_of,
    pointer,
)
from attention_assets.stages.ingest.source import MAX_LINE_BYTES, Source

MAX_KEYS = 5000
"""A file whose records have more different keys is read by the first so many."""
MAX_RECORD_BYTES = 20 * MAX_LINE_BYTES
"""A record of an array that is still open after this many bytes is taken as damaged."""

_TEXT = pl.col("text")
_BULK_ACTION = r'^\s*\{\s*"(?:index|create)"\s*:\s*\{\s*(?:"_[^{}]*)?\}\s*\}\s*$'
"""The line that Elasticsearch's bulk format puts before each record."""
_DOCUMENTS = {
    r"\s*\[\s*(?:\{|\]\s*$)": 1,
    r'\s*\{\s*"(?:logs|events|batch|data|records|rows)"\s*:\s*\[\s*\{': 2,
    r'(?s)\s*\{\s*"(?:took|_scroll_id|pit_id|hits)"\s*:.*?"hits"\s*:\s*\[\s*\{\s*"_': 3,
}
"""How an array of records begins, alone or in the answer of an API, and how many brackets are open around them."""


def depth_of_records(start: str) -> int | None:
    """How deep the records lie in a file that begins so. None unless they are in an array."""
    return next((depth for pattern, depth in _DOCUMENTS.items() if re.match(pattern, start)), None)


def json_records(blocks: Iterator[pl.DataFrame], mapping: Mapping, container: str) -> Iterator[pl.DataFrame]:
    """The rows of blocks of `line` and `text`, where each text is a record."""
    filled = _TEXT.is_null() | _TEXT.str.contains(r"[^\s\x1a\[\]]") & ~_TEXT.str.contains(_BULK_ACTION)
    known: dict[Keys, bool] = {}
    chosen: list[int] = []
    with block_database() as db:
        for rows in filter(len, (block.filter(filled) for block in blocks)):
            if (at := first_too_deep(rows["text"])) is not None:
                where = f"{mapping.source.name}, line {rows['line'][at]}"
                raise UserError(f"{where}: JSON nested over {MAX_NESTING} deep; remove that line.")
            db.register("rows", rows.with_columns(_TEXT.str.strip_chars_end(", \t")).to_arrow())
            is_record = r"regexp_matches(text, '^\s*{') AND json_valid(text)"
            records = db.from_arrow(
                db.sql(f"SELECT CASE WHEN {is_record} THEN text END AS record FROM rows").to_arrow_table()
            )
            # A key may first appear anywhere in the file, so each block's keys are listed.
            new = [(keys, is_list) for keys, is_list in keys_of(records) if keys not in known]
            if new := new[: MAX_KEYS - len(known)]:
                known |= new
                names = [".".join(keys) + LIST * is_list for keys, is_list in known.items()]
                sample = partial(_sample, records.limit(SAMPLE_ROWS), list(known))
                chosen = mapping.choose(container, names, sample, has_records=True)
            found = _extract(records, list(known), chosen)
            yield found.drop("valid").with_columns(
                line=rows["line"],
                problem=pl.when(rows["text"].is_null())
                .then(pl.lit("line too long"))
                .when(~found["valid"])
                .then(pl.lit("not a JSON object")),
            )


def _sample(records: duckdb.DuckDBPyRelation, paths: list[Keys], wanted: Sequence[int]) -> list[pl.Series]:
    found = _extract(records, paths, wanted)
    return [found[str(at)] for at in wanted]


def _extract(records: duckdb.DuckDBPyRelation, paths: list[Keys], wanted: Sequence[int]) -> pl.DataFrame:
    """Whether each record is `valid`, and its values at the wanted paths as text."""
    record, pointers = duckdb.ColumnExpression("record"), [pointer(paths[at]) for at in wanted]
    values = duckdb.FunctionExpression("json_extract_string", record, duckdb.ConstantExpression(pointers or ["/none"]))
    found = records.select(record.isnotnull().alias("valid"), values.alias("found")).pl()
    columns = {str(at): pl.col("found").list.get(n, null_on_oob=True).replace("", None) for n, at in enumerate(wanted)}
    return found.select("valid", **columns)


def records_at(depth: int, pieces: Iterator[str], source: Source) -> Iterator[pl.DataFrame]:
    """Blocks of `line` and `text` for the objects that lie so deep. Libraries tell no record's line.

    `line` is where a record begins, or its number if the first two begin on the same line.
    """
    rest, open_before, line, count, by_number = b"", 0, 1, 0, None
    for piece in chain(pieces, [None]):
        data = rest + (piece or "").encode()
        starts, ends, open_at_end = _spans(data, depth, open_before)
        newlines = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        lines = line + np.searchsorted(newlines, starts)
        if by_number is None and len(lines) > 1:
            by_number = lines[0] == lines[1]
        elif by_number is None and piece is not None and len(data) <= MAX_RECORD_BYTES:
            rest = data
            continue
        texts = [
            data[start:end] if end - start <= MAX_LINE_BYTES else None for start, end in zip(starts, ends, strict=True)
        ]
        numbers = np.arange(count + 1, count + 1 + len(texts)) if by_number else lines
        yield pl.DataFrame(
            {"line": numbers.astype(np.int64), "text": pl.Series(texts, dtype=pl.Binary).cast(pl.String)}
        )
        done = ends[-1] if ends else 0
        rest, line, count = data[done:], line + int(np.searchsorted(newlines, done)), count + len(texts)
        open_before = depth if ends else open_before
        if len(rest) > MAX_RECORD_BYTES:
            break
    if (open_at_end or len(rest) > MAX_RECORD_BYTES) and not source.is_partly_read:
        raise UserError(f"{source.name} is cut off or damaged after line {line}; copy it again, or remove it.")


def _spans(data: bytes, depth: int, open_before: int) -> tuple[list[int], list[int], int]:
    """Where the whole objects at that depth start and end, and how many brackets are open after the last byte."""
    plain = data.replace(b"\\\\", b"..").replace(b'\\"', b"..") if b"\\" in data else data
    at = np.flatnonzero(np.frombuffer(plain.translate(bytes(byte in b'"[]{}' for byte in range(256))), np.bool_))
    marks = np.frombuffer(plain, np.uint8)[at]
    is_quote = marks == ord('"')
    brackets = np.flatnonzero(~is_quote & ~np.logical_xor.accumulate(is_quote))
    follows_a_key = np.append(False, is_quote)[brackets]
    at, marks = at[brackets], marks[brackets]
    opens = (marks == ord("{")) | (marks == ord("["))
    still_open = open_before + np.cumsum(np.where(opens, 1, -1))
    last = np.flatnonzero(~opens & (still_open == depth))
    first = np.flatnonzero(opens & (still_open == depth + 1))
    last = last[last > first[0]] if len(first) else first
    first, last = first[: len(last)], last[: len(first)]
    # The answer of an API has other objects as deep as its records, but each of those has a key.
    wanted = ~follows_a_key[first] | (depth <= 1)
    return at[first[wanted]].tolist(), (at[last[wanted]] + 1).tolist(), int(still_open[-1]) if len(at) else open_before
