"""The hierarchy of the generated log against the topics that were planted in it."""

from collections import Counter, defaultdict
from statistics import mean

import polars as pl
import pytest

from attention_assets.engine.database import open_published
from attention_assets.sample.generator import planted_queries, planted_topics
from attention_assets_tests.folders import rows

PLANTED = {word: paths[0] for word, paths in planted_topics().items() if len(paths) == 1}


@pytest.fixture(scope="module")
def found(sample_folder):
    """The unambiguous planted words under each (topic, depth). A word counts if it is one keyword when typed alone."""
    under = defaultdict(set)
    for word, *topic in rows(
        sample_folder,
        """SELECT query, ancestor_id, depth FROM query_keywords JOIN attentions USING (keyword_id)
        JOIN topic_members USING (attention) JOIN topic_paths USING (topic_id)
        JOIN louvain_hierarchy above ON above.topic_id = ancestor_id
        WHERE first_word = 0 AND last_word = len(string_split(query, ' ')) - 1""",
    ):
        if word in PLANTED:
            under[tuple(topic)].add(word)
    return under


def recovery(level, topics):
    """The mean, over the planted topics of this level, of the F1 of the best match among `topics`."""
    planted = defaultdict(set)
    for word in set().union(*topics):
        planted[PLANTED[word][:level]].add(word)
    return mean(max(2 * len(words & it) / (len(words) + len(it)) for it in topics) for words in planted.values())


def test_most_planted_words_are_placed(found):
    assert len(set().union(*found.values())) > 0.8 * len(PLANTED)


def test_the_top_level_keeps_the_planted_top_topics_apart(found):
    tops = [Counter(PLANTED[word][0] for word in words) for (_, depth), words in found.items() if depth == 1]
    assert sum(max(top.values()) for top in tops) > 0.95 * sum(top.total() for top in tops)


def test_the_top_level_recovers_the_planted_top_topics(found):
    assert recovery(1, [words for (_, depth), words in found.items() if depth == 1]) > 0.8


def test_the_tree_recovers_the_planted_subtopics(found):
    assert recovery(2, list(found.values())) > 0.95


@pytest.fixture(scope="module")
def tagged(sample_folder):
    """Each query with one planted reading, and what the build gave it."""
    truth = planted_queries().filter(pl.col("query").is_unique()).drop_nulls("top_topic")
    with open_published(sample_folder) as db:
        given = db.sql("FROM query_topics LEFT JOIN topic_centres USING (topic_id)").pl()
    found = truth.join(given, on="query")
    return found.with_columns(right=pl.col("top_topic") == pl.col("top_topic").mode().min().over("top_id"))


def test_whole_queries_get_their_planted_top_topic_misspelt_or_not(tagged):
    assert tagged["right"].mean() > 0.9
    assert tagged.filter(pl.col("query") != pl.col("meant"))["right"].mean() > 0.85


def test_a_higher_confidence_is_right_more_often(tagged):
    sure, unsure = tagged.filter(pl.col("confidence") > 0.85), tagged.filter(pl.col("confidence").is_between(0.01, 0.6))
    assert sure["right"].mean() > 0.9 > unsure["right"].mean()


def test_queries_that_only_name_a_site_are_told_from_subjects(tagged):
    is_site = pl.col("kind") == "site"
    assert tagged.select(pl.col("rows").filter(is_site == pl.col("names_a_site")).sum() / pl.sum("rows")).item() > 0.95
    assert tagged.filter(is_site)["names_a_site"].mean() > 0.95
