import networkx as nx
import numpy as np
import pytest

from attention_assets.stages.topics.settings import Hierarchy
from attention_assets.stages.topics.tree import (
    ALONE,
    LEFT_OVER,
    gather,
    grow_tree,
    with_broad_topics,
    without_broad_topics,
)
from attention_assets_tests.folders import build, rows
from attention_assets_tests.network.graphs import graph_of, sets_of


def broad_of(cosines, demands, most, before=None):
    """The first topic has these cosines with the others, which are as unlike each other as that allows."""
    vectors = np.diag(np.sqrt(1 - np.square([0, *cosines])))
    vectors[1:, 0] = cosines
    return gather(
        np.arange(len(demands)), vectors, np.array(demands), np.array(before or [ALONE] * len(demands)), most
    ).tolist()


def test_few_topics_stay_as_they_are():
    assert broad_of([0.9, 0, 0], [1, 1, 1, 97], most=4) == [ALONE] * 4


def test_too_many_are_gathered_if_alike_and_else_the_smallest_share_a_heading():
    assert broad_of([0.9, 0, 0], [1, 1, 1, 97], most=3) == [0, 0, ALONE, ALONE]
    assert broad_of([0.1, 0, 0], [1, 2, 3, 94], most=3) == [LEFT_OVER, LEFT_OVER, ALONE, ALONE]


def test_a_large_topic_takes_in_no_other():
    assert broad_of([0.9, 0, 0], [50, 1, 1, 48], most=3) == [ALONE, LEFT_OVER, LEFT_OVER, ALONE]


def test_a_broad_topic_stays_at_a_similarity_at_which_it_would_not_form():
    assert broad_of([0.3, 0, 0], [2, 3, 1, 94], most=3) == [LEFT_OVER, ALONE, LEFT_OVER, ALONE]
    assert broad_of([0.3, 0, 0], [2, 3, 1, 94], most=3, before=[7, 7, ALONE, ALONE]) == [0, 0, ALONE, ALONE]


def test_slivers_share_a_heading_though_there_is_room():
    assert broad_of([0, 0, 0], [1, 1, 500, 500], most=9) == [LEFT_OVER, LEFT_OVER, ALONE, ALONE]


@pytest.mark.parametrize("seed", range(4))
def test_broad_topics_keep_the_leaves_and_can_be_taken_out_again(seed):
    paths = grow_tree(graph_of(nx.powerlaw_cluster_graph(400, 3, 0.5, seed=seed)), Hierarchy(), seed)
    broad = np.random.default_rng(seed).integers(-1, 2, paths.max() + 1)[paths[1]]
    gathered = with_broad_topics(paths, broad)
    assert sets_of(gathered[1]) == sets_of(np.where(broad >= 0, -1 - broad, paths[1]))
    assert gathered[-1].tolist() == paths[-1].tolist()
    assert without_broad_topics(gathered, broad >= 0).tolist() == paths.tolist()


def test_a_warm_start_keeps_the_top_topics_and_the_leaves(sample_copy):
    tops = "SELECT topic_id FROM louvain_hierarchy WHERE depth = 1 ORDER BY 1"
    before = rows(sample_copy, tops)
    named = "SELECT topic_id, name FROM louvain_hierarchy"
    names = set(rows(sample_copy, named))
    [(day,)] = rows(sample_copy, "SELECT max(log_date) - 1 FROM source_days")
    sample_copy.settings.write_text(f"[window]\nas_of = {day}")
    build(sample_copy, "louvain_hierarchy")
    [(start, same_leaf)] = rows(sample_copy, "SELECT start, same_leaf FROM hierarchy_builds WHERE log_date = ?", day)
    assert start == "warm"
    assert same_leaf >= 0.9
    assert rows(sample_copy, tops) == before
    assert len(names & set(rows(sample_copy, named))) >= 0.9 * len(names)
