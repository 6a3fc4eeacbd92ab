"""What could be read two ways gets the right reading or a message."""

import json
import os
from datetime import UTC, date, datetime

import polars as pl
import pytest

from attention_assets.errors import UserError
from attention_assets_tests.folders import build, make_folder, rows
from attention_assets_tests.ingest.reading import notes, parsed, workbook, zipped
from attention_assets_tests.ingest.saving import WAYS, delimited, json_lines, nested_parquet

TIME = "2026-03-14 18:00:00"


def log(**columns):
    count = max(map(len, columns.values()))
    columns = {"user": ["u"] * count, "query": ["tent"] * count, "time": [TIME] * count} | columns
    kept = {name: values for name, values in columns.items() if values}
    return [dict(zip(kept, row, strict=True)) for row in zip(*kept.values(), strict=True)]


def read(folder, records, *columns, **settings):
    return parsed(folder, delimited(records), **settings).select(columns).rows()


# Users


@pytest.mark.parametrize("save", [json_lines, delimited, nested_parquet])
@pytest.mark.parametrize(("visitor", "users"), [("anonymous_id", ["a", "b"]), ("session_id", ["m1", "b"])])
def test_a_sparse_user_id_beside_a_full_one_loses_no_search(tmp_path, save, visitor, users):
    found = parsed(tmp_path, save(log(user=[], user_id=["m1", None], **{visitor: ["a", "b"]})))
    assert found["user_id"].to_list() == users
    assert "m1" in found.select("user_id", "account_id").row(0)


def test_a_word_for_nobody_is_no_user_and_its_searches_stay(tmp_path):
    ids = ["anonymous", "Guest", "(not set)", "NULL", "None", "#DIV/0!", "#N/A", "-1", "", "0"]
    assert read(tmp_path, log(user=ids), "user_id", "query") == [(None, "tent")] * 9 + [("0", "tent")]


def test_an_id_that_most_rows_share(tmp_path):
    files = {f"logs/{name}": delimited(log(user=[name] * 60 + ["a", "b"])) for name in ("0", "Gast")}
    folder = make_folder(tmp_path, files)
    build(folder, "source_files")
    assert rows(folder, "SELECT file, count(user_id) FROM raw_log GROUP BY 1 ORDER BY 1") == [
        ("logs/0", 2),
        ("logs/Gast", 62),
    ]
    assert (
        "logs/Gast gives most of its rows one user id; if that means no user, add it to input.anonymous_ids"
        in notes(folder)
    )


def test_a_log_is_taken_to_have_no_users_only_if_no_column_might_be_one(tmp_path):
    assert read(tmp_path, log(user=[], country=["Peru"], rank=["3"]), "user_id", "query") == [(None, "tent")]
    with pytest.raises(UserError, match=r'(?s)without_users = true.*user = "member"'):
        read(tmp_path, log(user=[], rank=["3"], member=["m-17"]))
    assert read(tmp_path, log(user=[], member=["m-17"]), "user_id", without_users=True) == [(None,)]


# Clicks and figures


@pytest.mark.parametrize("flags", [["1", "0"], ["TRUE", "FALSE"], ["yes", "no"], ["1.0", "0.0"]])
def test_a_click_column_of_flags_names_no_site(tmp_path, flags):
    assert read(tmp_path, log(click=flags), "click", "clicks") == [(None, 1), (None, 0)]
    assert read(tmp_path, log(clicked=flags, sku=["a", "b"]), "click") == [("a",), (None,)]
    assert read(tmp_path, log(went=flags), "click", "clicks", columns={"click": "went"}) == [(None, 1), (None, 0)]


def test_small_numbers_are_items_only_where_the_name_or_a_setting_says_so(tmp_path):
    numbers = ["0", "1", "2"]
    assert read(tmp_path, log(product_id=numbers[:2]), "click") == [("0",), ("1",)]
    with pytest.raises(UserError, match='clicks = "click" or click = "click"'):
        read(tmp_path, log(click=numbers))
    assert read(tmp_path, log(click=numbers), "click", "clicks", columns={"clicks": "click"})[2] == (None, 2)
    assert read(tmp_path, log(click=numbers), "click", "clicks", columns={"click": "click"})[2] == ("2", None)


