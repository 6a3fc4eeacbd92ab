"""The hierarchy of the generated log against the topics that were planted in it."""

from collections import Counter, defaultdict
from statistics import mean

import pytest

from attention_assets.sample.generator import planted_topics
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
