"""Vectors that place attentions by the company they keep, and what they tell about filler and loose ties."""

import numpy as np
from scipy.sparse import csr_array

from attention_assets.step import Spread

DIMENSIONS = 80
LANDMARKS = 20_000
"""The axes are learnt from so many attentions, over twice as many kinds of company. The rest are projected."""
CLOSEST = 4
"""An attention's tie is its mean likeness to so many of its closest companions."""
CLEAR_SIGN = 0.35
"""A sign of focus this strong is usual at least. In a very tidy log, a word of two subjects would else be filler."""
_BATCH = 500


def embed(company: csr_array, audience: np.ndarray, seed: int) -> np.ndarray:
    """Unit vectors from the SVD of positive pointwise mutual information. Without company, a vector is 0."""
    from sklearn.utils.extmath import randomized_svd

    columns = _largest(company.sum(axis=0), 2 * LANDMARKS)
    features = _unit_rows(_surprise(company[:, columns]))
    rows = _largest(audience, LANDMARKS)
    landmarks = csr_array(features[rows] * np.sqrt(audience[rows, None], dtype=np.float32))
    _, values, axes = randomized_svd(landmarks, DIMENSIONS, n_oversamples=40, n_iter=5, random_state=seed)
    vectors = features @ (axes.T / np.sqrt(np.maximum(values, 1e-3)))
    for part in _batches(len(vectors)):
        vectors[part] = _unit(vectors[part])
    known = np.asarray(vectors.any(axis=1, keepdims=True))
    # What all attentions have in common says nothing about any.
    common = vectors.sum(axis=0) / max(known.sum(), 1)
    for part in _batches(len(vectors)):
        vectors[part] = _unit((vectors[part] - common) * known[part])
    return vectors.astype(np.float32, copy=False)


def focus(company: csr_array, vectors: np.ndarray, common: np.ndarray, spread: Spread = map) -> np.ndarray:
    """How far each attention keeps to one subject, where 1 is the median of the `common` ones. Without evidence, 1.

    It is the mean of two signs: the attention is like the other words of its queries, and the sites to which it leads
    are like each other. A word counts once, so that one set phrase cannot hide a mixed company.
    """
    sites = company[:, len(vectors) :]
    site_vectors = _surprise(sites).T @ vectors
    for rows in _batches(len(site_vectors)):
        site_vectors[rows] = _unit(site_vectors[rows])

    def signs_of(rows: slice) -> list[np.ndarray]:
        words, visits, pooled = (
            company[rows, : len(vectors)].sign(),
            sites[rows].sum(axis=1),
            sites[rows] @ site_vectors,
        )
        by_words = _ratio(np.einsum("ij,ij->i", words @ vectors, vectors[rows]), words.sum(axis=1))
        return [by_words, _ratio(np.einsum("ij,ij->i", pooled, pooled) - visits, visits * (visits - 1))]

    signs = np.ma.masked_invalid(np.hstack([*spread(signs_of, _batches(len(vectors)))]))
    usual = np.ma.median(signs[:, common], axis=1, keepdims=True).clip(max=CLEAR_SIGN)
    return (signs / np.ma.masked_less_equal(usual, 0)).mean(axis=0).filled(1).clip(0)


def ties(companions: csr_array, vectors: np.ndarray, spread: Spread = map) -> np.ndarray:
    """Each attention's mean likeness to its closest companions. One that is missing counts 0.

    >>> ties(csr_array(np.array([[0, 1, 1], [1, 0, 0], [1, 0, 0]])), np.array([[1, 0], [1, 0], [0, 1]])).tolist()
    [0.25, 0.25, 0.0]
    """

    def tie(batch: slice) -> np.ndarray:
        rows, columns = (block := companions[batch, : len(vectors)]).nonzero()
        alike = np.maximum(np.einsum("ij,ij->i", vectors[batch][rows], vectors[columns]), 0)
        order = np.lexsort((-alike, rows))
        closest = order[np.arange(len(rows)) - block.indptr[rows] < CLOSEST]
        return np.bincount(rows[closest], alike[closest], block.shape[0]) / CLOSEST

    return np.concatenate([*spread(tie, _batches(len(vectors)))])


def _batches(count: int) -> list[slice]:
    return [slice(first, first + _BATCH) for first in range(0, count, _BATCH)]


def _surprise(counts: csr_array) -> csr_array:
    """Positive mutual information, times the logarithm of the count, since one user's pair is weak evidence."""
    background = counts.sum(axis=0) ** 0.75
    expected = np.repeat(counts.sum(axis=1), np.diff(counts.indptr)) * background[counts.indices] / background.sum()
    weights = np.maximum(np.log(counts.data / expected), 0) * np.log1p(counts.data)
    return csr_array((weights, counts.indices, counts.indptr), shape=counts.shape)


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return sums / np.where(counts > 0, counts, np.nan)


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-values, kind="stable")[:count])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _unit_rows(matrix: csr_array) -> csr_array:
    matrix.data /= np.repeat(np.maximum(np.sqrt(matrix.power(2).sum(axis=1)), 1e-9), np.diff(matrix.indptr))
    return matrix
