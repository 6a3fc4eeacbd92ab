"""The array helpers, against plain references."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors

from attention_assets.numerics import vectors as dense
from attention_assets.numerics.neighbours import nearest_neighbours, two_best
from attention_assets.numerics.sparse_rows import (
    latent_vectors,
    mean_of_others,
    ridge,
    scale,
    strongest,
    summed,
    unit_rows,
)
from attention_assets.numerics.vectors import DIMENSIONS, Directions, pack, unit, unpack


def directions(count, seed=0):
    return unit(np.random.default_rng(seed).normal(size=(count, DIMENSIONS)))


def random_matrix(shape, seed):
    return sparse.random_array(shape, density=0.1, format="csr", dtype=np.float32, rng=np.random.default_rng(seed))


def test_packing_keeps_cosines():
    vectors = directions(20)
    packed = unpack(pack(vectors))
    assert packed @ packed.T == pytest.approx(vectors @ vectors.T, abs=0.01)


def test_a_cosine_is_the_same_in_any_batch():
    centres, vectors = directions(70), directions(300, seed=1)
    together = Directions(centres).cosines(vectors)
    assert together == pytest.approx(vectors @ centres.T, abs=0.005)
    assert np.array_equal(together, np.vstack([Directions(centres).cosines(vector[None]) for vector in vectors]))


def test_nearest_neighbours_are_scikit_learns(monkeypatch):
    monkeypatch.setattr("attention_assets.numerics.neighbours.TILE", 70)
    vectors = unpack(pack(directions(600)))
    distances, _ = NearestNeighbors(n_neighbors=5, metric="cosine").fit(vectors).kneighbors()
    nearest, cosines = nearest_neighbours(vectors, 5)
    assert cosines == pytest.approx(1 - distances, abs=1e-5)
    assert cosines == pytest.approx(np.einsum("id,ikd->ik", vectors, vectors[nearest]), abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_ridge_is_scikit_learns_around_the_prior(seed):
    random, features = np.random.default_rng(seed), unit_rows(random_matrix((200, 40), seed))
    targets, prior = (random.normal(size=(rows, 3)).astype(np.float32) for rows in (200, 40))
    weights = random.integers(0, 5, 200)
    theirs = Ridge(alpha=1, fit_intercept=False).fit(features.toarray(), targets - features @ prior, weights)
    assert ridge(features, targets, weights, prior) == pytest.approx(theirs.coef_.T + prior, abs=1e-3)


def test_the_mean_of_others_leaves_a_row_itself_out():
    members, vectors = random_matrix((30, 12), 0), directions(30)
    cells, expected = members.toarray(), np.zeros_like(vectors)
    for row, column in zip(*cells.nonzero(), strict=True):
        others = cells[:, column] * (np.arange(30) != row)
        expected[row] += cells[row, column] / cells[row].sum() * (others @ vectors) / (others.sum() + 1)
    assert mean_of_others(members, vectors) == pytest.approx(expected, abs=1e-5)


def test_rows_that_share_columns_get_alike_latent_vectors():
    counts = sparse.csr_array(np.array([[1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]], np.float32))
    vectors = latent_vectors(counts, 2, seed=0)
    assert vectors @ vectors[0] == pytest.approx([1, 1, 0, 0], abs=1e-3)


def test_the_strongest_entries_are_those_of_the_dense_matrix():
    matrix = random_matrix((20, 60), 0)
    dense = matrix.toarray()
    assert np.array_equal(strongest(matrix, 5).toarray(), np.where(dense >= np.sort(dense)[:, [-5]], dense, 0))


def test_sorting_a_scaled_matrix_leaves_the_original_alone():
    matrix = sparse.csr_array((np.array([1.0, 2.0]), np.array([1, 0]), np.array([0, 2])))
    scale(matrix, rows=np.ones(1)).sort_indices()
    assert matrix.toarray().tolist() == [[2, 1]]


def test_cosines_are_the_same_whether_bytes_or_floats_are_multiplied(monkeypatch):
    random = np.random.default_rng(0)
    # Rows of equal parts give the largest sums that there can be.
    rows, others = (np.vstack([random.normal(size=(n, 128)), np.ones(128), -np.ones(128)]) for n in (600, 37))
    by_floats = dense.Directions(others).cosines(rows)
    monkeypatch.setattr(dense, "MANY_PRODUCTS", 0)
    directions = dense.Directions(others)
    assert (directions.cosines(rows) == by_floats).all()
    assert "_session" in vars(directions)


@pytest.mark.parametrize("width", [1, 2, 31, 33, 200])
def test_the_two_best_of_each_row_are_those_of_a_stable_sort(width):
    random = np.random.default_rng(width)
    # Few values, so that there are many ties.
    scores = random.integers(-20, 20, (300, width)).astype(np.float32)
    bounds = np.unique([0, *random.integers(0, width, 3), width])
    columns, highest = two_best(scores, bounds)
    assert (columns == np.argsort(-scores, axis=1, kind="stable")[:, [0, min(1, width - 1)]]).all()
    assert (highest == np.maximum.reduceat(scores, bounds[:-1], axis=1)).all()


@pytest.mark.parametrize("width", [3, 128, 389])
def test_lengths_and_sums_of_packed_rows_agree_with_numpy(width):
    random = np.random.default_rng(width)
    vectors, sizes, rows = random.normal(size=(20, width)), random.random(20), random.integers(0, 20, 30)
    assert dense.lengths(vectors) == pytest.approx(np.linalg.norm(vectors, axis=1), rel=1e-5)
    packed = pack(vectors).to_numpy()
    sums = (packed / np.linalg.norm(packed, axis=1)[:, None] * sizes[:, None])[rows].reshape(10, 3, width).sum(axis=1)
    found = dense.sums_of_rows(np.arange(0, 31, 3), rows, packed, sizes)
    assert found == pytest.approx(sums / np.linalg.norm(sums, axis=1)[:, None], abs=1e-5)


@pytest.mark.parametrize("cells", [0, 5, 500])
def test_cells_are_summed_as_scipy_sums_them(cells):
    rows, columns, values = np.random.default_rng(cells).integers(1, 9, (3, cells))
    found = summed(rows, columns, values, (11, 9))
    assert (found.toarray() == sparse.coo_array((values, (rows, columns)), (11, 9)).toarray()).all()
    assert found.has_canonical_format
