from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from attention_assets.numerics.louvain import absorb_small, communities, louvain_levels, refine
from attention_assets_tests.network.graphs import cliques, graph_of, planted, sets_of


@pytest.mark.parametrize("resolution", [0.7, 1.0, 2.0])
def test_modularity_is_as_high_as_that_of_networkx(resolution):
    ours, theirs = [], []
    for seed in range(6):
        reference = planted(seed)
        labels = communities(graph_of(reference), seed, resolution)
        ours.append(nx.community.modularity(reference, sets_of(labels), resolution=resolution))
        assert graph_of(reference).modularity(labels, resolution) == pytest.approx(ours[-1])
        found = nx.community.louvain_communities(reference, resolution=resolution, seed=seed)
        theirs.append(nx.community.modularity(reference, found, resolution=resolution))
    assert np.mean(ours) >= 0.995 * np.mean(theirs)


def test_levels_are_nested_and_each_is_better():
    graph = graph_of(nx.ring_of_cliques(60, 4))
    levels = louvain_levels(graph, 0)
    assert len(levels) >= 2
    assert sets_of(levels[0]) == sets_of(np.arange(240) // 4)
    for finer, coarser in pairwise(levels):
        assert all(any(part <= whole for whole in sets_of(coarser)) for part in sets_of(finer))
        assert graph.modularity(coarser) > graph.modularity(finer)


def test_the_seed_decides_the_result():
    graph = graph_of(nx.gnm_random_graph(200, 900, seed=1))
    assert communities(graph, 3).tolist() == communities(graph, 3).tolist() != communities(graph, 4).tolist()


@pytest.mark.parametrize("weight", [1.0, 0.1, 1 / 3, 1e-6, 12345.678])
def test_louvain_ends_where_all_edges_weigh_the_same(weight):
    reference = nx.Graph()
    pairs = [(0, 1), (0, 2), (0, 5), (0, 6), (1, 2), (1, 4), (2, 3), (2, 5), (2, 6), (3, 4)]
    reference.add_edges_from(pairs, weight=weight)
    graph = graph_of(reference)
    assert all(graph.modularity(communities(graph, seed)) > 0.1 for seed in range(30))


def test_communities_are_connected():
    for seed in range(10):
        reference = nx.barabasi_albert_graph(300, 2, seed=seed)
        found = sets_of(communities(graph_of(reference), seed))
        assert all(nx.is_connected(reference.subgraph(nodes)) for nodes in found)


@pytest.mark.parametrize(("pull", "moves"), [(1.1, False), (2.0, True)])
def test_inertia_holds_a_node_against_a_small_gain(pull, moves):
    reference = cliques(6, 6)
    reference.add_weighted_edges_from([(12, 0, 1.0), (12, 6, pull)])
    labels = refine(graph_of(reference), np.array([0] * 6 + [1] * 6 + [0]), np.full(13, 0.08), 0, 1.0, [])
    assert labels[12] == labels[6 if moves else 0]


def test_a_part_moves_as_a_whole_where_no_single_node_would():
    reference = cliques(8, 8, 4)
    reference.add_edges_from([(16, 0), (17, 8), (18, 9), (19, 10)])
    graph, start, parts = graph_of(reference), np.repeat([0, 1, 0], [8, 8, 4]), np.repeat([0, 1, 2], [8, 8, 4])
    assert refine(graph, start, np.zeros(20), 0, 1.0, [])[16] == 0
    assert refine(graph, start, np.zeros(20), 0, 1.0, [parts])[16:].tolist() == [1] * 4


def test_a_small_community_joins_its_best_neighbour_unless_it_has_none():
    reference = cliques(4, 4, 2, 2)
    reference.add_edges_from([(8, 0), (8, 4), (9, 5)])
    labels = absorb_small(graph_of(reference), np.repeat(np.arange(4, dtype=np.int32), [4, 4, 2, 2]), 3)
    assert labels.tolist() == [0] * 4 + [1] * 6 + [2] * 2


def test_triangles_equal_those_of_networkx():
    reference = nx.gnm_random_graph(60, 200, seed=2)
    expected = [bool(nx.common_neighbors(reference, *edge)) for edge in sorted(map(sorted, reference.edges))]
    assert graph_of(reference).in_triangle().tolist() == expected
