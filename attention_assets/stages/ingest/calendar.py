"""Which days count, given how many rows each has."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from statistics import median

from attention_assets.folder import Calendar

FEW_ROWS, SHARE_OF_A_DAY = 5, 0.05
"""With fewer rows than either, days that lie apart are taken for a wrong clock and not for traffic."""
FARTHEST = timedelta(3650)
"""However many rows they have. Clocks that were never set start in 1970 or 2000."""
RETENTION_GAP_DAYS = 3


def calendar_of(rows: Mapping[date, int], max_gap_days: int) -> Calendar | None:
    """From the first to the last run of days that is believable. A longer gap ends a run, and so does tomorrow.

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
    """Expiry cannot be undone, so it counts from the last day of real traffic, and never from the future."""
    calendar = calendar_of(rows, RETENTION_GAP_DAYS)
    if calendar is None or retention_days is None:
        return date.min
    return min(calendar.last, _tomorrow()) - timedelta(retention_days - 1)


def _tomorrow() -> date:
    """The latest date that is today somewhere."""
    return datetime.now(UTC).date() + timedelta(1)
