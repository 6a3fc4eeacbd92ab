"""The formulas that turn searches per cluster into a profile (thesis, section 6.3).

Their inputs z(c) and f(c) are also columns of `cluster_summaries`, so the taxonomy stage defines them:
see `general_model` and `inheritance` in `taxonomy/clustering.py`.
"""

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.stages.taxonomy.clustering import inheritance


def with_inherited(links: pl.DataFrame, ids: np.ndarray) -> sparse.csr_array:
    """The matrix that turns z into z + f, from the rows of `cluster_links` among the clusters `ids`."""
    return sparse.eye_array(len(ids), format="csr") + inheritance(links, ids)


def interest(own: sparse.csr_array, everyone: np.ndarray, hierarchy: sparse.csr_array) -> sparse.csr_array:
    """I(u, c): each owner's share of all the interest in each cluster. Thesis, Definitions 5 and 6.

        I(u, c) = (z_u(c) + f_u(c)) / (z(c) + f(c)),  where 0 / 0 is 0

    `own` has a row of z_u for each user or site, `everyone` is z + f, and `hierarchy` comes from `with_inherited`.
    Definition 5 is the case without links, where f is 0.

    >>> interest(sparse.csr_array([[1, 0]]), np.array([4, 10]), sparse.csr_array([[1, 2], [0, 1]])).toarray().tolist()
    [[0.25, 0.2]]
    """
    inverse = np.divide(1, everyone, out=np.zeros(len(everyone)), where=everyone > 0)
    return own @ sparse.csr_array(hierarchy * inverse)


def profiles(own: sparse.csr_array, everyone: np.ndarray, hierarchy: sparse.csr_array) -> sparse.csr_array:
    """The profile of each user (thesis, Definition 7) or site (Definition 8), from the arguments of `interest`.

        profile(u, c) = I(u, c) / max over clusters k of I(u, k)

    A user's z_u counts their own searches, and a site's counts the searches that led to it.
    """
    weights = interest(own, everyone, hierarchy)
    lengths = np.diff(weights.indptr)
    filled = lengths > 0
    weights.data /= np.repeat(np.maximum.reduceat(weights.data, weights.indptr[:-1][filled]), lengths[filled])
    return weights


def one_profile(clusters: pl.DataFrame, links: pl.DataFrame) -> np.ndarray:
    """The weight of each of `clusters` for one owner, from its `cluster_id`, `own` (z_u) and `everyone` (z + f)."""
    hierarchy = with_inherited(links, clusters["cluster_id"].to_numpy())
    own = sparse.csr_array(clusters["own"].to_numpy()[None])
    return profiles(own, clusters["everyone"].to_numpy(), hierarchy).toarray()[0]
