"""Any input file as blocks of rows: delimited text, JSON, a server's log, Parquet or a workbook.

The content tells the container, and the file's name never does. What the columns mean is left to the `Mapping`. Each
container yields `line`, `problem`, and the columns that the mapping chose, called by their positions.
"""

import io
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from attention_assets.errors import UserError
from attention_assets.stages.ingest.columns import HEAD_ROWS, SAMPLE_ROWS, Kind, Mapping, as_text
from attention_assets.stages.ingest.delimited import delimited, repeats
from attention_assets.stages.ingest.json_records import depth_of_records, json_records, records_at
from attention_assets.stages.ingest.nested import LIST, Keys, block_database
from attention_assets.stages.ingest.server_logs import LINE_FORMATS, LineFormat
from attention_assets.stages.ingest.source import MAX_LINE_BYTES, START_BYTES, Source

BLOCK_ROWS, NESTED_BLOCK_ROWS = 250_000, 25_000
"""A Parquet file is read this many rows at a time, and fewer if they hold lists."""
FORMAT_SHARE = 1 / 3
"""Text is JSON Lines or a server's log if more than this share of its first lines are."""

_TEXT = pl.col("text")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NO_PROBLEM = pl.lit(None, pl.String)


def read_rows(source: Source, kind: Kind) -> Iterator[pl.DataFrame]:
    """Blocks of `line`, `problem` (why the row is unreadable, or NULL) and each field as text, without blank rows."""
    return read_fields(Mapping(source, kind))


def read_fields(mapping: Mapping) -> Iterator[pl.DataFrame]:
    """The same by any mapping. Only a Parquet file's times come typed."""
    start = mapping.source.start()
    reader = _parquet if start.startswith(b"PAR1") else _workbook if start.startswith(_WORKBOOKS) else _text
    return map(mapping.fields, filter(len, reader(mapping)))


def _text(mapping: Mapping) -> Iterator[pl.DataFrame]:
    source = mapping.source
    rest, opening = source.text(), ""
    while not (start := opening.lstrip()[:START_BYTES]):
        if (piece := next(rest, None)) is None:
            return iter([])
        opening += piece
    pieces = chain([opening], rest)
    if (depth := depth_of_records(start)) is not None:
        return json_records(records_at(depth, pieces, source), mapping, "JSON array")
    if re.match(r'\{\s*\n\s*"', start):
        return json_records(records_at(0, pieces, source), mapping, "JSON records")
    blocks, filled = source.lines(pieces), _TEXT.is_null() | _TEXT.str.contains(r"\S")
    head = next(blocks, pl.DataFrame(schema={"line": pl.Int64, "text": pl.String}))
    while head.select(filled.sum()).item() < HEAD_ROWS and (more := next(blocks, None)) is not None:
        head = pl.concat([head, more])
    first, blocks = head.filter(filled)["text"].head(HEAD_ROWS).drop_nulls(), chain([head], blocks)
    if first.is_empty():
        raise UserError(f"{source.name} has no line under {MAX_LINE_BYTES:,} bytes; export it with one row a line.")
    is_record = first.str.contains(r'^\s*\{\s*".*\}')
    if is_record.sum() > FORMAT_SHARE * len(first) or (is_record.any() and start.startswith("{")):
        return json_records(blocks, mapping, "JSON Lines")
    if re.match(r'\[\s*[\["]|\{\s*"', start):
        raise UserError(f"{source.name} is JSON, but holds no whole records; export it with an object for each row.")
    for line_format in LINE_FORMATS:
        if first.str.contains(line_format.sign).sum() > FORMAT_SHARE * len(first):
            return _server_log((block.filter(filled) for block in blocks), mapping, line_format)
    return delimited(blocks, mapping)


def _server_log(blocks: Iterator[pl.DataFrame], mapping: Mapping, form: LineFormat) -> Iterator[pl.DataFrame]:
    chosen = None
    for rows in filter(len, blocks):
        parts = form.parts(rows["text"])
        if chosen is None:
            head = parts.head(SAMPLE_ROWS).get_columns()
            chosen = mapping.choose(form.name, parts.columns, lambda wanted, head=head: [head[at] for at in wanted])  # type: ignore[misc]
        too_long = pl.when(_TEXT.is_null()).then(pl.lit("line too long"))
        problem = too_long.when(parts["time"].is_null()).then(pl.lit(form.other_lines))
        yield rows.select("line", problem=problem, **{str(at): parts[:, at] for at in chosen})


