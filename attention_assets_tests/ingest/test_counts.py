"""Later events, figures, searches without a user and reports, from `raw_log` to `cleaned_log`."""

import json
import random
from datetime import datetime, timedelta

import polars as pl
import pytest

from attention_assets.engine.registry import STEP_OF
from attention_assets.engine.runner import Pipeline
from attention_assets.errors import UserError
from attention_assets.stages.ingest import cleaning, stand_ins
from attention_assets.stages.ingest.log_rows import SCHEMA
from attention_assets.stages.ingest.steps import rows_add_up
from attention_assets_tests.folders import build, make_folder, prune, rows
from attention_assets_tests.ingest.reading import notes

NOON = datetime(2026, 3, 1, 12)
SEARCHES = """SELECT query, list(site ORDER BY site) FILTER (site NOTNULL), bool_and(clicked), sum(revenue)
    FROM cleaned_log GROUP BY search_id, query ORDER BY ALL"""
TOTALS = """SELECT query, sum(searches), sum(searches) FILTER (clicked), sum(revenue)
    FROM cleaned_log GROUP BY 1 ORDER BY 1"""


def search(user, query, minute=0, **more):
    return {"user_id": user, "query": query, "searched_at": NOON + timedelta(minutes=minute), **more}


def event(user, minute, query=None, **more):
    return search(user, query, minute, follows=True, **more)


def cleaned(root, *logs, settings=""):
    """Each log is a file's lines, whatever its format. A list of clicks gives a row for each."""
    files = {f"logs/{number}": [("1", "x", NOON)] * len(log) for number, log in enumerate(logs)}
    folder = make_folder(root, {**files, "attention.toml": settings})
    given = [
        {**row, "file": file, "line": line, "log_date": NOON.date(), "click": click}
        for file, log in zip(files, logs, strict=True)
        for line, row in enumerate(log, 1)
        for click in (row["click"] if isinstance(row.get("click"), list) else [row.get("click")])
    ]
    random.Random(root.name).shuffle(given)
    pipeline = Pipeline(folder)
    with pipeline.connect() as db:
        pipeline.update(db, STEP_OF["source_files"])
        db.register("given", pl.DataFrame(given, {**SCHEMA, "file": pl.String}).drop("reason").to_arrow())
        db.execute("DELETE FROM raw_log; INSERT INTO raw_log BY NAME FROM given")
        pipeline.update(db, STEP_OF["cleaned_log"])
        db.execute("CREATE OR REPLACE TEMP TABLE stale_days (log_date DATE)")
        assert rows_add_up(db) == []
        db.execute("BEGIN; INSERT INTO rejected_rows SELECT log_date, file, line, 'twice' FROM cleaned_log LIMIT 1")
        assert rows_add_up(db) != []
        db.execute("ROLLBACK")
    return folder


def reasons(folder):
    return dict(rows(folder, "SELECT line, reason FROM rejected_rows"))


def test_an_event_joins_by_id_then_by_the_query_it_names_then_the_last_search(tmp_path):
    log = [
        search("a", "kite", 0, query_id="q1"),
        search("a", "oar", 1),
        search("a", "tent", 2),
        search("b", "canoe", 3),
        event("a", 4, click="by id", query_id="q1"),
        event("a", 5, "Oar", click="by name"),
        event("a", 6, click="by time"),
        event(None, 90, revenue=5.0, query_id="q1"),
        event("a", 7, click="unknown id", query_id="q2"),
        event("a", 33, click="too late"),
        event("b", 2, revenue=9.0),
        event(None, 4, click="nobody's"),
    ]
    folder = cleaned(tmp_path, log)
    assert rows(folder, SEARCHES) == [
        ("canoe", None, False, None),
        ("kite", ["by id"], True, 5),
        ("oar", ["by name"], True, None),
        ("tent", ["by time"], True, None),
    ]
    assert reasons(folder) == {
        **dict.fromkeys([1, 2, 3], "counted with its click"),
        8: "counted with its search",
        **dict.fromkeys([9, 10, 12], "click without its search"),
        11: "purchase without its search",
    }


