"""Times in their usual spellings, brought into one time zone, and the days that make the calendar.

A time that can't be read for certain is NULL. A file whose day and month may be either way round is refused.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from statistics import median
from zoneinfo import ZoneInfo

import polars as pl

from attention_assets.errors import UserError
from attention_assets.folder import Calendar
from attention_assets.stages.ingest.source import Source

YEARS = 1000, 9000
"""A time outside these years stands for a missing one, as 9999-12-31 does."""
COMPARED_TIMES = 1000
"""A file's last time is compared with this many before it, to see whether it is cut off."""
FEW_ROWS, SHARE_OF_A_DAY = 5, 0.05
"""Days that lie apart are misdated if they have fewer rows than this, or than this share of a usual day."""
FARTHEST = timedelta(3650)
"""Days that lie further from the rest are misdated however many rows they have. Unset clocks start in 1970 or 2000."""
RETENTION_GAP_DAYS = 3
"""For expiry, a few rows that come more than this many days after the rest do not count as the last day."""

_TIME = pl.Datetime("us")
_SPREADSHEET_1970 = 25_569
"""A spreadsheet's day number for 1 January 1970."""
# No library has this table: dateutil asks its caller for one, and zoneinfo knows places but not abbreviations like PDT.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6}
_ZONE_HOURS |= {"pst": -8, "pdt": -7, "jst": 9, "aest": 10, "aedt": 11, "wet": 0, "west": 1, "eet": 2, "eest": 3}
_ZONE_HOURS |= {"msk": 3, "sast": 2, "sgt": 8, "hkt": 8, "awst": 8, "kst": 9, "nzst": 12, "nzdt": 13, "brt": -3}
_ZONE_HOURS |= {"akst": -9, "akdt": -8, "hst": -10}
_PLACE = r"[ \[]([A-Za-z]+(?:/[A-Za-z][A-Za-z_+0-9-]*)+)\]?$"
_CLOCK = (
    r"^(?<before>.*?)(?:[ t:,_-](?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?<half>[ap])\.?m\.?)?"
    rf" ?(?<zone>{'|'.join(_ZONE_HOURS)})? ?(?:(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?)?(?<after> \d{{4}})?)?$"
)
_NOISE = r"^[\['\"]|\[utc\]$| \([a-z ]+\)$|[\]'\"]$|\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b\.?,?|\b(?:at|of) "

_DATES_IN_TEXT = (
    r"(?<!\d)((?:19|20)\d\d)[-_./](?:month=)?(\d\d?)[-_./](?:day=)?(\d\d?)(?!\d)",
    r"(?<![0-9a-f])((?:19|20)\d\d)(\d\d)(\d\d)(?![0-9a-f])",
    r"(?<![0-9a-f])((?:19|20)\d\d)[-_/](?:month=)?(\d\d)()(?![0-9a-f])",
)

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATE_PARTS = r"^\W*(?<a>\d+|[a-z]+)(?<mark>[^0-9a-z]+)(?<b>\d+|[a-z]+)[^0-9a-z]+(?<c>\d+)[^0-9a-z]*$"
_A, _B, _C, _OPEN = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("open")


WholeColumn = Callable[[], Iterable[tuple[pl.Series, pl.Series]]]
"""Reads one column of a file again from the start, as blocks of line numbers and values."""


@dataclass
class TimeReader:
    """Reads the times of one file."""

    source: Source
    zone: str
    whole_column: WholeColumn
    """It is called only if the order of day and month is in question."""

    def read(self, values: pl.Series) -> pl.DataFrame:
        """`time` in the zone, and its `utc_offset` in seconds where the file fixed the instant."""
        if values.dtype == pl.String:
            read = _parse(values, self.source.settings.time_format, lambda: self._order, self.zone)
        else:
            read = _reading(values)
        time, in_utc = pl.when(pl.col("time").dt.year().is_between(*YEARS)).then("time"), pl.col("in_utc")
        local = time.dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone).dt.replace_time_zone(None)
        local = local if self.zone != "UTC" and read["in_utc"].any() else time
        return read.select(
            time=pl.when(in_utc).then(local).otherwise(time),
            utc_offset=pl.when(in_utc).then((local - time).dt.total_seconds().cast(pl.Int32)),
        )

    @cached_property
    def _order(self) -> str:
        """The order of day, month and year, from the settings or else from all the dates of the file."""
        if self.source.settings.date_order:
            return self.source.settings.date_order
        seen: dict[str, int] = {}
        for lines, values in self.whole_column():
            dates = pl.DataFrame({"line": lines, "date": _clock_parts(values)["date"]}).group_by("date").min()
            seen = _order_signs(dates["date"], dates["line"]) | seen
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
    """Whether a time is spelt like the start of other times, and like no whole one."""
    shapes = set(others.drop_nulls().tail(COMPARED_TIMES).str.replace_all(r"\d", "0")) or {"0000-00-00"}
    shape = re.sub(r"\d", "0", time)
    return shape not in shapes and any(other.startswith(shape) for other in shapes)


