"""Dates without their clock, in lower case: their parts, and what those show of the order of day and month."""

from collections.abc import Callable

import polars as pl

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_PARTS = r"^\W*(?<a>\d+|[a-z]+)(?<mark>[^0-9a-z]+)(?<b>\d+|[a-z]+)[^0-9a-z]+(?<c>\d+)[^0-9a-z]*$"
_A, _B, _C, _OPEN = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("open")


def read_dates(dates: pl.Series, order: Callable[[], str]) -> pl.Series:
    """`order` is asked only if a date needs it."""
    parts = _parts(dates)
    chosen = order() if parts["open"].any() else None
    year_first = _A.str.contains(r"^\d{4}$") | _OPEN & (chosen == "ymd")
    month_first = _A.str.contains("^[a-z]") | _OPEN & (chosen == "mdy")
    year = (
        pl.when(year_first).then(_A).otherwise(_C).str.replace(r"^([0-6]\d)$", "20$1").str.replace(r"^(\d\d)$", "19$1")
    )
    month = pl.when(month_first).then(_A).otherwise(_B).str.head(3).replace(_MONTHS, [str(n) for n in range(1, 13)])
    day = pl.when(year_first).then(_C).when(month_first).then(_B).otherwise(_A)
    return parts.select(pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)).to_series()


def order_signs(dates: pl.Series, lines: pl.Series) -> dict[str, int]:
    """The first line whose date must be `dmy`, must be `mdy`, or is `open` to either, for each that occurs."""
    parts = _parts(dates).with_columns(line=lines).filter("open")
    a, b = _A.cast(pl.Int64, strict=False), _B.cast(pl.Int64, strict=False)
    # 26-03-14 may start with its year, so it proves nothing. Where dates have dots, the day comes first.
    year_last = (_C.str.len_chars() == 4) | (pl.col("mark") != "-")
    signs = {
        "dmy": year_last & (b <= 12) & (a.is_between(13, 31) | pl.col("mark").str.starts_with(".")),
        "mdy": year_last & (a <= 12) & b.is_between(13, 31),
        "open": ~year_last | (a != b) & (a <= 12) & (b <= 12),
    }
    first = parts.select(**{name: pl.col("line").filter(sign).min() for name, sign in signs.items()})
    return {name: line for name, line in first.row(0, named=True).items() if line}


def _parts(dates: pl.Series) -> pl.DataFrame:
    """`a`, `b` and `c` as written, and whether their order is `open` to question."""
    tidy = dates.str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1").str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
    is_open = _A.str.contains(r"^\d\d?$") & _B.str.contains(r"^\d\d?$") & _C.str.contains(r"^(\d\d){1,2}$")
    return tidy.str.extract_groups(_PARTS).struct.unnest().with_columns(open=is_open)
