"""Numbers as exports write them, with either decimal mark and any grouping of thousands."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from attention_assets.errors import UserError
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.times import WholeColumn

MAX_COUNT = 2**31 - 1
"""A larger number is no count of searches, clicks or results."""

_GROUPING = r"[\s'’_\p{Sc}]|^[A-Z]{3}\b|\b[A-Z]{3}$"
_SHAPES = {
    ".": r"^[+-]?(?:\d*|[1-9]\d{0,2}(?:,\d\d\d?)*,\d{3})(?:\.\d*)?(?:[eE][+-]?\d+)?%?$",
    ",": r"^[+-]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:[eE][+-]?\d+)?%?$",
}
"""For each decimal mark, how a number is written with it."""


def whole_numbers(values: pl.Series) -> pl.Series:
    """Counts have no decimals, so `1,234` and `1.234` are the same. What is no count is NULL."""
    counts = values.cast(pl.Int64, strict=False)
    if counts.null_count() > values.null_count():
        text = values.str.normalize("NFKC").str.replace_all(r"[\s'’_]", "")
        is_grouped = text.str.contains(r"^[1-9]\d{0,2}(?:[.,]\d\d\d?)*[.,]\d{3}$")
        plain = text.str.replace(r"[.,]0+$", "").zip_with(~is_grouped.fill_null(False), text)
        is_whole = plain.str.contains(r"^\d{1,3}(?:[.,]\d\d\d?)*[.,]\d{3}$|^\d+$")
        counts = (
            pl.select(pl.when(is_whole).then(plain.str.replace_all("[.,]", "")))
            .to_series()
            .cast(pl.Int64, strict=False)
        )
    return counts.set(~counts.is_between(0, MAX_COUNT).fill_null(True), None)


@dataclass
class NumberReader:
    """Reads one column of numbers that may have decimals."""

    source: Source
    field: str
    whole_column: WholeColumn
    """It is called only if the decimal mark is in question."""

    def read(self, values: pl.Series) -> pl.Series:
        # Most files have plain counts, which need none of the slow patterns.
        if (counts := values.cast(pl.UInt32, strict=False)).null_count() == values.null_count():
            return counts.cast(pl.Float64)
        text = values.str.normalize("NFKC").str.replace_all(_GROUPING, "")
        in_question = text.str.contains(r",|\.\d{3}(?:\D|$)").any()
        mark = self.source.settings.decimal_mark or (self._mark if in_question else ".")
        plain = text.str.replace_all(r"\." if mark == "," else ",", "").str.replace(",", ".").str.strip_suffix("%")
        number = plain.cast(pl.Float64, strict=False) / (1 + 99 * text.str.ends_with("%").cast(pl.Int64))
        return pl.select(pl.when(text.str.contains(_SHAPES[mark]) & number.is_finite()).then(number)).to_series()

    @cached_property
    def _mark(self) -> str:
        seen: dict[str, int] = {}
        for lines, values in self.whole_column():
            text = values.str.normalize("NFKC").str.replace_all(_GROUPING, "")
            point, comma = (text.str.contains(shape) for shape in _SHAPES.values())
            # Where fields are split by semicolons, 1.250 may well be a whole number.
            doubtful = text.str.contains("[,.]" if self.source.layout.startswith("semicolon") else ",")
            signs = {".": point & ~comma, ",": comma & ~point, "open": point & comma & doubtful}
            seen = {name: lines.filter(sign)[0] for name, sign in signs.items() if sign.any()} | seen
        name, fix = self.source.name, 'add decimal_mark = "." or "," under [input] in attention.toml'
        if "." in seen and "," in seen:
            raise UserError(f"{name} has a decimal point on line {seen['.']} and a comma on line {seen[',']}; {fix}.")
        if seen.keys() == {"open"}:
            raise UserError(f"{name}, line {seen['open']}: the {self.field} may have decimals or thousands; {fix}.")
        return "," if "," in seen else "."
