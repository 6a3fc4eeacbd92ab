"""Any input file as blocks of rows. The format is told by the content, never by the name."""

import io
import re
from collections.abc import Iterator
from itertools import chain, dropwhile

import polars as pl
import pyarrow.parquet as pq

from attention_assets.errors import UserError
from attention_assets.stages.ingest.columns import HEAD_ROWS, Kind, find_header, unmapped, without_header
from attention_assets.stages.ingest.delimited import read_delimited, repeats_header
from attention_assets.stages.ingest.json_lines import read_json_lines
from attention_assets.stages.ingest.source import MAX_LINE_BYTES, Source

BLOCK_ROWS = 250_000

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_rows(source: Source, kind: Kind) -> Iterator[pl.DataFrame]:
    """Blocks of `line`, `problem` (why the row is unreadable, or NULL) and each field as text. Blank rows are left out.

    Only a Parquet file's times come typed.
    """
    start = source.start()
    reader = _parquet if start.startswith(b"PAR1") else _workbook if start.startswith(_WORKBOOKS) else _text
    for block in reader(source, kind):
        yield block.with_columns(pl.lit(None, pl.String).alias(role) for role in kind.usual if role not in block)


def present(field: str, *stand_ins: str) -> pl.Expr:
    """A field without the spaces around it, and NULL for what exports write in place of nothing."""
    text = pl.col(field).str.strip_chars()
    return pl.when(~text.is_in(["", "null", "NULL", "\\N", "#N/A", *stand_ins])).then(text)


def identifier(field: str, *stand_ins: str) -> pl.Expr:
    """Data frames write whole numbers as floats wherever a column has a gap, and user 7.0 is user 7."""
    text = pl.col(field).str.strip_chars()
    whole = pl.when(text.str.contains(r"^[0-9]+\.0$")).then(text.str.strip_suffix(".0"))
    return whole.otherwise(present(field, *stand_ins))


def _text(source: Source, kind: Kind) -> Iterator[pl.DataFrame]:
    filled = pl.col("text").is_null() | pl.col("text").str.contains(r"\S")
    blocks = dropwhile(lambda block: not block.select(filled.any()).item(), source.lines())
    if (head := next(blocks, None)) is None:
        return
    while head.height < HEAD_ROWS and (more := next(blocks, None)) is not None:
        head = pl.concat([head, more])
    first = head.filter(filled)["text"].head(HEAD_ROWS).drop_nulls().to_list()
    if not first:
        raise UserError(f"{source.name} has no line under {MAX_LINE_BYTES:,} bytes; export it with one row a line.")
    records = sum(bool(re.match(r'\s*\{\s*".*\}', line)) for line in first)
    if records > len(first) / 3 or (records and re.match(r"\s*\{", first[0])):
        yield from read_json_lines(chain([head], blocks), kind, source)
    elif re.match(r"\s*(\[\s*(\{|$)|\{\s*($|\"))", first[0]):
        raise UserError(f"{source.name} is JSON, but not JSON Lines; export it with one whole record a line.")
    else:
        yield from read_delimited(chain([head], blocks), kind, source)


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
        .filter(~repeats_header(layout))
    )


def _filled(row: tuple[str | None, ...]) -> tuple[str | None, ...]:
    """Without its empty end, so that a title is narrower than the table."""
    return row[: max(at for at, cell in enumerate(row) if cell) + 1]
