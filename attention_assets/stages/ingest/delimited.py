"""CSV, TSV and the like, read by lines: a CSV library tells no row's line, and one stray quote derails it."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from attention_assets.stages.ingest.advice import Cells
from attention_assets.stages.ingest.columns import HEAD_ROWS, SAMPLE_ROWS, Mapping

MAX_RECORD_LINES = 1000
"""A quoted field may run over this many lines. A quote that is still open then is a stray one."""

DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
_QUOTED = r' *"(?:[^"]|""|\\")*" *'
_TEXT = pl.col("text")


def delimited(blocks: Iterator[pl.DataFrame], mapping: Mapping) -> Iterator[pl.DataFrame]:
    first = next(blocks)
    head = first.filter(_TEXT.str.contains(r"\S")).head(HEAD_ROWS)
    delimiter, header_row, names = _dialect(head, mapping)
    # Search engines write tabs and no quoting, so there a quote is part of the query, unless the first row has one.
    quoting = delimiter != "\t" or head["text"][header_row or 0].startswith('"')
    if header_row is not None:
        first = first.filter(pl.col("line") > head["line"][header_row])
    blocks, width, chosen, has_ended = chain([first], blocks), len(names), None, False
    for block in _whole_records(blocks, delimiter, width) if quoting else blocks:
        rows = block.filter(_TEXT.is_null() | _TEXT.str.contains(rf'[^\s\x1a"{delimiter}]'))
        if rows.is_empty():
            continue
        has_quotes = rows["text"].str.contains('"', literal=True).any()
        cells = _split(rows["text"], delimiter, quoting and has_quotes)
        if chosen is None:

            def sample(wanted: Sequence[int], cells: pl.Series = cells.head(SAMPLE_ROWS)) -> list[pl.Series]:  # noqa: B008
                return [_field(cells, at, quoting) for at in wanted]

            chosen = mapping.choose(f"{DELIMITERS[delimiter]}-separated", names, sample)
        # A row wider than the header probably has an unquoted delimiter in a field. A time after the query shows it.
        time, query = mapping.position("time"), mapping.position("query")
        checks_width = header_row is not None and delimiter != "\t" and (time is None or query is None or time < query)
        problems = {"line too long": _TEXT.is_null()}
        # A download of GA4's reports may hold several tables, each under comments of its own.
        if "# Start date" in mapping.source.title:
            is_after = (rows["text"].str.contains(r"^#(?: |\W*$)").cum_sum() > 0) | has_ended
            problems["in a further table"], has_ended = pl.lit(is_after), is_after[-1]
        if checks_width and (cells.list.len() > width).any():
            problems["too many fields"] = pl.lit(cells.list.slice(width).list.join("").str.strip_chars() != "")
        fields = rows.select(
            "line",
            problem=pl.coalesce(pl.when(test).then(pl.lit(name)) for name, test in problems.items()),
            **{
                str(at): _field(cells, at, quoting) if has_quotes else cells.list.get(at, null_on_oob=True)
                for at in chosen
            },
        )
        yield fields if header_row is None else fields.filter(~repeats(names, chosen))


def repeats(header: Cells, chosen: list[int]) -> pl.Expr:
    """Whether a row is the header again, as in files that were joined end to end."""
    return pl.all_horizontal(pl.col(str(at)).eq_missing(header[at]) for at in chosen)


def _dialect(head: pl.DataFrame, mapping: Mapping) -> tuple[str, int | None, Cells]:
    """The delimiter with which a header is found, or else the one that splits most lines; that row; and the names."""
    tables, has_quotes = {}, head["text"].str.contains('"', literal=True).any()
    for delimiter in DELIMITERS:
        cells = _split(head["text"], delimiter, has_quotes)
        tables[delimiter] = (cells.list.eval(_unquoted(pl.element())) if has_quotes else cells).to_list()
    # The delimiter that splits most lines is tried first, which saves the search of the others for a header.
    ordered = sorted(tables, key=lambda mark: -sum(len(cells) > 1 for cells in tables[mark]))
    for delimiter in ordered:
        if (row := mapping.header_row(tables[delimiter])) is not None:
            return delimiter, row, tables[delimiter][row]
    delimiter = "\t" if mapping.is_one_column(tables[ordered[0]]) else ordered[0]
    return delimiter, None, mapping.without_header(tables[delimiter])


def _split(text: pl.Series, delimiter: str, quoting: bool) -> pl.Series:
    """Each line's fields, with their quotes still on. A field whose quotes don't pair up is taken as it stands."""
    cells = text.str.split(delimiter)
    if not quoting:
        return cells
    has_quote = text.str.contains('"', literal=True)
    fields = (text.set(~has_quote.fill_null(False), None) + delimiter).str.extract_all(
        f"(?:{_QUOTED}|[^{delimiter}]*)[{delimiter}]"
    )
    quoted = fields.list.eval(pl.element().str.strip_suffix(delimiter))
    return pl.select(pl.when(has_quote).then(quoted).otherwise(cells)).to_series()


def _field(cells: pl.Series, position: int, quoting: bool) -> pl.Series:
    values = cells.list.get(position, null_on_oob=True)
    if not values.str.contains('"', literal=True).any():
        return values
    # Between tabs, a spreadsheet quotes only the fields that hold a quote.
    return pl.select(_unquoted(pl.lit(values), _QUOTED if quoting else r'"[^"]*(?:""[^"]*)+"')).to_series()


def _unquoted(value: pl.Expr, pattern: str = _QUOTED) -> pl.Expr:
    inside = value.str.strip_chars(" ").str.strip_prefix('"').str.strip_suffix('"')
    # A backslash escapes a quote only where quotes are not doubled. JSON text has backslashes of its own.
    is_doubled = inside.str.contains('^(?:[^"]|"")*$')
    plain = (
        pl.when(is_doubled).then(inside.str.replace_many({'""': '"'})).otherwise(inside.str.replace_many({'\\"': '"'}))
    )
    return pl.when(value.str.contains(f"^{pattern}$")).then(plain).otherwise(value)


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
    quotes = 0
    for count, line in enumerate(lines, start=1):
        if line is None:
            break
        quotes += line.count('"')
        if '"' in line and quotes % 2 == 0:
            record = "\n".join(filter(None, lines[:count])) + "\n"
            bare = re.sub(f'(?<![^{delimiter}])"(?:[^"]|"")*+"(?=[{delimiter}\n])', "", record)[:-1]
            return 0 if "\n" in bare else count
    return 0
