"""Any input file as blocks of rows: delimited text, JSON Lines, Parquet or a workbook.

The content tells the container, and the file's name never does. What the columns mean is left to `columns.py`.
"""

import io
import json
import re
from collections.abc import Iterator
from itertools import accumulate, chain, dropwhile

import duckdb
import polars as pl
import pyarrow.parquet as pq

from attention_assets.errors import UserError
from attention_assets.stages.ingest.columns import (
    HEAD_ROWS,
    JsonFormat,
    Keys,
    Kind,
    Layout,
    declared_json_fields,
    find_header,
    named_json_fields,
    note_absent,
    unmapped,
    without_header,
)
from attention_assets.stages.ingest.source import MAX_LINE_BYTES, Source

BLOCK_ROWS = 250_000
"""A Parquet file is read this many rows at a time."""
MAX_RECORD_LINES = 100
"""A quoted field may run over this many lines. A quote that is still open then is a stray one."""
JSON_SHARE = 1 / 3
"""Text is JSON Lines if more than this share of its first lines are records, even if the very first is not."""
MAX_KEY_DEPTH = 4
"""Fields are looked for this deep in a JSON record."""
SAMPLED_KEYS = 100
"""To suggest a key for a missing field, the values of this many keys are looked at."""
MAX_NESTING = 100
"""Deeper JSON is refused: parsers recurse, and far beyond this they run out of stack."""

DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
_QUOTED = r' *"(?:[^"]|""|\\")*" *'
_TEXT = pl.col("text")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BULK_ACTION = r'^\s*\{\s*"(?:index|create)"\s*:\s*\{\s*(?:"_[^{}]*)?\}\s*\}\s*$'
"""The line that Elasticsearch's bulk format puts before each record."""


def read_rows(source: Source, kind: Kind) -> Iterator[pl.DataFrame]:
    """Blocks of `line`, `problem` (why the row is unreadable, or NULL) and each field as text. Blank rows are left out.

    Only a Parquet file's times come typed.
    """
    start = source.start()
    reader = _parquet if start.startswith(b"PAR1") else _workbook if start.startswith(_WORKBOOKS) else _text
    for block in reader(source, kind):
        yield block.with_columns(pl.lit(None, pl.String).alias(role) for role in kind.usual if role not in block)


def _text(source: Source, kind: Kind) -> Iterator[pl.DataFrame]:
    filled = _TEXT.is_null() | _TEXT.str.contains(r"\S")
    blocks = dropwhile(lambda block: not block.select(filled.any()).item(), source.lines())
    if (head := next(blocks, None)) is None:
        return
    while head.height < HEAD_ROWS and (more := next(blocks, None)) is not None:
        head = pl.concat([head, more])
    first = head.filter(filled)["text"].head(HEAD_ROWS).drop_nulls().to_list()
    if not first:
        raise UserError(f"{source.name} has no line under {MAX_LINE_BYTES:,} bytes; export it with one row a line.")
    records = sum(bool(re.match(r'\s*\{\s*".*\}', line)) for line in first)
    if records > JSON_SHARE * len(first) or (records and re.match(r"\s*\{", first[0])):
        yield from _json_lines(chain([head], blocks), kind, source)
    elif re.match(r"\s*(\[\s*(\{|$)|\{\s*($|\"))", first[0]):
        raise UserError(f"{source.name} is JSON, but not JSON Lines; export it with one whole record a line.")
    else:
        yield from _delimited(chain([head], blocks), kind, source)


# Delimited text


def _delimited(blocks: Iterator[pl.DataFrame], kind: Kind, source: Source) -> Iterator[pl.DataFrame]:
    """CSV, TSV and the like, read by lines: a CSV library tells no row's line, and one stray quote derails it."""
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
        ).filter(~_repeats_header(layout))


def _repeats_header(layout: Layout) -> pl.Expr:
    """Whether a row is the header again, as in files that were joined end to end."""
    if not layout.header:
        return pl.lit(False)
    return pl.all_horizontal(pl.col(role).eq_missing(layout.header[at]) for role, at in layout.positions.items())


