"""From counts of searches in each cluster to profiles."""

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.stages.taxonomy.links import inheritance


def share_matrix(links: pl.DataFrame, totals: np.ndarray) -> sparse.csr_array:
    """Row k holds what one search in cluster k adds to I, its owner's share of each cluster. `totals` is z."""
    carried = sparse.eye_array(len(totals), format="csr") + inheritance(links, len(totals))
    everyone = totals @ carried
    scale = np.divide(1, everyone, out=np.zeros(len(totals)), where=everyone > 0)
    return sparse.csr_array(carried * scale)


def profiles(counts: sparse.csr_array, shares: sparse.csr_array) -> sparse.csr_array:
    """A row for each row of z counts, scaled so that its largest weight is 1."""
    weights = counts @ shares
    lengths = np.diff(weights.indptr)
    filled = lengths > 0
    weights.data /= np.repeat(np.maximum.reduceat(weights.data, weights.indptr[:-1][filled]), lengths[filled])
    return weights