def date_in(text: str) -> date | None:
    """The last date in a path or a title. A month alone stands for its first day.

    >>> [str(date_in(name)) for name in ["dt=2026-03-14/a.csv", "year=2026/month=3/day=9/a", "top 2026-03.csv", "a7"]]
    ['2026-03-14', '2026-03-09', '2026-03-01', 'None']
    """
    for pattern in _DATES_IN_TEXT:
        for year, month, day in reversed(re.findall(pattern, text)):
            with suppress(ValueError):
                return date(int(year), int(month), int(day or 1))
    return None


def looks_like_time(values: pl.Series) -> pl.Series:
    """Whether each value reads as a time. Short numbers do not count, since they are more often ids."""
    either = _parse(values, None, lambda: "dmy")["time"].fill_null(_parse(values, None, lambda: "mdy")["time"])
    return either.is_not_null() & ~values.str.contains(r"^\d{1,8}$").fill_null(False)


def _parse(values: pl.Series, given: str | None, order: Callable[[], str], zone: str = "UTC") -> pl.DataFrame:
    """Try each spelling on the values that are still unread, the quickest first. `given` is the user's pattern."""
    readers: list[Callable[[pl.Series], pl.DataFrame]] = [
        lambda text: _by_format(text, "%Y-%m-%d %H:%M:%S", r"^\d{4}-"),
        lambda text: _by_format(text, "%Y-%m-%dT%H:%M:%S%.f%#z", r"^\d{4}-.*[Z+-][\d:]*$"),
        lambda text: _by_format(text, "%Y-%m-%d %H:%M:%S%.f", r"^\d{4}-.*\.\d+$"),
        lambda text: _by_format(text, "%d/%b/%Y:%H:%M:%S %z", r"^\d\d/\w+/\d{4}:"),
        lambda text: _by_format(text, "%Y-%m-%d", r"^\d{4}-\d\d-\d\d$"),
        _numeric,
        lambda text: _spelled(text, order),
        lambda text: _spelled(_with_offsets(text, zone), order),
    ]
    if given:
        readers.insert(0, lambda text: _by_given_format(text, given))
    values = _narrow(values).str.strip_chars().replace("", None)
    read = _reading(pl.repeat(None, len(values), dtype=_TIME, eager=True))
    for reader in readers:
        left = (read["time"].is_null() & values.is_not_null()).arg_true()
        if len(left) == len(values):
            read = reader(values)
        elif len(left):
            read = pl.DataFrame([read[more.name].scatter(left, more) for more in reader(values.gather(left))])
    return read


def _narrow(text: pl.Series) -> pl.Series:
    """Full-width digits and marks as plain ones."""
    return text.str.normalize("NFKC") if text.str.len_bytes().sum() > text.str.len_chars().sum() else text


def _with_offsets(text: pl.Series, zone: str) -> pl.Series:
    """IST, BST and CST each name several zones, so they are read only as the folder's own zone uses them."""
    for month in (1, 7):
        moment = datetime(2025, month, 1, tzinfo=ZoneInfo(zone))
        text = text.str.replace(rf" {re.escape(moment.strftime('%Z'))}\b", moment.strftime(" %z"))
    return text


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
    """Read numbers. Their length tells a spreadsheet's day number, a date without marks and an epoch time apart."""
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
    seconds = pl.when(digits == 5).then(((number - _SPREADSHEET_1970) * 86_400).round().cast(pl.Int64, strict=False))
    read = frame.select(time=pl.coalesce(micros, seconds * 1_000_000).cast(_TIME), in_utc=micros.is_not_null())
    for count, pattern in [(8, "%Y%m%d"), (12, "%y%m%d%H%M%S"), (14, "%Y%m%d%H%M%S")]:
        if (frame["digits"] == count).any():
            packed = _by_format(frame["whole"], pattern, rf"^\d{{{count}}}$")["time"]
            read = read.with_columns(pl.col("time").fill_null(packed))
    # As an epoch time, 2026031418 would lie in 2034.
    for count, minutes in [(10, "00"), (12, "")]:
        if frame["text"].str.contains(shape := rf"^20\d{{{count - 2}}}$").any():
            hour = pl.lit(_by_format(frame["text"] + minutes, "%Y%m%d%H%M", r"^20\d{10}$")["time"])
            fits = hour.is_not_null() & frame["text"].str.contains(shape)
            # 201203141800 is in 2012 or in 2020.
            is_open = pl.col("time").is_not_null() & (count == 12)
            time = pl.when(fits).then(pl.when(~is_open).then(hour)).otherwise("time")
            read = read.select(time=time, in_utc=pl.col("in_utc") & ~fits)
    return read


