"""Exports whose counts could come out wrong without a word."""

import json
import sqlite3
from collections import Counter

import pytest

from attention_assets.errors import UserError
from attention_assets_tests.command import attention
from attention_assets_tests.folders import build, make_folder, rows


def cleaned(root, name, text):
    build(folder := make_folder(root, {f"logs/{name}": text}), "cleaned_log")
    return folder


def test_a_report_by_event_counts_only_its_searches(tmp_path):
    report = "Search term,Event name,Event count\nkite,view_search_results,12\nkite,page_view,30\n"
    assert rows(cleaned(tmp_path, "2025-03-01.csv", report), "SELECT sum(searches) FROM cleaned_log") == [(12,)]


def test_an_order_that_is_logged_twice_counts_once_and_a_click_is_no_duplicate(tmp_path):
    events = [
        ("Products Searched", {"query": "kite"}),
        ("Product Clicked", {"product_id": "k1"}),
        *(("Order Completed", {"order_id": order, "total": 40}) for order in ("A", "A", "B")),
    ]
    lines = [
        json.dumps({"anonymousId": "a", "event": name, "properties": own, "timestamp": f"2025-03-01T10:0{at}:00Z"})
        for at, (name, own) in enumerate(events)
    ]
    folder = cleaned(tmp_path, "track.jsonl", "\n".join(lines))
    assert rows(folder, "SELECT site, revenue FROM cleaned_log") == [("k1", 80)]
    reasons = Counter(reason for (reason,) in rows(folder, "SELECT reason FROM rejected_rows"))
    assert reasons == {"counted with its click": 1, "counted with its search": 2, "repeated purchase": 1}


def test_a_count_beside_a_user_is_pointed_out(tmp_path):
    folder = cleaned(tmp_path, "a.csv", "user,query,date,searches\nann,kite,2025-03-01,9\n")
    assert "if `searches` counts a row's searches" in str(rows(folder, "SELECT note FROM build_notes"))


def test_no_id_is_suggested_as_the_count(tmp_path):
    with pytest.raises(UserError, match='searches = "Hits"'):
        cleaned(tmp_path, "a.csv", "ID,Search Query,Results,Hits\n1,kite,12,340\n2,yoyo,0,20\n")


@pytest.mark.parametrize("name", ["catalogue.csv", "profiles/a.csv", "app.db"])
def test_inspect_says_what_another_kind_of_input_is(tmp_path, name):
    make_folder(tmp_path, {"catalogue.csv": "item,title\n1,Kite\n", "profiles/a.csv": "user,attention\nann,kites\n"})
    sqlite3.connect(tmp_path / "app.db").execute("CREATE TABLE searches (query)").connection.close()
    succeeded, printed = attention("inspect", tmp_path / name)
    assert not succeeded
    assert "is no search log" in printed
