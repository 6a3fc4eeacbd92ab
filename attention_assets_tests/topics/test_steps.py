"""The counts are held to plain SQL over the generated sample."""

import pytest

from attention_assets_tests.folders import build, make_folder, rows

UNDER = """(SELECT ancestor_id AS topic_id, log.* FROM cleaned_log AS log
    JOIN search_keywords USING (search_id) JOIN attentions USING (keyword_id)
    JOIN topic_members USING (attention) JOIN topic_paths USING (topic_id))"""


def test_summaries_count_each_user_and_search_once(sample_folder):
    plain = f"SELECT topic_id, count(DISTINCT user_id), count(DISTINCT search_id) FROM {UNDER} GROUP BY 1 ORDER BY 1"
    summaries = rows(sample_folder, "SELECT topic_id, users, searches FROM topic_summaries ORDER BY 1")
    assert summaries == rows(sample_folder, plain) != []


def test_trends_count_each_day(sample_folder):
    plain = f"""SELECT topic_id, log_date, count(DISTINCT user_id), count(DISTINCT search_id) AS searches,
        count(DISTINCT search_id) FILTER (site IS NULL) / searches FROM {UNDER} GROUP BY 1, 2 ORDER BY 1, 2"""
    trends = rows(sample_folder, "FROM topic_trends ORDER BY 1, 2")
    assert trends == rows(sample_folder, plain)
    assert any(0 < rate < 1 for *_, rate in trends)


def test_listed_sites_have_enough_users_of_the_topic(sample_folder):
    plain = f"SELECT topic_id, site, count(DISTINCT user_id) AS n FROM {UNDER} GROUP BY 1, 2 HAVING n >= 3"
    listed = set(rows(sample_folder, "SELECT topic_id, site, users FROM topic_sites"))
    assert set() < listed <= set(rows(sample_folder, plain))


@pytest.mark.parametrize(("table", "owner"), [("user_topics", "user_id"), ("site_topics", "site")])
def test_weights_add_up_to_one(sample_folder, table, owner):
    assert rows(sample_folder, f"SELECT DISTINCT round(sum(weight), 9) FROM {table} GROUP BY {owner}") == [(1,)]


@pytest.fixture(scope="module")
def three_kinds(tmp_path_factory):
    """Three groups of four users. Only the first group's clicks all go to one site."""
    subjects = [["violin", "cello", "flute"], ["zorblat", "zquindle", "zvexmor"], ["carrot", "onion", "potato"]]
    log = [
        (f"u{group}{user}", word, f"2024-03-01 10:0{at}:00", f"s{group}{user if group else 0}.example")
        for group, words in enumerate(subjects)
        for user in range(4)
        for at, word in enumerate(words)
    ]
    files = {"logs/a.tsv": log, "overrides.toml": '[topic_names]\nonion = "potato"'}
    build(folder := make_folder(tmp_path_factory.mktemp("kinds"), files))
    return folder


def test_a_topic_gathers_around_a_site_a_name_or_a_concept(three_kinds):
    found = rows(three_kinds, "SELECT kind, focus FROM topic_summaries ORDER BY kind")
    assert found == [("concept", "carrot"), ("name", "zorblat"), ("site", "s00.example"), (None, None)]


def test_a_removed_correction_does_not_linger(three_kinds):
    name = "SELECT name FROM louvain_hierarchy JOIN topic_members USING (topic_id) WHERE attention = 'onion'"
    assert rows(three_kinds, name) == [("potato",)]
    three_kinds.overrides.unlink()
    build(three_kinds, "topic_summaries")
    assert rows(three_kinds, name) == [("carrot, onion, potato",)]
