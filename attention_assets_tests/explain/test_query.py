"""Why a query has its topic."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from attention_assets import open_warehouse
from attention_assets.engine.database import open_published
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import to_json
from attention_assets.explain.searches import _known_words
from attention_assets.folder import DataFolder
from attention_assets_tests.command import attention
from attention_assets_tests.explain.anglers import MUSIC, RARE
from attention_assets_tests.explain.test_explain import ask, first
from attention_assets_tests.folders import rows


def test_a_query_shows_its_topic_the_runner_up_and_how_its_words_pull(anglers):
    found = first(anglers, "Bass guitar", "query")
    facts = found.section("Topic").facts
    names = ["topic_id", "confidence", "kind", "similarity", "runner_up_id", "runner_up_similarity"]
    stored = rows(anglers, f"SELECT {', '.join(names)} FROM query_topics WHERE query = 'bass guitar'")
    assert [tuple(facts[name] for name in names)] == stored
    nearest = found.section("The leaf's attentions nearest to it").rows
    assert nearest[0]["attention"] == "bass guitar"
    assert {row["attention"] for row in nearest} <= {*MUSIC, "ticket"}
    assert found.section("Sites clicked").rows[0]["site"] == "music.example"

    pulls = {row["word"]: row for row in found.section("How its words pull").rows}
    assert pulls.keys() == {"bass", "guitar"}
    assert sum(row["weight"] for row in pulls.values()) == pytest.approx(1)
    [(word,)] = rows(anglers, "SELECT vector FROM word_vectors WHERE word = 'guitar'")
    for column, leaf in (("to_its_leaf", "topic_id"), ("to_runner_up", "runner_up_id")):
        [(centre,)] = rows(anglers, "SELECT vector FROM topic_centres WHERE topic_id = ?", facts[leaf])
        cosine = np.dot(word, centre) / np.linalg.norm(word) / np.linalg.norm(centre)
        assert pulls["guitar"][column] == pytest.approx(cosine, abs=1e-4)


def test_a_query_without_a_topic_says_why_and_is_listed_under_other(sample_folder, anglers):
    other = first(sample_folder, "other", "topic")
    [(share,)] = rows(sample_folder, "SELECT avg((topic_id ISNULL)::INT) FROM search_topics")
    assert other.section("Summary").facts["share_of_searches"] == pytest.approx(share)
    listed = next(row for row in other.section("Queries").rows if row["nearest_leaf"])
    facts = first(sample_folder, listed["query"], "query").section("Topic").facts
    assert (facts["path"], facts["why"]) == ("Other", "even the nearest leaf is too unlike it")
    assert facts["nearest"].endswith(listed["nearest_leaf"])
    assert "blocked_keywords" in first(anglers, "sturgeon", "query").section("Topic").facts["why"]
    assert "unknown" in first(anglers, "qqqq", "query").section("Topic").facts["why"]


def test_a_query_that_the_log_lacks_gets_its_tag(anglers):
    found = first(anglers, "cheap guittar", "query")
    with open_warehouse(anglers.root) as warehouse:
        [tag] = warehouse.tag("cheap guittar").to_dicts()
    facts = found.section("Topic").facts
    assert facts["topic_id"] == tag["topic_id"]
    assert facts["confidence"] == pytest.approx(tag["confidence"])
    assert {row["word"] for row in found.section("How its words pull").rows} == {"cheap", "guitar"}
    assert [part.title for part in first(anglers, "healthcheck", "query").sections[:2]] == [
        "Why it is missing",
        "Topic",
    ]


def test_an_answer_for_sharing_gives_no_rare_query_and_reads_no_word_as_a_rare_one(anglers):
    secrets = re.compile("|".join([*RARE, "angler-", "player-"]))
    for text in ("trout zygomorphix", "trout zygomorphyx", "trout"):
        assert secrets.search(to_json(ask(anglers, text, "query")))
        assert not secrets.findall(to_json(ask(anglers, text, "query", min_users=3)))
    assert first(anglers, "trout", "query", min_users=3).section("Topic").facts["confidence"] > 0


def test_a_name_of_fewer_users_than_min_users_has_become_is_withheld(sample_folder):
    [(topic, name, users)] = rows(
        sample_folder,
        """SELECT topic_id, name, name_users FROM louvain_hierarchy SEMI JOIN topic_members USING (topic_id)
        WHERE name_users NOTNULL AND name <> lower(name) ORDER BY len(name) DESC, topic_id LIMIT 1""",
    )
    assert name in to_json(ask(sample_folder, str(topic), "topic", min_users=users))
    answer = ask(sample_folder, str(topic), "topic", min_users=users + 1)
    assert name not in to_json(answer)
    assert answer.explanations[0].name == f"Topic {topic}"


def test_a_topic_is_found_by_its_name_in_any_case_and_counts_each_search_once(sample_folder):
    top = first(sample_folder, "all TOPICS", "topic").section("Subtopics").rows
    assert sum(row["share"] for row in top) == pytest.approx(1)
    assert top[-1]["name"] == "Other"
    found = first(sample_folder, top[0]["name"].swapcase(), "topic")
    facts = found.section("Summary").facts
    assert (facts["words"], facts["share_of_searches"]) == (top[0]["words"], max(row["share"] for row in top))
    query = found.section("Queries").rows[0]["query"]
    assert first(sample_folder, query, "query").section("Topic").facts["path"].startswith(found.name)


def test_a_link_says_whether_it_comes_from_shared_users_or_similarity(sample_folder):
    edges = {(one, other): users for one, other, users, *_ in rows(sample_folder, "FROM topic_network")}
    # Small leaves show their rarest members too, which share few users with any other.
    leaves = rows(
        sample_folder,
        "SELECT topic_id FROM topic_members GROUP BY 1 HAVING count(*) <= 15 ORDER BY count(*) DESC, 1 LIMIT 8",
    )
    shown = [row for (leaf,) in leaves for row in first(sample_folder, str(leaf), "topic").section("Members").rows]
    members = [row for row in shown if row["strongest_link"]]
    users = [edges[tuple(sorted((row["attention"], row["strongest_link"])))] for row in members]
    assert None in users and any(users)
    assert [row["linked_by"] for row in members] == [f"{n} shared users" if n else "similarity" for n in users]


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parents[1].glob("operation/released/*")), ids=lambda p: p.name
)
def test_released_results_are_explained_reported_and_evaluated_before_any_run(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path / "data")
    folder = DataFolder(tmp_path / "data")
    with open_warehouse(folder.root) as warehouse:
        [(query, user)] = warehouse.db.sql("SELECT mode(query), mode(user_id) FROM cleaned_log").fetchall()
        assert warehouse.meanings(user, query)
    for text, kind in ((query, "query"), ("1", "topic"), ("other", "topic")):
        assert first(folder, text, kind, min_users=3).sections
    gives_queries_topics = not archive.name.startswith("format-1")
    assert bool(ask(folder, "never typed", "query").explanations) == gives_queries_topics
    assert attention("report", "--data", folder.root)[0]
    measured = attention("evaluate", "--hold-out", "0", "--data", folder.root)[1]
    assert ("searches in a topic" if gives_queries_topics else "attention run") in measured


def test_a_querys_words_are_those_that_the_tagger_reads(anglers):
    with open_published(anglers) as db:
        # `trout` stands in `troutishly`, but is not what that is read as.
        for query, words in [("bass guitar", {"bass", "guitar"}), ("troutishly, catfish!", {"catfish"})]:
            assert set(_known_words(Reader(db), query)) == words
