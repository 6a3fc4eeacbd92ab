"""What became of the stored rows, given the files of now: they are still there, were edited, or lost their source."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from itertools import count

from attention_assets.engine.step import Build
from attention_assets.stages.ingest.staging import Stage
from attention_assets.stages.ingest.store import FileDay, Key, among

SLACK = 0.1
"""The share of a day's rows that may be out of order, or corrected, between two exports."""
LATE_ROWS = 0.2
"""A file with at most this share of a day's rows may just hold late ones."""


@dataclass
class Changes:
    names: dict[Key, str] = field(default_factory=dict)
    """The name from now on of each stored day that stays."""
    replaced: list[FileDay] = field(default_factory=list)
    held: list[FileDay] = field(default_factory=list)
    """Under their new names."""


def find_changes(build: Build, stage: Stage, stored: list[FileDay], found: list[FileDay]) -> Changes:
    changes, twins = Changes(), defaultdict(list)
    for day in stored:
        twins[day.log_date, day.digest].append(day)
    new: dict[Key, FileDay] = {}
    for day in found:
        if twins[day.log_date, day.digest]:
            changes.names[twins[day.log_date, day.digest].pop(0).key] = day.file
        elif day.file in stage.parsed:
            new[day.key] = day

    edits = _Edits(build, stage, stored, found)
    mentioned, copies = {day.key for day in found}, dict[str, str]()
    # The same bytes, read by other rules. If those rules find no row at all, they are a mistake.
    readable = {stage.now[day.file].content for day in found}
    reread = {name for name, file in stage.before.items() if file.content in readable}
    taken = {*stage.now, *(day.file for day in stored)}
    for day in (day for day in stored if day.key not in changes.names):
        successor = new.get((day.origin or "", day.log_date))
        if day.file in reread or (successor and edits.is_edit(day, successor)):
            changes.replaced.append(day)
            continue
        if day.file not in copies:
            copies[day.file] = earlier_copy(day.file, taken) if day.file in stage.now else day.file
        changes.names[day.key] = copies[day.file]
        # Rows that stood beside a version of their day are no part of its next version either.
        origin = None if (day.origin, day.log_date) in mentioned else day.origin
        changes.held.append(replace(day, file=copies[day.file], state="held", origin=origin))
    return changes


def earlier_copy(file: str, taken: Collection[str]) -> str:
    """The name for rows whose file now holds others, so that a file and a line always mean one row."""
    return next(name for number in count(1) if (name := f"{file} (earlier copy {number})") not in taken)


class _Edits:
    """A file's new rows for a day replace its old ones, unless the file has plainly moved on to the next export."""

    def __init__(self, build: Build, stage: Stage, stored: list[FileDay], found: list[FileDay]) -> None:
        self._build, self._stage = build, stage
        self._ended: dict[str | None, datetime] = {day.origin: day.last for day in sorted(stored, key=lambda d: d.last)}
        self._days: dict[str, list[FileDay]] = defaultdict(list)
        self._rows: Counter[date] = Counter()
        for day in found:
            self._days[day.file].append(day)
        for day in stored:
            self._rows[day.log_date] += day.rows

    def is_edit(self, old: FileDay, new: FileDay) -> bool:
        first, last = self._days[new.file][0], self._days[new.file][-1]
        goes_on = last is not new
        is_small = goes_on and new.rows <= LATE_ROWS * self._rows[new.log_date]
        if last.last <= self._ended[old.origin] or not (new.first > old.first or is_small):
            return True
        [(later, shared)] = self._build.db.execute(
            f"""SELECT count(*) FILTER (searched_at > $first), count(*) FILTER ((user_id, searched_at) IN (
                SELECT (user_id, searched_at) FROM {self._stage.view([new.file])} WHERE log_date = $day))
            FROM raw_log WHERE {among(self._build.db, [old.key])}""",
            {"first": new.first, "day": new.log_date},
        ).fetchall()
        takes_over = new.first > old.first and later <= SLACK * old.rows
        window_slid = new.first > old.first and goes_on and first is new and shared >= (1 - SLACK) * later
        only_late_rows = is_small and not shared
        return not (takes_over or window_slid or only_late_rows)