def _spelled(text: pl.Series, order: Callable[[], str]) -> pl.DataFrame:
    """Read a date in any spelling, with an optional clock and zone."""
    parts = _clock_parts(text)
    dates = parts["date"].drop_nulls().unique()
    day = pl.col("date").replace_strict(dates, _read_dates(dates, order), default=None, return_dtype=pl.Date)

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
    read = parts.select(
        time=pl.when(valid).then(day.cast(_TIME) + pl.duration(microseconds=micros)), in_utc=offset.is_not_null()
    )
    places = text.str.extract(_PLACE).set(read["in_utc"], None)
    for place in places.drop_nulls().unique():
        instant = read["time"].clear(read.height)
        with suppress(pl.exceptions.ComputeError):
            local = read["time"].dt.replace_time_zone(place, ambiguous="earliest", non_existent="null")
            instant = local.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        is_there = places.eq_missing(place)
        read = read.select(time=pl.when(is_there).then(instant).otherwise("time"), in_utc=pl.col("in_utc") | is_there)
    return read


def _clock_parts(text: pl.Series) -> pl.DataFrame:
    """The groups of `_CLOCK`, and the rest of the text as `date`, in lower case."""
    tidy = (
        _narrow(text)
        .str.replace(_PLACE, "")
        .str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.replace_all(_NOISE, "")
        .str.strip_chars()
        .str.replace(r"^(\d{8})t(\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4")
    )
    parts = tidy.str.extract_groups(_CLOCK).struct.unnest()
    return parts.with_columns(date=pl.col("before") + pl.col("after").fill_null(""))


def _read_dates(dates: pl.Series, order: Callable[[], str]) -> pl.Series:
    """Read dates that have no clock. `order` is called only if a date needs it."""
    parts = _date_parts(dates)
    chosen = order() if parts["open"].any() else None
    year_first = _A.str.contains(r"^\d{4}$") | _OPEN & (chosen == "ymd")
    month_first = _A.str.contains("^[a-z]") | _OPEN & (chosen == "mdy")
    year = (
        pl.when(year_first).then(_A).otherwise(_C).str.replace(r"^([0-6]\d)$", "20$1").str.replace(r"^(\d\d)$", "19$1")
    )
    month = pl.when(month_first).then(_A).otherwise(_B).str.head(3).replace(_MONTHS, [str(n) for n in range(1, 13)])
    day = pl.when(year_first).then(_C).when(month_first).then(_B).otherwise(_A)
    return parts.select(pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)).to_series()


def _order_signs(dates: pl.Series, lines: pl.Series) -> dict[str, int]:
    """The first line whose date must be `dmy`, must be `mdy`, or is `open` to either, for each that occurs."""
    parts = _date_parts(dates).with_columns(line=lines).filter("open")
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


def _date_parts(dates: pl.Series) -> pl.DataFrame:
    """A date's three parts `a`, `b` and `c` as written, and whether their order is `open` to question."""
    tidy = dates.str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1").str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
    is_open = _A.str.contains(r"^\d\d?$") & _B.str.contains(r"^\d\d?$") & _C.str.contains(r"^(\d\d){1,2}$")
    return tidy.str.extract_groups(_DATE_PARTS).struct.unnest().with_columns(open=is_open)


# The calendar


def calendar_of(rows: Mapping[date, int], max_gap_days: int) -> Calendar | None:
    """The span from the first to the last believable run of days, given the rows of each day.

    A gap of more than `max_gap_days` ends a run, and so does tomorrow.

    >>> march = {date(2025, 3, 1): 40, date(2025, 3, 9): 2}
    >>> str(calendar_of(march | {date(2025, 10, 9): 1}, 30).last)
    '2025-03-09'
    >>> str(calendar_of(march | {date(2026, 4, 1): 35}, 30).last)
    '2026-04-01'
    """
    latest = _tomorrow()
    runs: list[list[date]] = []
    for day in sorted(rows):
        if not runs or (day - runs[-1][-1]).days > max_gap_days or runs[-1][-1] <= latest < day:
            runs.append([])
        runs[-1].append(day)
    if not runs:
        return None

    def size(run: list[date]) -> int:
        return sum(rows[day] for day in run)

    # 1970 is where a missing time lands, and may well be the busiest day.
    bulk = max(runs, key=lambda run: (run[-1].year != 1970, run[0] <= latest, size(run), len(run)))
    enough = min(max(FEW_ROWS, SHARE_OF_A_DAY * median(rows[day] for day in bulk)), size(bulk) / 2)
    believed = [
        run
        for run in runs
        if size(run) >= enough
        and max(run[0] - bulk[-1], bulk[0] - run[-1]) <= max(FARTHEST, timedelta(max_gap_days))
        and (run is bulk or (run[0] - latest).days <= max_gap_days)
    ]
    return Calendar(believed[0][0], believed[-1][-1])


def first_retained(rows: Mapping[date, int], retention_days: int | None) -> date:
    """The first day to keep. Expiry is final, so it counts from the last day of real traffic, never the future."""
    calendar = calendar_of(rows, RETENTION_GAP_DAYS)
    if calendar is None or retention_days is None:
        return date.min
    return min(calendar.last, _tomorrow()) - timedelta(retention_days - 1)


def _tomorrow() -> date:
    """The latest date that is today somewhere."""
    return datetime.now(UTC).date() + timedelta(1)
