"""Which days count, given how many rows each has."""

from collections.abc import Mapping
from datetime import date, timedelta

from attention_assets.folder import Calendar


def bulk_of(rows: Mapping[date, int], max_gap_days: int) -> Calendar | None:
    """The run of days, with no longer gap inside it, that has the most rows.

    >>> bulk_of({date(1970, 1, 1): 1, date(2026, 3, 1): 40, date(2026, 3, 9): 2}, 366).first
    datetime.date(2026, 3, 1)
    """
    runs: list[list[date]] = []
    for day in sorted(rows):
        if not runs or (day - runs[-1][-1]).days > max_gap_days:
            runs.append([])
        runs[-1].append(day)
    # 1970 is where a missing time lands, and may well be the busiest day.
    best = max(runs, key=lambda run: (run[-1].year != 1970, sum(rows[day] for day in run), len(run)), default=None)
    return Calendar(best[0], best[-1]) if best else None


def first_retained(calendar: Calendar | None, retention_days: int | None) -> date:
    return calendar.last - timedelta(retention_days - 1) if calendar and retention_days else date.min
