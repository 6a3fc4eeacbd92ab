"""Results, revenue, segments, reports and searches without a user, held to plain sums over a generated log."""

import random
import shutil
from datetime import datetime, timedelta

import polars as pl
import pytest

from attention_assets.engine.registry import TABLES
from attention_assets.erasure import erase_users
from attention_assets.folder import DataFolder
from attention_assets_tests.folders import build, make_folder, rows
from attention_assets_tests.operation.support import published

SUBJECTS = {"pets": ["dog", "cat", "leash", "kennel"], "boats": ["canoe", "oar", "sail", "anchor"]}
QUERIES = {f"{a} {b}": subject for subject, words in SUBJECTS.items() for a in words for b in words if a != b}
SETTINGS = '[vectors]\nencoder = "none"\n[input]\nsegments = ["device", "mail"]\n'
ABOUT_USERS = [table.name for table in TABLES if table.name.startswith("user_") and "user_id" in table.column_names]


def generated_log():
    rng, log = random.Random(1), []
    for number in range(400):
        query, results = rng.choice([*QUERIES]), rng.choice([None, 0, 5, 9])
        clicked = bool(results) and rng.random() < 0.7
        log.append(
            {
                "user": f"u{number % 40}" if number % 3 else None,
                "query": query,
                "time": datetime(2026, 3, 1) + timedelta(minutes=7 * number),
                "click": f"http://{QUERIES[query]}.example" if clicked else None,
                "results": results,
                "revenue": rng.choice([None, 0.1, 19.99]) if clicked else None,
                "device": {1: "watch", 2: "watch", 4: "watch", 5: "fridge"}.get(number, rng.choice(["a", "b", None])),
                "mail": "ann@example.org",
            }
        )
    return pl.DataFrame(log)


LOG = generated_log()


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = make_folder(tmp_path_factory.mktemp("mixed"), {"logs/a.csv": LOG.write_csv(), "attention.toml": SETTINGS})
    build(folder)
    return folder


def plain_figures(folder, *by):
    under = rows(folder, "SELECT query, ancestor_id FROM query_topics JOIN topic_paths USING (topic_id)")
    log = LOG.join(pl.DataFrame(under, ["query", "topic_id"], orient="row"), on="query")
    return (
        log.with_columns(log_date=pl.col("time").dt.date())
        .group_by("topic_id", *by)
        .agg(
            users=pl.col("user").drop_nulls().n_unique(),
            searches=pl.len(),
            no_click_rate=pl.col("click").is_null().mean(),
            no_result_rate=(pl.col("results") == 0).mean(),
            revenue=pl.sum("revenue").round(2),
            conversion_rate=pl.col("revenue").is_not_null().mean(),
        )
    )


@pytest.mark.parametrize(("table", "by"), [("topic_summaries", []), ("topic_trends", ["log_date"])])
def test_every_topic_has_the_rates_and_revenue_of_its_searches_and_counts_only_people_as_users(mixed, table, by):
    expected = plain_figures(mixed, *by).drop(["conversion_rate"] if by else []).sort("topic_id", *by)
    assert expected["topic_id"].n_unique() > 2
    assert rows(mixed, f"SELECT {', '.join(expected.columns)} FROM {table} ORDER BY ALL") == expected.rows()


def test_segments_add_up_and_name_no_rare_value_and_no_address(mixed):
    columns = "topic_id, value, searches, no_click_rate, no_result_rate, revenue"
    expected = plain_figures(mixed, "device").drop("users", "conversion_rate").filter(pl.col("device") == "a")
    assert rows(mixed, f"SELECT {columns} FROM topic_segments WHERE value = 'a' ORDER BY 1") == sorted(expected.rows())
    assert rows(mixed, "SELECT DISTINCT segment, value FROM topic_segments ORDER BY ALL") == [
        *(("device", value) for value in ("a", "b", "watch", None)),
        ("mail", None),
    ]
    assert rows(
        mixed,
        """SELECT DISTINCT sum(s.searches) = any_value(t.searches), round(sum(s.share), 9)
        FROM topic_segments s JOIN topic_summaries t USING (topic_id) GROUP BY topic_id, segment""",
    ) == [(True, 1)]


def test_tables_about_users_hold_only_people(mixed):
    for table in [*ABOUT_USERS, "search_topics"]:
        users = {user for (user,) in rows(mixed, f"SELECT user_id FROM {table}")}
        assert set() < users <= {*LOG["user"]} and (None in users) == (table == "search_topics"), table
    clicks = LOG.filter(pl.col("click") == "http://pets.example")["user"]
    assert rows(
        mixed,
        """SELECT users, anonymous_searches FROM topic_sites JOIN louvain_hierarchy USING (topic_id)
        WHERE depth = 0 AND site = 'pets.example'""",
    ) == [(clicks.drop_nulls().n_unique(), clicks.null_count())]


def test_erasure_takes_a_segment_value_that_is_left_with_too_few_users_and_no_search_of_nobody(mixed, tmp_path):
    folder = DataFolder(shutil.copytree(mixed.root, tmp_path / "copy"))
    erase_users(folder, ["u1"])
    assert published(folder, "FROM topic_segments WHERE value = 'watch'") == []
    assert published(folder, "SELECT count(*) FROM raw_log WHERE user_id ISNULL") == [(LOG["user"].null_count(),)]


def test_a_report_gets_topics_with_its_exact_counts_and_no_users(tmp_path):
    counts = {query: 40 * number + 3 for number, query in enumerate(QUERIES)} | {"xylotheque": 2}
    report = pl.DataFrame({"date": "2026-03-01", "query": [*counts], "searches": [*counts.values()], "revenue": 1.5})
    folder = make_folder(tmp_path, {"logs/a.csv": report.write_csv(), "attention.toml": '[vectors]\nencoder = "none"'})
    build(folder)
    assert dict(rows(folder, "SELECT query, sum(searches) FROM search_topics GROUP BY 1")) == counts
    tops = rows(folder, "SELECT list(query) FROM query_topics JOIN topic_centres USING (topic_id) GROUP BY top_id")
    assert sorted({QUERIES[q] for q in queries if q in QUERIES}.pop() for (queries,) in tops) == sorted(SUBJECTS)
    [(placed, revenue)] = rows(folder, "SELECT sum(searches), sum(revenue) FROM search_topics WHERE topic_id NOTNULL")
    root = "SELECT users, searches, no_click_rate, revenue {} JOIN louvain_hierarchy USING (topic_id) WHERE depth = 0"
    assert rows(folder, root.format("FROM topic_trends")) == [(0, placed, None, revenue)]
    assert rows(folder, root.format(", conversion_rate FROM topic_summaries")) == [(0, placed, None, revenue, None)]
    with_dog = sum(count for query, count in counts.items() if "dog" in query)
    assert rows(folder, "SELECT searches FROM keywords WHERE keyword = 'dog'") == [(with_dog,)]
    assert rows(folder, "FROM topic_members WHERE attention = 'xylotheque'") == []
    notes = " ".join(note for (note,) in rows(folder, "SELECT note FROM build_notes"))
    for table in ABOUT_USERS:
        assert rows(folder, f"FROM {table}") == []
        assert table == "user_vectors" or f"`{table}` is empty because no search names its user" in notes
