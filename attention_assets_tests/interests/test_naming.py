from types import SimpleNamespace

import duckdb
import polars as pl
import pytest

from attention_assets.overrides import Overrides
from attention_assets.stages.topics.naming import compose, name_topics, telling_attentions

TOPICS = pl.DataFrame({"topic_id": [0, 1, 2], "parent_id": [None, 0, 0], "depth": [0, 1, 1]})
LEAVES = {"bread": 1, "yeast": 1, "flour": 1, "oven": 1, "bank (river)": 2, "Canoe": 2, "secret": 2}
USERS = {"bread": 9, "yeast": 8, "flour": 7, "oven": 6, "bank (river)": 5, "Canoe": 4, "secret": 2}


def named(overrides=None, before=None, renamed=False, leaves=LEAVES, users=USERS):
    """The names and notes. `before` is the name that topic 1 had in the previous build."""
    db = duckdb.connect()
    db.execute(
        """CREATE SCHEMA previous;
        CREATE TABLE previous.louvain_hierarchy (topic_id INTEGER, parent_id INTEGER, name VARCHAR);
        CREATE TABLE previous.topic_members (topic_id INTEGER, attention VARCHAR);
        CREATE TABLE previous.topic_summaries (topic_id INTEGER, renamed BOOLEAN);
        CREATE TABLE attentions (attention VARCHAR, users INTEGER, focus DOUBLE, synset VARCHAR)"""
    )
    db.executemany("INSERT INTO attentions VALUES (?, ?, NULL, NULL)", list(users.items()))
    if before:
        db.execute("INSERT INTO previous.louvain_hierarchy VALUES (1, 0, ?)", [before])
        db.execute("INSERT INTO previous.topic_summaries VALUES (1, ?)", [renamed])
        db.executemany("INSERT INTO previous.topic_members VALUES (?, ?)", [(t, a) for a, t in LEAVES.items()])
    build = SimpleNamespace(
        frame=lambda sql, **parameters: db.sql(sql, params=parameters).pl(),
        settings=SimpleNamespace(min_users=3),
        overrides=Overrides(topic_names=overrides or {}),
        notes=[],
    )
    members = pl.DataFrame({"topic_id": leaves.values(), "attention": leaves.keys(), "strength": 1.0})
    return name_topics(build, TOPICS, members), build.notes


def test_names_are_the_best_known_attentions_that_enough_users_have():
    assert named() == ({0: "All topics", 1: "bread, yeast, flour", 2: "bank, Canoe"}, [])


def test_a_topic_of_rare_attentions_is_named_by_its_id():
    assert named(users=USERS | {"bank (river)": 1, "Canoe": 1})[0][2] == "Topic #2"


def test_siblings_never_share_a_name():
    leaves = {"bank (river)": 1, "bank (finance)": 2}
    names, _ = named(leaves=leaves, users=dict.fromkeys(leaves, 5))
    assert (names[1], names[2]) == ("bank", "bank #2")


def test_a_child_does_not_repeat_its_parent():
    assert compose(["a", "b", "c", "d"], parent_name="a, b, c") == "a, b, d"


def test_case_16_an_untouched_topic_keeps_its_name():
    assert named(before="oven, flour")[0][1] == "oven, flour"


@pytest.mark.parametrize(
    "change", [{"renamed": True}, {"users": USERS | {"oven": 2}}, {"leaves": LEAVES | {"secret": 1, "Canoe": 1}}]
)
def test_a_name_goes_with_its_correction_its_words_or_its_members(change):
    assert named(before="oven, flour", **change)[0][1] == "bread, yeast, flour"


def test_corrections_go_by_id_or_attention_and_are_noted_when_they_match_nothing():
    names, notes = named({"1": "Baking", " canoe": "Paddling", "kayak": "Sea"})
    assert (names[1], names[2]) == ("Baking", "Paddling")
    assert notes == ["overrides.toml: entry 3 of topic_names matches nothing in the topics."]


@pytest.mark.parametrize(("focus", "first"), [(1.0, "bread"), (None, "canoe")])
def test_a_popular_word_at_the_fringe_comes_later_in_a_log_judged_by_company(focus, first):
    db = duckdb.connect()
    db.execute("CREATE TABLE attentions (attention VARCHAR, users INTEGER, focus DOUBLE, synset VARCHAR)")
    db.executemany("INSERT INTO attentions VALUES (?, ?, ?, NULL)", [("bread", 6, focus), ("canoe", 9, focus)])
    build = SimpleNamespace(
        frame=lambda sql, **parameters: db.sql(sql, params=parameters).pl(), settings=SimpleNamespace(min_users=3)
    )
    members = pl.DataFrame({"topic_id": [1, 2], "attention": ["bread", "canoe"], "strength": [9.0, 1.0]})
    assert telling_attentions(build, TOPICS, members).filter(topic_id=0, rank=1)["attention"].item() == first