@pytest.mark.parametrize("way", ["json array", "parquet", "csv with json text"])
@pytest.mark.parametrize("name", ["click", "clicks"])
def test_a_list_of_clicks_gives_a_row_for_each(tmp_path, way, name):
    found = parsed(tmp_path, WAYS[way](log(**{name: [["a", "b, c"], []]}, revenue=[5, None])))
    assert found.select("click", "revenue").rows() == [("a", 5), ("b, c", None), (None, None)]
    assert found["line"][0] == found["line"][1] != found["line"][2]


def test_lists_as_python_prints_them_and_lists_of_objects(tmp_path):
    clicks = ["['a', 'b']", '[{"rank": 1, "id": "c"}]', "[new] kite"]
    assert read(tmp_path, log(click=clicks), "click") == [("a",), ("b",), ("c",), ("[new] kite",)]


def test_in_a_plain_log_of_events_an_impression_is_no_click(tmp_path):
    records = log(event=["search", "impression", "click"], item_id=[None, "a", "b"])
    assert read(tmp_path, records, "click", "follows", "reason") == [
        (None, None, None),
        (None, None, "not a search or a click"),
        ("b", True, None),
    ]


def test_results_revenue_and_segments(tmp_path):
    records = log(
        numResults=["0", "1,204", "many"], Revenue=["$1,250.50", "", "EUR 3"], store=["b", "", "-"], os=["x", "y", ""]
    )
    assert read(tmp_path, records, "results", "revenue", "segments", segments=["store", "os"]) == [
        (0, 1250.5, '{"os":"x","store":"b"}'),
        (1204, None, '{"os":"y"}'),
        (None, 3, None),
    ]
    with pytest.raises(UserError, match=r"revenue may have decimals or thousands.*decimal_mark"):
        read(tmp_path, log(revenue=["1,250"]))


def test_an_ambiguous_name_is_read_only_if_the_settings_give_it(tmp_path):
    records, figures = log(rank=["3"], value=["9"], hits=["4"], count=["7"]), ("searches", "results", "revenue")
    assert read(tmp_path, records, *figures) == [(None, None, None)]
    assert read(tmp_path, records, *figures, columns={"results": "hits", "revenue": "value"}) == [(None, 4, 9)]


# Times and files


