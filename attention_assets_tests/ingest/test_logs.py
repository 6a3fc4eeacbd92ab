import gzip
import shutil
from datetime import date

import polars as pl
import pytest

from attention_assets.errors import UserError
from attention_assets.forgotten import forget, load_forgotten
from attention_assets.ingest import staging
from attention_assets.pipeline.runner import Pipeline
from attention_assets.pipeline.steps import STEP_OF
from attention_assets_tests.folders import AOL_HEADER, build, log_text, make_folder, rows

TABLES = ["source_files", "source_days", "raw_log", "cleaned_log", "rejected_rows"]


def day(number, user="1", query="kite"):
    return (user, query, f"2026-03-{number:02} 12:00:00")


def update(folder):
    """Returns the days of the month that were cleaned."""
    build(folder, "raw_log")
    days = Pipeline(folder).build(STEP_OF["cleaned_log"]).days
    fates = "(SELECT file, log_date FROM cleaned_log UNION ALL SELECT file, log_date FROM rejected_rows)"
    assert rows(folder, f"SELECT file, count(*) FROM {fates} GROUP BY 1 ORDER BY 1") == rows(
        folder, "SELECT file, rows FROM source_files WHERE rows > 0 ORDER BY 1"
    )
    assert rows(
        folder, f"SELECT file, log_date, count(*) FROM {fates} WHERE log_date IS NOT NULL GROUP BY ALL ORDER BY ALL"
    ) == rows(folder, "SELECT file, log_date, rows FROM source_days ORDER BY ALL")
    return [cleaned.day for cleaned in days]


def tables(folder):
    return {name: rows(folder, f"FROM {name} ORDER BY ALL") for name in TABLES}


def staged(folder, column):
    return sorted(pl.read_parquet(folder.staged / "*.parquet")[column].drop_nulls())


def test_case_03_empty_files_and_days(tmp_path):
    folder = make_folder(tmp_path, {"logs/header.tsv": AOL_HEADER, "logs/nothing.tsv": ""})
    assert update(folder) == []
    assert folder.calendar() is None
    assert [note for _, note in rows(folder, "FROM build_notes")] == [
        "logs/header.tsv (like 1 more) holds no rows.",
        "The log files hold no search with a user and a time, so there is no calendar.",
    ]
    make_folder(tmp_path, {"logs/a.tsv": [day(1), day(3)]})
    assert update(folder) == [1, 2, 3]
    assert rows(folder, "SELECT day(log_date), site, typeof(site) FROM cleaned_log") == [
        (n, None, "VARCHAR") for n in (1, 3)
    ]


def test_case_04_a_day_again_and_then_without_its_file(tmp_path):
    folder = make_folder(tmp_path, {"logs/a.tsv": [day(1), ("1", "kite", "soon")]})
    update(folder)
    first = tables(folder)
    make_folder(tmp_path, {"attention.toml": "cleaning.session_minutes = 31"})
    assert update(folder) == [1]
    assert tables(folder) == first
    (folder.logs / "a.tsv").unlink()
    update(folder)
    assert not any(tables(folder).values())
    assert not list(folder.staged.iterdir())


def test_case_05_a_late_row_refreshes_its_day_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("attention_assets.step.MOST_ROWS", 2)
    folder = make_folder(tmp_path / "late", {f"logs/{n}.tsv": [day(n)] for n in range(1, 6)})
    update(folder)
    make_folder(folder.root, {"logs/5.tsv": [day(5), day(2, "0")]})
    assert update(folder) == [2]
    monkeypatch.undo()
    shutil.copytree(folder.logs, tmp_path / "whole [1]" / "logs")
    whole = make_folder(tmp_path / "whole [1]", {})
    update(whole)
    assert tables(folder) == tables(whole)


def test_a_day_is_stale_when_its_lines_move_and_not_when_its_file_is_packed(tmp_path):
    folder = make_folder(tmp_path, {"logs/a": [day(1), day(2)]})
    update(folder)
    make_folder(tmp_path, {"logs/a": gzip.compress(log_text([day(1), day(2)]).encode())})
    assert update(folder) == []
    make_folder(tmp_path, {"logs/a": log_text([day(1), day(2)]).replace("00\n", "00\n\n")})
    assert update(folder) == [2]


def test_case_06_rows_of_three_fields_and_then_five(tmp_path):
    log = [day(1, n) for n in range(100)] + [(*day(1, n), "a.com") for n in range(100, 110)]
    narrow_header = "user,query,time\nu,kite,2026-03-01,1,a.com\n"
    folder = make_folder(tmp_path, {"logs/a.tsv": log, "logs/b.csv": narrow_header})
    update(folder)
    assert rows(folder, "SELECT count(*), count(site) FROM cleaned_log") == [(111, 10)]


