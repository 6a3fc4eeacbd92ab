import numpy as np
import polars as pl
import pytest
from scipy import sparse

from attention_assets.stages.profiles.weights import interest, profiles, with_inherited
from attention_assets.stages.taxonomy.clustering import cluster, link_clusters
from attention_assets_tests.taxonomy.references import plain_profile, random_tree


def test_the_profile_of_figures_6_2_to_6_4():
    links = pl.DataFrame(
        {"cluster_id": range(1, 7), "parent_id": [0, 0, 1, 1, 1, 1], "distance": [1.0, 1, 0.5, 0.5, 0.5, 0.5]}
    )
    hierarchy = with_inherited(links, np.arange(7))
    own, everyone = sparse.csr_array([[0, 0, 3, 4, 2, 1, 1]]), np.array([1, 1, 6, 6, 3, 2, 2]) @ hierarchy
    [shares] = interest(own, everyone, hierarchy).toarray()
    assert shares == pytest.approx([19 / 34, 16 / 27, 1 / 2, 2 / 3, 2 / 3, 1 / 2, 1 / 2])
    [profile] = profiles(own, everyone, hierarchy).toarray()
    assert profile == pytest.approx([0.838, 0.889, 0.75, 1, 1, 0.75, 0.75], abs=5e-4)


def test_a_batch_of_owners_without_nouns_has_no_rows():
    assert profiles(sparse.csr_array((3, 2)), np.ones(2), sparse.eye_array(2, format="csr")).nnz == 0


@pytest.mark.parametrize("seed", range(10))
def test_profiles_agree_with_the_recursive_definition(seed):
    tree = random_tree(seed, size=40)
    found = cluster(tree, 0.1 * seed)
    links = link_clusters(tree, found.cluster)
    counts = np.random.default_rng(seed).poisson(0.3, (5, len(found.seeds)))
    counts[[1, 4]] = 0
    hierarchy = with_inherited(links, np.arange(len(found.seeds)))
    weights = profiles(sparse.csr_array(counts), counts.sum(axis=0) @ hierarchy, hierarchy)
    plain_links = {(child, parent): distance for child, parent, distance in links.iter_rows()}
    for own, row in zip(counts, weights.toarray(), strict=True):
        expected = plain_profile(plain_links, dict(enumerate(counts.sum(axis=0))), own)
        assert {number: weight for number, weight in enumerate(row) if weight} == pytest.approx(expected)
    assert weights.data.all()
