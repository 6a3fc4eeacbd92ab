"""The warehouse keeps what it has read, whatever becomes of the files."""

import errno
import gzip
import random
import shutil
from pathlib import Path

import pytest

from attention_assets.engine.runner import Pipeline
from attention_assets.errors import UserError
from attention_assets.stages.ingest.store import forget
from attention_assets_tests.folders import AOL_HEADER, build, log_text, make_folder, prune, rows
from attention_assets_tests.ingest.reading import day, notes, tables, update

ROWS = ["raw_log", "cleaned_log", "rejected_rows"]


def hours(first, last):
    """A search for every hour from one to another, counted from the start of March."""
    return [day(1 + hour // 24, f"u{hour}", hour=hour % 24) for hour in range(first, last)]


def stored(folder):
    return sorted(rows(folder, "SELECT user_id, query, searched_at::VARCHAR FROM raw_log"))


def profile_rows(folder):
    build(folder, "supplied_profiles")
    return rows(folder, "SELECT file, user_id, attention, weight FROM supplied_profiles ORDER BY user_id, attention")


@pytest.mark.parametrize("loss", [Path.unlink, lambda path: shutil.rmtree(path.parent)], ids=["file", "folder"])
def test_rows_stay_when_their_file_goes_and_leave_by_prune(tmp_path, loss):
    files = {"logs/a.tsv": [day(1), day(2), ("1", "kite", "soon")]}
    folder = make_folder(tmp_path, files)
    update(folder)
    first = tables(folder)
    loss(folder.logs / "a.tsv")
    assert update(folder) == []
    assert tables(folder, ROWS) == {name: first[name] for name in ROWS}
    assert "Held without a source: 2 rows of 2026-03-01 to 2026-03-02, read from logs/a.tsv." in notes(folder)
    make_folder(tmp_path, files)
    assert update(folder) == []
    assert tables(folder) == first
    assert "Held" not in notes(folder)
    loss(folder.logs / "a.tsv")
    prune(folder)
    update(folder)
    assert not any(tables(folder).values())


@pytest.mark.parametrize("emptied", ["", AOL_HEADER])
def test_rows_stay_when_their_file_is_emptied(tmp_path, emptied):
    folder = make_folder(tmp_path, {"logs/a.tsv": [day(1)]})
    update(folder)
    make_folder(tmp_path, {"logs/a.tsv": emptied})
    assert update(folder) == []
    assert rows(folder, "SELECT file FROM cleaned_log") == [("logs/a.tsv (earlier copy 1)",)]


def test_a_rename_cleans_nothing_again_and_every_table_and_note_follows_it(tmp_path):
    log = [day(1), day(1), day(2, query="(not set)"), ("1", "kite", "soon")]
    folder = make_folder(tmp_path / "data", {"logs/a.tsv": log, "logs/b.tsv": [day(3)]})
    update(folder)
    (folder.logs / "b.tsv").unlink()
    (folder.logs / "a.tsv").rename(folder.logs / "b.tsv")
    files = {"logs/a.tsv.gz": gzip.compress(log_text([day(3)]).encode())}
    make_folder(folder.root, files)
    assert update(folder) == []
    clean = make_folder(tmp_path / "clean", files | {"logs/b.tsv": log})
    update(clean)
    assert tables(folder, [*tables(clean), "build_notes"]) == tables(clean, [*tables(clean), "build_notes"])


def test_rotation_in_the_middle_of_a_day_keeps_every_row_once(tmp_path):
    """The live file grows after it was last read, then it is renamed, and the oldest file goes."""
    folder, log = make_folder(tmp_path, {}), hours(0, 24 * 5)
    for start in range(0, len(log), 20):
        make_folder(tmp_path, {"logs/a.tsv": log[start : start + 15]})
        update(folder)
        make_folder(tmp_path, {"logs/a.tsv": log[start : start + 20]})
        for older, newer in (("a.tsv.2", "a.tsv.1"), ("a.tsv.1", "a.tsv")):
            if (folder.logs / newer).exists():
                (folder.logs / newer).replace(folder.logs / older)
    update(folder)
    assert stored(folder) == sorted(log)


@pytest.mark.parametrize(
    "exports",
    [
        [hours(24 * n, 24 * n + 24) for n in range(3)],
        [hours(24 * n + 3, 24 * n + 27) for n in range(3)],
        [hours(6 * n, 6 * n + 6) for n in range(3)],
        [hours(24 * n + 20, 24 * n + 92) for n in range(3)],
        [hours(0, 24), [day(1, "late", hour=5), *hours(24, 48)], [day(1, "later", hour=2), *hours(48, 72)]],
    ],
    ids=["whole days", "from 3 to 3", "every six hours", "the last three days", "with late rows"],
)
def test_one_export_that_is_overwritten_keeps_every_row_once(tmp_path, exports):
    for export in exports:
        folder = make_folder(tmp_path, {"logs/export.csv": export})
        update(folder)
    assert stored(folder) == sorted({row for export in exports for row in export})
    prune(folder, "logs/export.csv")
    update(folder)
    assert stored(folder) == sorted(exports[-1])


def test_an_edit_within_a_day_replaces_it(tmp_path):
    others = [day(2, f"other {hour}", hour=hour) for hour in range(1, 24, 2)]
    versions = [
        hours(0, 48),
        hours(0, 24) + hours(30, 40),
        hours(0, 24) + others,
        hours(0, 24) + hours(26, 32) + hours(48, 50),
    ]
    for version in versions:
        folder = make_folder(tmp_path, {"logs/a.tsv": version})
        update(folder)
        assert stored(folder) == sorted(version)
    (folder.logs / "a.tsv").unlink()
    update(folder)
    make_folder(tmp_path, {"logs/a.tsv": hours(5, 9)})
    update(folder)
    assert stored(folder) == sorted(hours(5, 9) + hours(26, 32) + hours(48, 50))


def test_removing_one_of_two_copies_holds_nothing(tmp_path):
    log = hours(0, 30)
    folder = make_folder(tmp_path, {"logs/a": log, "logs/b": log, "logs/c": random.Random(0).sample(log, 20)})
    update(folder)
    for name in "ac":
        (folder.logs / name).unlink()
    update(folder)
    assert rows(folder, "SELECT file, rows, held FROM source_files") == [("logs/b", 30, False)]


def test_a_corrected_setting_reads_a_file_anew_and_holds_no_misread_day(tmp_path):
    log = "user,query,time\n1,kite,01/02/2026\n2,kite,01/02/2026\n"
    for order, date in (("dmy", "2026-02-01"), ("mdy", "2026-01-02")):
        folder = make_folder(tmp_path, {"logs/a.csv": log, "attention.toml": f'input.date_order = "{order}"'})
        update(folder)
        assert rows(folder, "SELECT DISTINCT log_date::VARCHAR FROM raw_log") == [(date,)]


def test_a_setting_under_which_no_row_is_readable_empties_nothing(tmp_path):
    folder = make_folder(tmp_path, {"logs/a.csv": "user,query,time,page\n1,kite,2026-03-01,home\n"})
    update(folder)
    first = tables(folder)
    folder.settings.write_text('input.columns.time = "page"')
    assert update(folder) == []
    assert stored(folder) == [("1", "kite", "2026-03-01 00:00:00")]
    assert "1 row set aside (unreadable time)" in notes(folder)
    folder.settings.unlink()
    assert update(folder) == []
    assert tables(folder) == first


def test_held_rows_follow_a_change_of_time_zone_as_their_file_would(tmp_path):
    times = ["2026-03-01T23:30:00Z", "2026-03-01 23:30:00", "1772407800", "1 Mar 2026 23:30 -0500"]
    files = {"logs/a.tsv": [(user, "kite", time) for user, time in enumerate(times)]}
    held, present = (make_folder(tmp_path / name, files) for name in ("held", "present"))
    update(held)
    shutil.rmtree(held.logs)
    for zone in ("Asia/Tokyo", "America/Denver"):
        for folder in (held, present):
            folder.settings.write_text(f'timezone = "{zone}"')
            update(folder)
        assert tables(held, ROWS) == tables(present, ROWS)


def test_no_setting_and_no_fresh_build_loses_a_held_row(tmp_path):
    files = {"logs/a.tsv": [day(1, "ann"), ("1", "kite", "soon")], "logs/b.tsv": hours(24 * 9, 24 * 10)}
    folder = make_folder(tmp_path, files | {"profiles/p.csv": "user,attention\nann,Opera\n"})
    update(folder)
    first = tables(folder, ROWS), profile_rows(folder)
    for path in (folder.logs / "a.tsv", folder.profiles / "p.csv"):
        path.unlink()
    make_folder(tmp_path, {"attention.toml": "input.max_gap_days = 1", "overrides.toml": 'blocked_users = ["ann"]'})
    update(folder)
    assert profile_rows(folder) == []
    make_folder(tmp_path, {"attention.toml": "", "overrides.toml": ""})
    Pipeline(folder).warehouse.reset()
    assert 1 in update(folder)
    assert (tables(folder, ROWS), profile_rows(folder)) == first


def test_retention_and_the_forgotten_list_reach_held_rows(tmp_path):
    folder = make_folder(tmp_path, {"logs/a.tsv": hours(0, 72), "profiles/p.csv": "user,attention\nu50,A\nu51,A\n"})
    update(folder)
    profile_rows(folder)
    shutil.rmtree(folder.logs)
    shutil.rmtree(folder.profiles)
    folder.settings.write_text("retention_days = 2")
    forget(folder, "u50")
    assert update(folder) == [3]
    assert stored(folder) == sorted(hours(24, 50) + hours(51, 72))
    assert profile_rows(folder) == [("profiles/p.csv", "u51", "A", None)]


def test_profile_rows_stay_too_and_never_count_twice(tmp_path):
    header = "user,attention,weight\n"
    folder = make_folder(tmp_path, {"profiles/a.csv": header + "1,Opera,2\n2,Jazz,2\n3,Folk,2\n"})
    profile_rows(folder)
    make_folder(tmp_path, {"profiles/a.csv": header + "1,Opera,3\n2,Jazz,3\n"})
    assert profile_rows(folder) == [("profiles/a.csv", "1", "Opera", 3), ("profiles/a.csv", "2", "Jazz", 3)]
    (folder.profiles / "a.csv").unlink()
    make_folder(tmp_path, {"profiles/b.csv": header + "1,Opera,4\n"})
    assert profile_rows(folder) == [("profiles/b.csv", "1", "Opera", 4), ("profiles/a.csv", "2", "Jazz", 3)]
    assert "Held without a source: 1 row, read from profiles/a.csv." in notes(folder)
    prune(folder)
    assert profile_rows(folder) == [("profiles/b.csv", "1", "Opera", 4)]


def test_days_that_a_profile_file_no_longer_mentions_stay(tmp_path):
    for number in (1, 2):
        folder = make_folder(tmp_path, {"profiles/a.csv": f"user,attention,date\n{number},Opera,2026-03-0{number}\n"})
        found = profile_rows(folder)
    assert [row[:2] for row in found] == [("profiles/a.csv (earlier copy 1)", "1"), ("profiles/a.csv", "2")]


def test_links_are_followed_and_a_loop_of_them_ends(tmp_path):
    folder = make_folder(tmp_path / "data", {"logs/a.tsv": [day(1)]})
    elsewhere = make_folder(tmp_path / "elsewhere", {"b.tsv": [day(2)]}).root
    (folder.logs / "mounted").symlink_to(elsewhere)
    (elsewhere / "back").symlink_to(folder.logs)
    assert update(folder) == [1, 2]
    assert rows(folder, "SELECT file FROM raw_log ORDER BY 1") == [("logs/a.tsv",), ("logs/mounted/b.tsv",)]
    elsewhere.rename(tmp_path / "unmounted")
    with pytest.raises(UserError, match=r"logs/mounted cannot be read \(it links to a place that is not there\)"):
        update(folder)


@pytest.mark.parametrize("name", ["logs", "logs/old", "logs/old/b.tsv"])
def test_what_cannot_be_read_is_named_and_loses_nothing(tmp_path, monkeypatch, name):
    folder = make_folder(tmp_path, {"logs/a.tsv": [day(1)], "logs/old/b.tsv": [day(2)]})
    update(folder)
    good = tables(folder)
    (tmp_path / name).chmod(0)
    # Permissions don't bind the root user, who may be running this.
    for method in ("iterdir", "open"):
        monkeypatch.setattr(Path, method, _refusing(getattr(Path, method), tmp_path / name))
    with pytest.raises(UserError, match=rf"^{name} cannot be read \(permission denied\)"):
        update(folder)
    (tmp_path / name).chmod(0o700)
    assert tables(folder) == good


def _refusing(method, refused):
    def call(path, *arguments, **options):
        if path == refused:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return method(path, *arguments, **options)

    return call
