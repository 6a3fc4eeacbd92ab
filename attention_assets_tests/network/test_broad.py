from itertools import combinations

import networkx as nx
import numpy as np
import polars as pl
import pytest

from attention_assets.settings.network import Hierarchy
from attention_assets.stages.topics.broad import gather, with_broad_topics, without_broad_topics
from attention_assets.stages.topics.tree import grow
from attention_assets_tests.folders import build, rows
from attention_assets_tests.network.graphs import graph_of, sets_of

TOPS = np.arange(12, dtype=np.int32)


def ties(share):
    """Twelve topics in pairs. Each sends this share of its outside weight to its partner, the rest to all."""
    between = [(a, b, share if a // 2 == b // 2 else (1 - share) / 10) for a, b in combinations(range(12), 2)]
    return pl.DataFrame(between + [(a, a, 0.5) for a in range(12)], ["source", "target", "weight"], orient="row")


@pytest.mark.parametrize(
    ("share", "was_gathered", "is_gathered"),
    [(0.55, False, True), (0.45, False, False), (0.45, True, True), (0.38, True, False)],
)
def test_a_group_forms_above_half_and_stays_above_two_fifths(share, was_gathered, is_gathered):
    broad = gather(TOPS, ties(share), np.full(12, was_gathered), 0, 1.0)
    assert broad.tolist() == ((TOPS // 2).tolist() if is_gathered else [-1] * 12)


def test_topics_without_ties_between_them_stay_apart():
    inside = ties(0.5).filter(pl.col("source") == pl.col("target"))
    assert gather(TOPS, inside, np.zeros(12, bool), 0, 1.0).tolist() == [-1] * 12


def test_a_group_of_everything_is_no_topic():
    assert gather(TOPS, ties(0.55), np.zeros(12, bool), 0, 0.01).tolist() == [-1] * 12


@pytest.mark.parametrize("seed", range(4))
def test_broad_topics_keep_the_leaves_and_can_be_taken_out_again(seed):
    paths = grow(graph_of(nx.powerlaw_cluster_graph(400, 3, 0.5, seed=seed)), Hierarchy(), seed)
    broad = np.random.default_rng(seed).integers(-1, 2, paths.max() + 1)[paths[1]]
    gathered = with_broad_topics(paths, broad)
    assert sets_of(gathered[1]) == sets_of(np.where(broad >= 0, -1 - broad, paths[1]))
    assert gathered[-1].tolist() == paths[-1].tolist()
    assert without_broad_topics(gathered, broad >= 0).tolist() == paths.tolist()


def test_a_warm_start_keeps_the_broad_topics_and_the_leaves(sample_copy):
    tops = "SELECT topic_id FROM louvain_hierarchy WHERE depth = 1 ORDER BY 1"
    before = rows(sample_copy, tops)
    assert before == rows(sample_copy, "FROM broad_topics ORDER BY 1")
    [(day,)] = rows(sample_copy, "SELECT max(log_date) - 1 FROM source_days")
    sample_copy.settings.write_text(f"[window]\nas_of = {day}")
    build(sample_copy, "louvain_hierarchy")
    [(start, same_leaf)] = rows(sample_copy, "SELECT start, same_leaf FROM hierarchy_builds WHERE log_date = ?", day)
    assert start == "warm"
    assert same_leaf >= 0.9
    assert rows(sample_copy, tops) == before
