"""CSV, TSV and their kin. Read by lines, because a CSV library tells no row's line, and one stray quote derails it."""

import re
from collections.abc import Iterator
from itertools import chain

import polars as pl

from attention_assets.stages.ingest.columns import HEAD_ROWS, Kind, Layout, find_header, without_header
from attention_assets.stages.ingest.source import Source

DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
MAX_RECORD_LINES = 100

_QUOTED = r' *"(?:[^"]|""|\\")*" *'
_TEXT = pl.col("text")


def read_delimited(blocks: Iterator[pl.DataFrame], kind: Kind, source: Source) -> Iterator[pl.DataFrame]:
    first = next(blocks)
    head = first.filter(_TEXT.str.contains(r"\S")).head(HEAD_ROWS)
    delimiter, layout = _dialect(head, kind, source)
    source.layout = f"{DELIMITERS[delimiter]}-separated: {layout}"
    # Search engines write tabs and no quoting, so there a quote is part of the query, unless the first row has one.
    quoting = delimiter != "\t" or head["text"][max(layout.header_row, 0)].startswith('"')
    width = len(layout.header) or max(layout.positions.values()) + 1
    # A row wider than the header probably has an unquoted delimiter in a field. A time after the query would show it.
    time_shows_it = layout.positions.get("time", -1) > layout.positions.get("query", width)
    checks_width = layout.header and delimiter != "\t" and not time_shows_it
    if layout.header:
        first = first.filter(pl.col("line") > head["line"][layout.header_row])
    blocks = chain([first], blocks)
    for block in _whole_records(blocks, delimiter, width) if quoting else blocks:
        rows = block.filter(_TEXT.is_null() | _TEXT.str.contains(rf'[^\s\x1a"{delimiter}]'))
        cells = _split(rows["text"], delimiter, quoting)
        surplus = pl.lit(False)
        if checks_width and (cells.list.len() > width).any():
            surplus = pl.lit(cells.list.slice(width).list.join("").str.strip_chars() != "")
        yield rows.select(
            "line",
            problem=pl.when(_TEXT.is_null())
            .then(pl.lit("line too long"))
            .when(surplus)
            .then(pl.lit("too many fields")),
            **{role: _field(cells, at, quoting) for role, at in layout.positions.items()},
        ).filter(~repeats_header(layout))


def repeats_header(layout: Layout) -> pl.Expr:
    """Files that were joined end to end."""
    if not layout.header:
        return pl.lit(False)
    return pl.all_horizontal(pl.col(role).eq_missing(layout.header[at]) for role, at in layout.positions.items())


def _dialect(head: pl.DataFrame, kind: Kind, source: Source) -> tuple[str, Layout]:
    tables = {}
    for delimiter in DELIMITERS:
        tables[delimiter] = _split(head["text"], delimiter, True).list.eval(_unquoted(pl.element())).to_list()
        if layout := find_header(tables[delimiter], kind, source):
            return delimiter, layout
    delimiter = max(tables, key=lambda mark: sum(len(cells) > 1 for cells in tables[mark]))
    return delimiter, without_header(tables[delimiter], kind, source)


def _split(text: pl.Series, delimiter: str, quoting: bool) -> pl.Series:
    """Fields with their quotes still on. One whose quotes don't pair up is taken as it stands."""
    cells = text.str.split(delimiter)
    has_quote = text.str.contains('"', literal=True)
    if not quoting or not has_quote.any():
        return cells
    fields = (text.set(~has_quote.fill_null(False), None) + delimiter).str.extract_all(
        f"(?:{_QUOTED}|[^{delimiter}]*)[{delimiter}]"
    )
    quoted = fields.list.eval(pl.element().str.strip_suffix(delimiter))
    return pl.select(pl.when(has_quote).then(quoted).otherwise(cells)).to_series()


def _field(cells: pl.Series, position: int, quoting: bool) -> pl.Expr:
    values = cells.list.get(position, null_on_oob=True)
    if not values.str.contains('"', literal=True).any():
        return pl.lit(values)
    # Between tabs, a spreadsheet quotes only the fields that hold a quote.
    return _unquoted(pl.lit(values), _QUOTED if quoting else r'"[^"]*(?:""[^"]*)+"')


def _unquoted(value: pl.Expr, pattern: str = _QUOTED) -> pl.Expr:
    inside = value.str.strip_chars(" ").str.strip_prefix('"').str.strip_suffix('"')
    return pl.when(value.str.contains(f"^{pattern}$")).then(inside.str.replace_all(r'["\\]"', '"')).otherwise(value)


def _whole_records(blocks: Iterator[pl.DataFrame], delimiter: str, width: int) -> Iterator[pl.DataFrame]:
    """Join the lines of records that have a line end inside quotes."""
    field = f'(?:{_QUOTED}|[^"{delimiter}\n][^{delimiter}\n]*|)'
    opens = f'^(?:{field}[{delimiter}])*"(?:[^"]|"")*$'
    block = next(blocks)
    for following in chain(blocks, [None]):
        # The last lines wait for the next block, in which their record may end.
        ready = block.height if following is None else max(block.height - MAX_RECORD_LINES, 0)
        records: dict[int, str] = {}
        continued: list[int] = []
        starts = block["text"].head(ready).str.contains(opens).arg_true()
        lines = block["text"].to_list() if len(starts) else []
        for start in starts:
            if continued and start <= continued[-1]:
                continue
            if count := _record_lines(lines[start : start + MAX_RECORD_LINES], delimiter, width):
                records[start] = "\n".join(lines[start : start + count])
                continued += range(start + 1, start + count)
        ready = max(ready, continued[-1] + 1) if continued else ready
        done = block.head(ready)
        if records:
            done = done.with_columns(done["text"].scatter(list(records), list(records.values())))
            done = done.filter(~pl.int_range(pl.len()).is_in(continued))
        yield done
        if following is not None:
            block = pl.concat([block[ready:], following])


def _record_lines(lines: list[str | None], delimiter: str, width: int) -> int:
    """How many of these lines make one record; 0 if the first has just a stray quote."""
    if sum((line or "").count(delimiter) >= width - 1 for line in lines[:2]) == 2:
        return 0
    record = ""
    for count, line in enumerate(lines, start=1):
        if line is None:
            break
        record += line + "\n"
        if '"' in line and record.count('"') % 2 == 0:
            bare = re.sub(f'(?<![^{delimiter}])"(?:[^"]|"")*+"(?=[{delimiter}\n])', "", record)[:-1]
            return 0 if "\n" in bare else count
    return 0
