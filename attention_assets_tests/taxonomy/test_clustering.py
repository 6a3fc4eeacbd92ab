import numpy as np
import pytest

from attention_assets.stages.taxonomy.clustering import (
    SHORTLIST,
    candidate_thresholds,
    cluster,
    davies_bouldin,
    link_clusters,
    name_clusters,
    quality,
    sweep,
)
from attention_assets.stages.taxonomy.tree import Tree
from attention_assets_tests.taxonomy.references import (
    all_distances,
    plain_clusters,
    plain_davies_bouldin,
    plain_links,
    random_tree,
)


def test_the_distances_of_figure_5_7():
    tree = Tree([[], [0], [1], [0]], np.array([1, 2, 3, 2]))
    assert tree.distance(0, 2) == pytest.approx(1 / 2 + 1 / 3)
    assert tree.distance(3, 2) == pytest.approx(1 / 2 + 1 / 2 + 1 / 3)


def test_a_path_may_not_go_down_and_up_again():
    two_parents = Tree([[], [0], [0], [1, 2]], np.array([1, 2, 2, 3]))
    assert two_parents.distance(1, 2) == 1 > two_parents.distance(1, 3) + two_parents.distance(3, 2)


def test_the_thresholds_of_twenty_levels():
    thresholds = np.round(candidate_thresholds(20), 4)
    assert thresholds[:2] == pytest.approx([0.05, 0.103], abs=1e-3)
    assert thresholds[-6:] == pytest.approx([1.314, 1.514, 1.764, 2.097, 2.597, 3.597], abs=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_everything_agrees_with_the_plain_definitions(seed):
    tree = random_tree(seed)
    distances = all_distances(tree)
    assert [tree.distance(seed, node) for node in range(len(tree))] == pytest.approx(distances[seed])
    frequencies = np.random.default_rng(seed).integers(5, size=len(tree))
    for threshold in [0.0, *candidate_thresholds(tree.levels.max())]:
        seeds, groups = zip(*plain_clusters(tree, distances, threshold), strict=True)
        found = cluster(tree, threshold)
        assert found.seeds.tolist() == list(seeds)
        assert [np.flatnonzero(found.cluster == number).tolist() for number in range(len(seeds))] == list(groups)
        assert found.distance == pytest.approx(distances[found.seeds[found.cluster], np.arange(len(tree))])
        expected = sum(frequencies[group].sum() * (1 + tree.levels[group].sum()) for group in groups)
        assert quality(found.cluster, tree.levels, frequencies) == expected
        index = pytest.approx(plain_davies_bouldin(distances, groups)) if len(groups) > 1 else None
        assert davies_bouldin(tree, found.cluster) == index
        links = {(child, parent): far for child, parent, far in link_clusters(tree, found.cluster).iter_rows()}
        assert links == pytest.approx(plain_links(tree, distances, groups))


@pytest.mark.parametrize("second_parents", [0, 0.05])
def test_the_shortlist_finds_the_medoids_of_large_clusters(second_parents):
    tree = random_tree(1, size=300, second_parents=second_parents)
    distances = all_distances(tree)
    groups = [group for _, group in plain_clusters(tree, distances, 1.3)]
    assert max(map(len, groups)) > 2 * SHORTLIST
    assert davies_bouldin(tree, cluster(tree, 1.3).cluster) == pytest.approx(plain_davies_bouldin(distances, groups))


def test_the_sweep_takes_the_best_quality_without_a_giant_cluster():
    tree = random_tree(0, size=400)
    rows = sweep(tree, np.ones(len(tree)), largest_share=0.02)
    [chosen] = rows.filter("chosen").to_dicts()
    assert chosen["largest_cluster"] <= 50
    better = rows.filter(rows["quality"] > chosen["quality"])
    assert better["largest_cluster"].min() > 50
    assert sweep(tree, np.ones(len(tree)), largest_share=1).filter("chosen")["quality"].item() == rows["quality"].max()


def test_a_set_threshold_joins_the_sweep():
    tree = random_tree(0)
    rows = sweep(tree, np.ones(len(tree)), 0.02, fixed=0.123)
    assert rows.filter("chosen")["threshold"].to_list() == [0.123]
    assert rows.height == tree.levels.max() + 1


def test_names_use_no_rare_word_nor_a_concept_that_only_rare_words_brought():
    words = ["entity", "garment", "dress", "shirt", "kilt", "illness", "gout", "object"]
    tree = Tree([[], [7], [1], [1], [1], [0], [5], [0]], np.array([1, 3, 4, 4, 4, 2, 3, 2]))
    clusters, users = np.array([2, 0, 0, 0, 0, 1, 1, 2]), np.array([0, 0, 3, 9, 2, 0, 1, 5])
    names = name_clusters(tree, clusters, words, users, min_users=3)
    assert names == ["garment: shirt, dress", "entity (rarely searched)", "object"]


def test_the_head_of_a_name_lies_above_every_example():
    words = ["entity", "object", "person", "male", "man", "boy", "woman"]
    tree = Tree([[], [0], [1], [2], [3], [3], [2]], np.array([1, 2, 3, 4, 5, 5, 4]))
    names = name_clusters(tree, np.array([1, 1, 1, 0, 0, 0, 0]), words, np.array([0, 0, 0, 0, 8, 7, 9]), min_users=3)
    assert names[0] == "person: woman, man, boy"