def test_case_18_a_stray_date_is_reported_and_stays_off_the_calendar(tmp_path):
    strays = [("1", "kite", "1970-01-01 00:00:00"), ("1", "kite", "2099-01-01 00:00:00")]
    folder = make_folder(tmp_path, {"logs/a.tsv": [day(1), *strays, day(2)]})
    assert update(folder) == [1, 2]
    assert rows(folder, "SELECT log_date, line FROM rejected_rows ORDER BY 2") == [(None, 3), (None, 4)]
    assert (
        "2 rows set aside (date far from the rest), first logs/a.tsv, line 3" in rows(folder, "FROM build_notes")[0][1]
    )


def test_case_20_an_export_saved_twice_counts_once(tmp_path):
    log = [day(1), (*day(1, "2"), "a.com")]
    folder = make_folder(tmp_path, {"logs/a.tsv": log, "logs/b.tsv": log, "logs/c.tsv": log[::-1]})
    update(folder)
    assert rows(folder, "SELECT file, count(*) FROM cleaned_log GROUP BY 1") == [("logs/a.tsv", 2)]


def test_case_22_a_cut_off_or_changing_file_leaves_the_last_results(tmp_path, monkeypatch):
    folder = make_folder(tmp_path, {"logs/a.tsv": [day(1)]})
    update(folder)
    good = tables(folder)
    make_folder(tmp_path, {"logs/b.gz": gzip.compress(log_text([day(2)]).encode())[:-9]})
    with pytest.raises(UserError, match=r"logs/b\.gz is cut off"):
        update(folder)
    assert tables(folder) == good

    def parse_while_it_is_written(task, parse=staging.parse_log):
        make_folder(tmp_path, {"logs/b.gz": [day(2), day(3)]})
        return parse(task)

    make_folder(tmp_path, {"logs/b.gz": [day(2)]})
    monkeypatch.setattr(staging, "parse_log", parse_while_it_is_written)
    with pytest.raises(UserError, match=r"logs/b\.gz changed while"):
        update(folder)
    assert tables(folder) == good
    monkeypatch.undo()
    make_folder(tmp_path, {"logs/b.gz": [day(2)]})
    assert update(folder) == [2]


def test_a_file_is_parsed_once_and_again_only_if_its_staged_copy_is_lost(tmp_path, monkeypatch):
    seen, parse = [], staging.parse_log
    monkeypatch.setattr(staging, "parse_log", lambda task: seen.append(task.source.path.name) or parse(task))
    folder = make_folder(tmp_path, {"logs/a": [day(1)]})
    update(folder)
    make_folder(tmp_path, {"logs/b": [day(2)]})
    build(folder, "source_files")
    assert seen == ["a", "b"]
    shutil.rmtree(folder.staged)
    assert update(folder) == [2]
    assert seen == ["a", "b", "b"]


def test_retention_drops_old_days_everywhere_and_they_can_return(tmp_path):
    folder = make_folder(tmp_path, {"logs/a": [day(n) for n in range(1, 5)], "attention.toml": "retention_days = 3"})
    assert update(folder) == [2, 3, 4]
    first = tables(folder)
    make_folder(tmp_path, {"logs/b": [day(6)]})
    assert update(folder) == [5, 6]
    assert staged(folder, "log_date") == [date(2026, 3, 4), date(2026, 3, 6)]
    assert rows(folder, "SELECT sum(rows), sum(expired_rows) FROM source_files") == [(2, 3)]
    (folder.logs / "b").unlink()
    update(folder)
    assert tables(folder) == first


def test_a_forgotten_user_leaves_only_line_numbers(tmp_path):
    files = {"logs/a": [day(1, "zoë"), day(1, "bo"), day(2, "bo")], "profiles/p": "user,attention\nzoë,a\nbo,b\n"}
    folder = make_folder(tmp_path, files)
    update(folder)
    assert forget(folder, "zoë")
    assert not forget(folder, " zoë ")
    assert "zoë" not in folder.forgotten.read_text()
    assert update(folder) == [1]
    build(folder, "supplied_profiles")
    assert staged(folder, "user_id") == ["bo", "bo"]
    assert rows(folder, "SELECT user_id FROM raw_log UNION SELECT user_id FROM supplied_profiles") == [("bo",)]
    assert rows(folder, "FROM rejected_rows") == [(None, "logs/a", 2, "forgotten user")]


def test_an_id_typed_into_the_forgotten_list_is_refused_unquoted(tmp_path):
    with pytest.raises(UserError, match="line 1") as error:
        load_forgotten(make_folder(tmp_path, {"forgotten-users.txt": "zoë\n"}))
    assert "zoë" not in str(error.value)