def _dialect(head: pl.DataFrame, kind: Kind, source: Source) -> tuple[str, Layout]:
    """The delimiter with which a header is found, or else the one that splits most lines, and the layout."""
    tables = {}
    for delimiter in DELIMITERS:
        tables[delimiter] = _split(head["text"], delimiter, True).list.eval(_unquoted(pl.element())).to_list()
        if layout := find_header(tables[delimiter], kind, source):
            return delimiter, layout
    delimiter = max(tables, key=lambda mark: sum(len(cells) > 1 for cells in tables[mark]))
    return delimiter, without_header(tables[delimiter], kind, source)


def _split(text: pl.Series, delimiter: str, quoting: bool) -> pl.Series:
    """Each line's fields, with their quotes still on. A field whose quotes don't pair up is taken as it stands."""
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


# JSON Lines


def _json_lines(blocks: Iterator[pl.DataFrame], kind: Kind, source: Source) -> Iterator[pl.DataFrame]:
    export: JsonFormat | None = None
    filled = _TEXT.is_null() | _TEXT.str.contains(r"[^\s\x1a\[\]]") & ~_TEXT.str.contains(_BULK_ACTION)
    with block_database() as db:
        for number, rows in enumerate(filter(len, (block.filter(filled) for block in blocks))):
            _refuse_deep_nesting(rows, source)
            records = db.from_arrow(rows.with_columns(_TEXT.str.strip_chars_end(", \t")).to_arrow()).select(
                r"line, CASE WHEN regexp_matches(text, '^\s*{') AND json_valid(text) THEN text END AS record"
            )
            # A key may first appear anywhere in the file, so each block's keys are listed, unless the format is known.
            paths = [] if export else _paths(records)
            if number == 0:
                export = next((each for each in kind.json_formats if each.fits(paths)), None)
                source.layout = export.name if export else _checked_layout(records, paths, kind, source)
            places = declared_json_fields(export, kind, source) if export else named_json_fields(paths, kind, source)
            fields = _extract(records, places).with_columns(
                problem=pl.when(rows["text"].is_null())
                .then(pl.lit("line too long"))
                .when(~pl.col("valid"))
                .then(pl.lit("not a JSON object"))
            )
            yield export.interpret(fields.drop("valid")) if export else fields.drop("valid")


def block_database() -> duckdb.DuckDBPyConnection:
    """A database in memory for work on one block. It uses one thread and writes nothing to disk."""
    config = {"autoinstall_known_extensions": False, "threads": 1, "memory_limit": "1GB", "temp_directory": ""}
    db = duckdb.connect(config=config)  # type: ignore[arg-type]
    db.execute("SET enable_progress_bar = false")
    return db


def _refuse_deep_nesting(rows: pl.DataFrame, source: Source) -> None:
    opened = _TEXT.str.count_matches("{", literal=True) + _TEXT.str.count_matches("[", literal=True)
    brackets = _TEXT.str.replace_all(r'"(?:[^"\\]|\\.)*"|[^"\[\]{}]+|"', "")
    for line, found in rows.filter(opened > MAX_NESTING).select("line", brackets).iter_rows():
        if max(accumulate(1 if bracket in "[{" else -1 for bracket in found), default=0) > MAX_NESTING:
            raise UserError(f"{source.name}, line {line}: JSON nested over {MAX_NESTING} deep; remove that line.")


def _paths(records: duckdb.DuckDBPyRelation) -> list[Keys]:
    """The keys that lead to each plain value of any record."""
    shapes = records.filter("record IS NOT NULL").select("json_structure(record)").distinct().fetchall()
    return sorted({path for (shape,) in shapes for path in _leaves(json.loads(shape), ())})


def _leaves(shape: object, path: Keys) -> Iterator[Keys]:
    if isinstance(shape, dict) and len(path) < MAX_KEY_DEPTH:
        for key, inner in shape.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(shape, str):
        yield path


def _checked_layout(records: duckdb.DuckDBPyRelation, paths: list[Keys], kind: Kind, source: Source) -> str:
    names, fields = [".".join(path) for path in paths], named_json_fields(paths, kind, source)
    if paths and kind.missing(fields):
        sample = _extract(
            records.limit(HEAD_ROWS), {f"key {at}": [path] for at, path in enumerate(paths[:SAMPLED_KEYS])}
        )
        raise unmapped(names, sample.drop("line", "valid").rows(), kind, source)
    note_absent(names, kind, source)
    return "JSON Lines: " + ", ".join(f"{role} = {'.'.join(found[0])}" for role, found in fields.items())