def test_spark_times_are_instants(tmp_path):
    content = nested_parquet(
        log(time=[datetime(2026, 3, 14, 18)]), use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert parsed(tmp_path, content, zone="Asia/Tokyo")["searched_at"][0] == datetime(2026, 3, 15, 3)


@pytest.mark.parametrize(("day", "from_1904"), [(46095.0, False), (44633.0, True)])
def test_a_workbook_with_date_and_clock_in_two_columns(tmp_path, day, from_1904):
    content = workbook([["user", "query", "date", "time"], ["u", "tent", day, 0.75]], from_1904=from_1904)
    assert str(parsed(tmp_path, content)["searched_at"][0]) == TIME


def test_side_files_are_passed_over_and_a_folder_gives_the_date(tmp_path):
    side = ["_temporary/0/part-1.csv", "_delta_log/0.json", "a.csv.metadata", "_SUCCESS", "_committed_7", "manifest"]
    files = {"dt=2026-03-14/a": "user,query\nu,tent\n", "year=2026/month=3/day=15/a": "user,query,time\nu,peg,18:00\n"}
    folder = make_folder(tmp_path, {f"logs/{name}": text for name, text in (dict.fromkeys(side, "?") | files).items()})
    build(folder, "source_files")
    assert rows(folder, "SELECT searched_at::VARCHAR FROM raw_log ORDER BY 1") == [
        ("2026-03-14 00:00:00",),
        ("2026-03-15 18:00:00",),
    ]


def test_a_date_in_the_name_does_not_stand_in_for_a_column_of_times(tmp_path):
    folder = make_folder(tmp_path, {"logs/2026-03-14.csv": delimited(log(time=[], when=[TIME]))})
    with pytest.raises(UserError, match='time = "when"'):
        build(folder, "source_files")


@pytest.mark.parametrize("save", [json_lines, delimited])
def test_a_file_without_queries_gets_no_advice_to_take_ranks_ids_or_countries(tmp_path, save):
    records = log(query=[], c1=["1", "2"], c2=["a-17", "f3e9b"], c3=["United States", "Peru"], country=["peru", "chad"])
    with pytest.raises(UserError, match="Fix or remove this file") as error:
        parsed(tmp_path, save(records))
    assert "query =" not in str(error.value)


# Reports

QUERIES = 'Top queries,Clicks,Impressions,CTR,Position\ntent,12,"1,234",1%,2.5\ntotal,0,40,0%,9\n'
PAGES = "Top pages,Clicks,Impressions,CTR,Position\nhttps://shop.example/,12,1274,1%,2.5\n"
GA4_REPORT = """# ----------------------------------------
# Search terms
# ----------------------------------------
# Start date: 20260301
# End date: 20260314
Search term,Event count,Total users
,1274,900,Grand total
tent,1234,880
total,40,20

# Start date: 20260301
Nth day,Event count
0000,55
"""
REPORTS = {
    "search console": QUERIES,
    "its zip": zipped({"Pages.csv": PAGES, "Queries.csv": QUERIES}),
    "its workbook": workbook(
        [["Top queries", "Impressions"], ["tent", 1234], ["total", 40]], [["Top pages", "Impressions"]]
    ),
    "ga4": GA4_REPORT,
    "top searches": "Top searches\n\nRank;Keyword;Searches\n1;tent;1.234\n2;total;40\n3;none;0\n;Total;1.274\n",
    "json": json.dumps([{"search": "tent", "count": 1234}, {"search": "total", "count": 40}]),
}


@pytest.mark.parametrize("report", REPORTS)
def test_a_report_gives_counts_without_users_and_without_its_totals(tmp_path, report):
    found = parsed(tmp_path, REPORTS[report]).filter(pl.col("reason").is_null())
    assert found.select("user_id", "query", "searches").rows() == [(None, "tent", 1234), (None, "total", 40)]


def test_a_report_is_dated_by_its_title_its_path_or_its_last_change(tmp_path):
    files = {"logs/ga4-2026-03-20.csv": GA4_REPORT, "logs/Queries.csv": QUERIES, "logs/Pages.csv": PAGES}
    files["logs/Filters.csv"] = "Filter,Value\nSearch type,Web\nDate,Last 3 months\n"
    folder, dated = (
        make_folder(tmp_path, files),
        "SELECT DISTINCT log_date, clicks FROM raw_log WHERE query = 'tent' ORDER BY 1",
    )
    os.utime(folder.logs / "Queries.csv", (0, datetime(2026, 3, 16, 12, tzinfo=UTC).timestamp()))
    build(folder, "source_files")
    assert rows(folder, dated) == [(date(2026, 3, 14), None), (date(2026, 3, 16), 12)]
    assert "logs/Queries.csv has no dates of its own, so its rows have the day on which it was last" in notes(folder)
    assert "logs/Filters.csv (like 1 more) is one of Search Console's tables without queries" in notes(folder)
    (folder.logs / "Queries.csv").rename(folder.logs / "Queries 2026-03-15.csv")
    build(folder, "source_files")
    assert rows(folder, dated) == [(date(2026, 3, 14), None), (date(2026, 3, 15), 12)]


def test_a_report_with_unknown_names_gets_the_lines_to_add(tmp_path):
    with pytest.raises(UserError, match='query = "Suchbegriff"\nsearches = "Anzahl"'):
        parsed(tmp_path, "Rank,Suchbegriff,Anzahl\n1,zelt,12\n2,rote drachen,9\n")
    with pytest.raises(UserError, match='date = "Woche"'):
        parsed(tmp_path, "Woche,query,searches\n2026-03-09,zelt,12\n")


def test_a_count_beside_a_time_of_day_is_not_guessed(tmp_path):
    with pytest.raises(UserError, match='searches = "count" or results = "count"'):
        read(tmp_path, log(user=[], count=["12"]))
    assert read(tmp_path, log(user=[], count=["12"]), "searches", columns={"results": "count"}) == [(None,)]
    assert read(tmp_path, log(user=[], event_count=["12"]), "searches") == [(12,)]


def test_a_query_in_a_list_as_the_api_of_search_console_gives_it(tmp_path):
    answer = json.dumps({"rows": [{"keys": ["tent", "per"], "clicks": 1, "impressions": 5, "ctr": 0.2}]})
    assert parsed(tmp_path, answer, columns={"query": "keys"}).select("query", "searches").rows() == [("tent", 5)]


def test_json_in_a_query_or_nested_deep_in_another_column_is_just_text(tmp_path):
    records = log(query=["a", '{"a": 1}'], more=['{"a":' * 2000 + "1" + "}" * 2000] * 2)
    assert read(tmp_path, records, "query") == [("a",), ('{"a": 1}',)]
