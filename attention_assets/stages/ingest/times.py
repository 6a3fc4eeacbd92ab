"""Times in their usual spellings, brought into one time zone. What can't be read for certain is NULL, or refused."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from attention_assets.errors import UserError
from attention_assets.stages.ingest.dates import order_signs, read_dates
from attention_assets.stages.ingest.source import Source

_TIME = pl.Datetime("us")
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6}
_ZONE_HOURS |= {"pst": -8, "pdt": -7, "jst": 9, "aest": 10, "aedt": 11}
_CLOCK = (
    r"^(?<before>.*?)(?:[ t:,_-](?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?<half>[ap])\.?m\.?)?"
    rf" ?(?<zone>{'|'.join(_ZONE_HOURS)})? ?(?:(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?)?(?<after> \d{{4}})?)?$"
)
_NOISE = r"^[\['\"]|\[[a-z_/]+\]$| \([a-z ]+\)$|[\]'\"]$|\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b\.?,?|\b(?:at|of) "


@dataclass
class TimeReader:
    """Reads the times of one file."""

    source: Source
    zone: str
    whole_file: Callable[[], Iterable[tuple[pl.Series, pl.Series]]]
    """Its lines and times again, from the start. Asked for only if the order of day and month is in question."""

    def read(self, values: pl.Series) -> pl.DataFrame:
        """`time` in the zone, and its `utc_offset` in seconds where the file fixed the instant."""
        if values.dtype == pl.String:
            read = _parse(values, self.source.settings.time_format, lambda: self._order)
        else:
            read = _reading(values)
        time, in_utc = pl.when(pl.col("time").dt.year().is_between(1000, 9000)).then("time"), pl.col("in_utc")
        local = time.dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone).dt.replace_time_zone(None)
        local = local if self.zone != "UTC" and read["in_utc"].any() else time
        return read.select(
            time=pl.when(in_utc).then(local).otherwise(time),
            utc_offset=pl.when(in_utc).then((local - time).dt.total_seconds().cast(pl.Int32)),
        )

    @cached_property
    def _order(self) -> str:
        if self.source.settings.date_order:
            return self.source.settings.date_order
        seen: dict[str, int] = {}
        for lines, values in self.whole_file():
            dates = pl.DataFrame({"line": lines, "date": _clock_parts(values)["date"]}).group_by("date").min()
            seen = order_signs(dates["date"], dates["line"]) | seen
        name, fix = self.source.name, 'add date_order = "dmy", "mdy" or "ymd" under [input] in attention.toml'
        if "dmy" in seen and "mdy" in seen:
            raise UserError(
                f"{name} has the day first on line {seen['dmy']} and the month on line {seen['mdy']}; {fix}."
            )
        if seen.keys() == {"open"}:
            raise UserError(f"{name}, line {seen['open']}: day and month are ambiguous in this file's dates; {fix}.")
        return "mdy" if "mdy" in seen else "dmy"


def without_cut_time(blocks: Iterable[pl.DataFrame], source: Source, *fields: str) -> Iterator[pl.DataFrame]:
    """Gives the last row a `problem` if the file ends inside its time: `2026-03-1` would pass for 1 March."""
    before = None
    for block in blocks:
        line, text = source.unfinished
        for field in fields if block.height and block["line"][-1] == line else ():
            time = block[field][-1]
            others = block[field].head(-1) if before is None else pl.concat([before[field], block[field].head(-1)])
            if time and text.endswith(time) and _is_start_of(time, others):
                cut = pl.when(pl.col("line") == line).then(pl.lit("file ends inside the time"))
                block = block.with_columns(problem=pl.coalesce("problem", cut))
        before = block if block.height else before
        yield block


def _is_start_of(time: str, others: pl.Series) -> bool:
    """Whether it is spelt like the start of other times, and like no whole one."""
    shapes = set(others.drop_nulls().tail(1000).str.replace_all(r"\d", "0")) or {"0000-00-00"}
    shape = re.sub(r"\d", "0", time)
    return shape not in shapes and any(other.startswith(shape) for other in shapes)


def looks_like_time(values: pl.Series) -> pl.Series:
    """Short numbers can be read as times too, but are more often ids."""
    either = _parse(values, None, lambda: "dmy")["time"].fill_null(_parse(values, None, lambda: "mdy")["time"])
    return either.is_not_null() & ~values.str.contains(r"^\d{1,8}$").fill_null(False)


def _parse(values: pl.Series, given: str | None, order: Callable[[], str]) -> pl.DataFrame:
    """Each reader sees only what those before it left, and the quick ones go first."""
    readers: list[Callable[[pl.Series], pl.DataFrame]] = [
        lambda text: _by_format(text, "%Y-%m-%d %H:%M:%S", r"^\d{4}-"),
        lambda text: _by_format(text, "%Y-%m-%dT%H:%M:%S%.f%#z", r"^\d{4}-.*[Z+-][\d:]*$"),
        _numeric,
        lambda text: _spelled(text, order),
    ]
    if given:
        readers.insert(0, lambda text: _by_given_format(text, given))
    values = values.str.strip_chars().replace("", None)
    read = _reading(pl.repeat(None, len(values), dtype=_TIME, eager=True))
    for reader in readers:
        left = (read["time"].is_null() & values.is_not_null()).arg_true()
        if len(left) == len(values):
            read = reader(values)
        elif len(left):
            read = pl.DataFrame([read[more.name].scatter(left, more) for more in reader(values.gather(left))])
    return read


def _reading(times: pl.Series) -> pl.DataFrame:
    """What every reader returns: `time`, and whether that is `in_utc` or only a clock."""
    in_utc = isinstance(times.dtype, pl.Datetime) and bool(times.dtype.time_zone)
    if in_utc:
        times = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return times.cast(_TIME, strict=False).to_frame("time").with_columns(in_utc=in_utc)


def _by_format(text: pl.Series, pattern: str, shape: str = "") -> pl.DataFrame:
    fitting = pl.select(pl.when(text.str.contains(shape)).then(text)).to_series()
    return _reading(fitting.str.to_datetime(pattern, time_unit="us", strict=False, cache=False))


def _by_given_format(text: pl.Series, pattern: str) -> pl.DataFrame:
    try:
        return _by_format(text, pattern)
    except pl.exceptions.PolarsError:
        raise UserError(f"attention.toml, input.time_format: `{pattern}` is not a whole strftime pattern.") from None


def _numeric(text: pl.Series) -> pl.DataFrame:
    """Told apart by the number of digits: a spreadsheet's day count, a date without marks, or an epoch time."""
    whole = pl.col("text").str.replace(r"\.\d*$", "")
    frame = text.to_frame("text").with_columns(
        whole=whole, digits=pl.when(pl.col("text").str.contains(r"^[0-9]+(\.[0-9]*)?$")).then(whole.str.len_bytes())
    )
    digits, number = pl.col("digits"), pl.col("text").cast(pl.Float64, strict=False)
    integer = pl.col("whole").cast(pl.Int64, strict=False)
    micros = (
        pl.when(digits.is_in([9, 10]))
        .then((number * 1e6).round().cast(pl.Int64, strict=False))
        .when(digits == 13)
        .then(integer * 1000)
        .when(digits.is_in([15, 16]))
        .then(integer)
        .when(digits.is_in([18, 19]))
        .then(integer // 1000)
    )
    seconds = pl.when(digits == 5).then(((number - 25_569) * 86_400).round().cast(pl.Int64, strict=False))
    read = frame.select(time=pl.coalesce(micros, seconds * 1_000_000).cast(_TIME), in_utc=micros.is_not_null())
    for count, pattern in [(8, "%Y%m%d"), (12, "%y%m%d%H%M%S"), (14, "%Y%m%d%H%M%S")]:
        if (frame["digits"] == count).any():
            packed = _by_format(frame["whole"], pattern, rf"^\d{{{count}}}$")["time"]
            read = read.with_columns(pl.col("time").fill_null(packed))
    return read


def _spelled(text: pl.Series, order: Callable[[], str]) -> pl.DataFrame:
    parts = _clock_parts(text)
    dates = parts["date"].drop_nulls().unique()
    day = pl.col("date").replace_strict(dates, read_dates(dates, order), default=None, return_dtype=pl.Date)

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "p"))
    clock = (hour * 60 + number("minute")) * 60 + number("second")
    offset = pl.coalesce(
        (number("hours") * 3600 + number("minutes") * 60)
        * pl.col("sign").replace_strict({"+": 1, "-": -1}, default=None),
        pl.col("zone").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64) * 3600,
    )
    valid = (clock <= 86_400) & (number("minute") < 60) & (number("second") < 61)
    micros = ((clock - offset.fill_null(0)) * 1e6).round().cast(pl.Int64)
    return parts.select(
        time=pl.when(valid).then(day.cast(_TIME) + pl.duration(microseconds=micros)), in_utc=offset.is_not_null()
    )


def _clock_parts(text: pl.Series) -> pl.DataFrame:
    tidy = (
        text.str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.replace_all(_NOISE, "")
        .str.strip_chars()
        .str.replace(r"^(\d{8})t(\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4")
    )
    parts = tidy.str.extract_groups(_CLOCK).struct.unnest()
    return parts.with_columns(date=pl.col("before") + pl.col("after").fill_null(""))