def test_a_click_after_a_private_query_is_not_credited_to_the_search_before(tmp_path):
    folder = cleaned(tmp_path, [search("a", "kite"), search("a", "ann@example.org", 1), event("a", 2, click="x")])
    assert rows(folder, SEARCHES) == [("kite", None, False, None)]


def test_revenue_counts_once_for_all_sites_and_every_copy_of_the_export(tmp_path):
    log = [
        search("a", "kite", click=["x", "y", "x"], revenue=10.0),
        *(search("a", "oar", 1, click=site, revenue=7.0) for site in "xy"),
        search("a", "tent", 2),
        *(event("a", 3, click=item, revenue=0.1) for item in "xyz"),
        event("a", 4, click=["v", "w"], revenue=20.0),
        event("a", 5, revenue=float("inf")),
    ]
    expected = [("kite", ["x", "y"], True, 10), ("oar", ["x", "y"], True, 7), ("tent", [*"vwxyz"], True, 20.3)]
    assert rows(cleaned(tmp_path / "twice", log, log[::-1]), SEARCHES) == expected
    first_only = cleaned(tmp_path / "first", log, settings="[cleaning]\nkeep_further_clicks = false")
    assert [found[3] for found in rows(first_only, SEARCHES)] == [10, 7, 20.3]
    assert 1 not in reasons(first_only)


def test_a_flag_is_a_click_for_every_rule_and_names_no_site(tmp_path):
    log = [
        search("a", "oar", 0, clicks=1),
        search("a", "oars", 0.02, clicks=0),
        search("a", "ten", 5, clicks=0),
        search("a", "tent", 5.02),
        event("a", 6),
        search("a", "kite", 7, clicks=0, click="only shown"),
    ]
    folder = cleaned(tmp_path, log, settings="[cleaning]\nkeep_unclicked = false")
    assert rows(folder, SEARCHES) == [("oar", None, True, None), ("tent", None, True, None)]
    assert reasons(folder) == {2: "no click", 3: "keystroke", 5: "counted with its search", 6: "no click"}


def test_results_and_segments_are_those_of_the_search_and_not_of_its_events(tmp_path):
    log = [
        search("a", "kite", results=0, segments='{"device":"phone"}'),
        event("a", 1, click="x", results=3, segments='{"device":"desk"}'),
        search("a", "oar", 2, results=-1),
    ]
    found = rows(cleaned(tmp_path, log), "SELECT query, results, segments ->> 'device' FROM cleaned_log ORDER BY 1")
    assert found == [("kite", 0, "phone"), ("oar", None, None)]


ANONYMOUS = [
    *(search(None, f"word {number}", number / 100) for number in range(12)),
    search(None, "kite", 1, click=["x", "y"]),
    search(None, "kite", 1, click="z"),
    search(None, "kite", 1),
    search(None, "oar", 2, query_id="q"),
    event(None, 3, click="x", query_id="q", revenue=2.5),
    search(None, "tent", 4),
    event(None, 5, "Tent", click="y"),
    event(None, 5, "never searched", click="y"),
    search(None, "canoe", 6, query_id="r"),
    event("a", 7, click="x", query_id="r"),
    search("a", "paddle", 8),
]


def test_searches_without_a_user_are_never_one_person_and_count_once_however_they_are_batched(tmp_path, monkeypatch):
    settings = "[cleaning]\nrobot_queries = 5"
    once = cleaned(tmp_path / "once", ANONYMOUS, settings=settings)
    counts = "SELECT count(DISTINCT search_id), count(DISTINCT session_id), count(DISTINCT user_id) FROM cleaned_log"
    assert rows(once, counts) == [(19, 18, 18)]
    assert [found for found in rows(once, SEARCHES) if found[2]] == [
        ("canoe", ["x"], True, None),
        ("kite", ["x", "y"], True, None),
        ("kite", ["z"], True, None),
        ("oar", ["x"], True, 2.5),
        ("tent", ["y"], True, None),
    ]
    monkeypatch.setattr(cleaning.Build, "rows_that_fit", lambda *_: 9)
    twice = cleaned(tmp_path / "twice", ANONYMOUS[::-1], ANONYMOUS, settings=settings)
    everything = "SELECT * EXCLUDE (file, line) FROM cleaned_log ORDER BY ALL"
    assert rows(twice, everything) == rows(once, everything)