def _extract(records: duckdb.DuckDBPyRelation, fields: dict[str, list[Keys]]) -> pl.DataFrame:
    """Each field as text, from the first of its keys that has a value."""
    paths = [path for found in fields.values() for path in found]
    pointers = ["".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path) for path in paths]
    values = duckdb.FunctionExpression(
        "json_extract_string", duckdb.ColumnExpression("record"), duckdb.ConstantExpression(pointers or ["/none"])
    )
    found = records.select(
        "line", duckdb.ColumnExpression("record").isnotnull().alias("valid"), values.alias("found")
    ).pl()
    value = {path: pl.col("found").list.get(at, null_on_oob=True).replace("", None) for at, path in enumerate(paths)}
    return found.select("line", "valid", **{role: pl.coalesce(value[p] for p in fields[role]) for role in fields})


# Parquet and workbooks


def _parquet(source: Source, kind: Kind) -> Iterator[pl.DataFrame]:
    with source.open() as file, source.reading():
        table = pq.ParquetFile(file if isinstance(file, io.BufferedReader) else io.BytesIO(file.read()))
        names = [column.path for column in table.schema if not column.max_repetition_level]

        def blocks(wanted: list[str], rows: int) -> Iterator[pl.DataFrame]:
            for batch in table.iter_batches(rows, columns=wanted, use_threads=False):
                yield _flat(pl.DataFrame(batch)).select(wanted)

        layout = find_header([names], kind, source)
        if layout is None:
            sample = next(blocks(names, HEAD_ROWS), pl.DataFrame())
            raise unmapped(names, list(zip(*map(_as_text, sample), strict=True)), kind, source)
        source.layout, line = f"Parquet: {layout}", 1
        for block in blocks([names[at] for at in layout.positions.values()], BLOCK_ROWS):
            fields = {
                role: values if role == "time" and values.dtype == pl.Datetime else _as_text(values)
                for role, values in zip(layout.positions, block, strict=True)
            }
            yield pl.DataFrame(fields).with_columns(
                line=pl.int_range(line, line + block.height), problem=pl.lit(None, pl.String)
            )
            line += block.height


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    while nested := [name for name, kind in frame.schema.items() if kind == pl.Struct]:
        frame = frame.unnest(nested, separator=".")
    return frame


def _as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype == pl.Binary:
        try:
            return values.cast(pl.String)
        except pl.exceptions.ComputeError:
            return values.bin.encode("hex")
    return values.dt.to_string() if values.dtype.is_temporal() else values.cast(pl.String)


def _workbook(source: Source, kind: Kind) -> Iterator[pl.DataFrame]:
    import fastexcel

    with source.open() as file, source.reading(fastexcel.FastExcelError):
        book = fastexcel.read_excel(file.read())
        loaded = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names]
        sheets = [
            cells.with_row_index("line", 1).filter(pl.any_horizontal(pl.exclude("line").str.contains(r"\S")))
            for cells in (sheet.to_polars() for sheet in loaded)
            if cells.width
        ]
    heads = [(sheet, sheet.drop("line").head(HEAD_ROWS).rows()) for sheet in sheets if sheet.height]
    if not heads:
        return
    found = [(sheet, layout) for sheet, head in heads if (layout := find_header(head, kind, source))]
    if len(found) > 1:
        raise UserError(f"{source.name} has rows on {len(found)} sheets; save each sheet as a file of its own.")
    if not found:
        sheet, head = max(heads, key=lambda pair: pair[0].height)
        found = [(sheet, without_header([_filled(row) for row in head], kind, source))]
    [(sheet, layout)] = found
    if len(heads) > 1:
        source.notes.add(f"has {len(heads)} sheets, of which only the one with the needed columns was read")
    source.layout = f"Excel: {layout}"
    yield (
        sheet[layout.header_row + 1 :]
        .select(
            pl.col("line").cast(pl.Int64),
            problem=pl.lit(None, pl.String),
            **{role: pl.nth(at + 1) for role, at in layout.positions.items() if at + 1 < sheet.width},
        )
        .filter(~_repeats_header(layout))
    )


def _filled(row: tuple[str | None, ...]) -> tuple[str | None, ...]:
    """A row without its empty end, so that a title is narrower than the table."""
    return row[: max(at for at, cell in enumerate(row) if cell) + 1]