def _parquet(mapping: Mapping) -> Iterator[pl.DataFrame]:
    source = mapping.source
    with source.open() as file, source.reading():
        seekable = file if isinstance(file, io.BufferedReader) else io.BytesIO(file.read())
        table = pq.ParquetFile(seekable, coerce_int96_timestamp_unit="us")
        leaves = [leaf for field in table.schema_arrow for leaf in _leaves(field, ())]
        # Spark and Hive write instants in this type, which has no place for a zone.
        instants = {column.path for column in table.schema if column.physical_type == "INT96"}

        def blocks(wanted: Sequence[int], rows: int) -> Iterator[pl.DataFrame]:
            paths = [".".join(leaves[at][0]) for at in wanted]
            for batch in table.iter_batches(rows, columns=paths, use_threads=False):
                columns = [_column(batch, *leaves[at]).alias(str(at)) for at in wanted]
                yield pl.DataFrame(
                    values.dt.replace_time_zone("UTC") if path in instants else values
                    for path, values in zip(paths, columns, strict=True)
                )

        @cache
        def head(at: int) -> pl.Series:
            return as_text(next(blocks([at], SAMPLE_ROWS), pl.DataFrame({"": []})).to_series())

        names = [".".join(keys) + LIST * is_list for keys, is_list in leaves]
        chosen, line = mapping.choose("Parquet", names, lambda wanted: [*map(head, wanted)]), 1
        time = str(mapping.position("time"))
        rows = NESTED_BLOCK_ROWS if any(leaves[at][1] for at in chosen) else BLOCK_ROWS
        for block in blocks(chosen, source.most_rows or rows):
            yield pl.DataFrame(
                values if values.name == time and values.dtype == pl.Datetime else as_text(values) for values in block
            ).with_columns(line=pl.int_range(line, line + block.height), problem=_NO_PROBLEM)
            line += block.height
            if source.most_rows:
                source.is_partly_read = line <= table.metadata.num_rows
                return


def _leaves(field: pa.Field, keys: Keys) -> Iterator[tuple[Keys, bool]]:
    """The keys that lead to each column within a field, and whether it holds lists."""
    if pa.types.is_struct(field.type):
        for inner in field.type:
            yield from _leaves(inner, (*keys, field.name))
    else:
        yield (*keys, field.name), pa.types.is_nested(field.type)


def _column(batch: pa.RecordBatch, keys: Keys, is_list: bool) -> pl.Series:
    values = batch[keys[0]]
    for key in keys[1:]:
        values = values.flatten()[values.type.get_field_index(key)]
    if not is_list:
        return pl.Series(values)
    with block_database() as db:
        return db.from_arrow(pa.table({"value": values})).select("to_json(value)::VARCHAR").pl().to_series()


def _workbook(mapping: Mapping) -> Iterator[pl.DataFrame]:
    import fastexcel

    source = mapping.source
    with source.open() as file, source.reading(fastexcel.FastExcelError):
        book = fastexcel.read_excel(file.read())
        loaded = [
            book.load_sheet(name, header_row=None, skip_rows=0, n_rows=source.most_rows, dtypes="string")
            for name in book.sheet_names
        ]
        source.is_partly_read = any(sheet.height < sheet.total_height for sheet in loaded)
        sheets = [
            cells.with_row_index("line", 1).filter(pl.any_horizontal(pl.exclude("line").str.contains(r"\S")))
            for cells in (sheet.to_polars() for sheet in loaded)
            if cells.width
        ]
    heads = [(sheet, sheet.drop("line").head(HEAD_ROWS).rows()) for sheet in sheets if sheet.height]
    if not heads:
        return
    found = [(sheet, row, head[row]) for sheet, head in heads if (row := mapping.header_row(head)) is not None]
    if len(found) > 1:
        raise UserError(f"{source.name} has rows on {len(found)} sheets; save each sheet as a file of its own.")
    if not found:
        sheet, head = max(heads, key=lambda pair: pair[0].height)
        found = [(sheet, -1, tuple(mapping.without_header([_filled(row) for row in head])))]
    [(sheet, row, names)] = found
    if len(heads) > 1:
        source.notes.add(f"has {len(heads)} sheets, of which only the one with the needed columns was read")
    rows = sheet[row + 1 :].select(
        pl.col("line").cast(pl.Int64),
        problem=_NO_PROBLEM,
        **{str(at): pl.nth(at + 1) if at + 1 < sheet.width else _NO_PROBLEM for at in range(len(names))},
    )
    chosen = mapping.choose("Excel", names, lambda wanted: [rows[str(at)].head(SAMPLE_ROWS) for at in wanted])
    yield rows.filter(~repeats(names, chosen))


def _filled(row: tuple[str | None, ...]) -> tuple[str | None, ...]:
    """A row without its empty end, so that a title is narrower than the table."""
    return row[: max(at for at, cell in enumerate(row) if cell) + 1]