REPORT = [
    search(None, "kite", searches=123_457, clicks=1001, revenue=99.5),
    search(None, "oar", searches=2, clicks=5),
    search(None, "Oar", searches=2, clicks=0),
    search(None, "Oar", searches=2, clicks=0),
    search(None, "tent", searches=7, segments='{"device":"phone"}'),
    search(None, "tent", searches=4, segments='{"device":"desk"}'),
    search(None, "none", searches=0),
]


def test_a_report_keeps_its_exact_counts_in_few_rows_and_its_later_export_replaces_them(tmp_path):
    later = [{**REPORT[0], "searches": 200_003}, *REPORT[1:]]
    folder = cleaned(tmp_path, REPORT, later)
    assert rows(folder, TOTALS) == [("kite", 200_003, 1001, 99.5), ("oar", 6, 2, None), ("tent", 11, None, None)]
    assert rows(
        folder,
        """SELECT count(*), count(DISTINCT user_id), count(DISTINCT search_id), count(DISTINCT session_id),
            count(clicked) FROM cleaned_log GROUP BY query ORDER BY query""",
    ) == [(1317,) * 5, (6,) * 5, (11, 11, 11, 11, 0)]
    assert "1 row set aside (counted higher in another report), first logs/0, line 1" in notes(folder)


def test_a_report_without_its_unclicked_searches(tmp_path):
    folder = cleaned(tmp_path, REPORT, settings="[cleaning]\nkeep_unclicked = false")
    assert rows(folder, TOTALS) == [("kite", 1001, 1001, 99.5), ("oar", 2, 2, None)]


def test_a_report_past_the_limit_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(stand_ins, "MOST_FOR_A_DAY", 1000)
    with pytest.raises(UserError, match="logs/0 has too many counted queries"):
        cleaned(tmp_path, REPORT)


def test_held_rows_that_add_up_go_only_if_a_present_file_has_them_all(tmp_path):
    header, kite, oar = "user,query,time,revenue\n", ",kite,2026-03-01 09:00,\n", ",oar,2026-03-01 10:00,\n"
    bought = "a,tent,2026-03-01 11:00,{}\n"
    folder = make_folder(tmp_path, {"logs/old.csv": header + 3 * kite + 2 * oar + bought.format(5)})
    build(folder, "cleaned_log")
    (folder.logs / "old.csv").unlink()
    make_folder(tmp_path, {"logs/new.csv": header + kite + 2 * oar + bought.format("")})
    build(folder, "cleaned_log")
    assert rows(folder, "SELECT file, rows FROM source_files ORDER BY 1") == [("logs/new.csv", 4), ("logs/old.csv", 4)]
    assert rows(folder, TOTALS) == [("kite", 3, None, None), ("oar", 2, None, None), ("tent", 1, None, 5)]
    prune(folder)
    build(folder, "cleaned_log")
    assert rows(folder, TOTALS) == [("kite", 1, None, None), ("oar", 2, None, None), ("tent", 1, None, None)]


def test_a_list_of_clicks_is_one_row_read_and_an_edit_of_it_is_seen(tmp_path):
    def export(*clicks):
        lists = [("kite", clicks, "2026-03-01"), ("-", ["x", "y"], "2026-03-01"), ("oar", ["x", "y"], "soon")]
        records = [{"user": "a", "query": query, "time": time, "click": click} for query, click, time in lists]
        return {"logs/a.jsonl": "\n".join(map(json.dumps, records))}

    for item in ("sku-1", "sku-2"):
        folder = make_folder(tmp_path, export(item, item))
        build(folder, "cleaned_log")
        assert rows(folder, SEARCHES) == [("kite", [item], True, None)]
    assert rows(folder, "SELECT rows FROM source_files") == [(3,)]
    assert rows(folder, "SELECT line, reason FROM rejected_rows ORDER BY 1") == [
        (2, "empty query"),
        (3, "unreadable time"),
    ]
