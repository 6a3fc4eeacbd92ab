"""Profile weights, with either decimal mark and any grouping of thousands."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from attention_assets.errors import UserError
from attention_assets.stages.ingest.source import Source

_GROUPING = r"[\s'’_$€£¥]"
_SHAPES = {
    ".": r"^[+-]?(?:\d*|[1-9]\d{0,2}(?:,\d\d\d?)*,\d{3})(?:\.\d*)?(?:[eE][+-]?\d+)?%?$",
    ",": r"^[+-]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:[eE][+-]?\d+)?%?$",
}


@dataclass
class WeightReader:
    """Reads the weights of one file."""

    source: Source
    whole_file: Callable[[], Iterable[tuple[pl.Series, pl.Series]]]
    """Its lines and weights again, from the start. Asked for only if the decimal mark is in question."""

    def read(self, values: pl.Series) -> pl.Series:
        # Most files have plain counts, which need none of the slow patterns.
        if (counts := values.cast(pl.UInt32, strict=False)).null_count() == values.null_count():
            return counts.cast(pl.Float64)
        text = values.str.replace_all(_GROUPING, "")
        in_question = text.str.contains(r",|\.\d{3}(?:\D|$)").any()
        mark = self.source.settings.decimal_mark or (self._mark if in_question else ".")
        plain = text.str.replace_all(r"\." if mark == "," else ",", "").str.replace(",", ".").str.strip_suffix("%")
        number = plain.cast(pl.Float64, strict=False) / (1 + 99 * text.str.ends_with("%").cast(pl.Int64))
        return pl.select(pl.when(text.str.contains(_SHAPES[mark]) & number.is_finite()).then(number)).to_series()

    @cached_property
    def _mark(self) -> str:
        seen: dict[str, int] = {}
        for lines, values in self.whole_file():
            text = values.str.replace_all(_GROUPING, "")
            point, comma = (text.str.contains(shape) for shape in _SHAPES.values())
            # Where fields are split by semicolons, 1.250 may well be a whole number.
            doubtful = text.str.contains("[,.]" if self.source.layout.startswith("semicolon") else ",")
            signs = {".": point & ~comma, ",": comma & ~point, "open": point & comma & doubtful}
            seen = {name: lines.filter(sign)[0] for name, sign in signs.items() if sign.any()} | seen
        name, fix = self.source.name, 'add decimal_mark = "." or "," under [input] in attention.toml'
        if "." in seen and "," in seen:
            raise UserError(f"{name} has a decimal point on line {seen['.']} and a comma on line {seen[',']}; {fix}.")
        if seen.keys() == {"open"}:
            raise UserError(f"{name}, line {seen['open']}: the weight may have decimals or thousands; {fix}.")
        return "," if "," in seen else "."
