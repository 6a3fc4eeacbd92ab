"""Choosing each word's sense from its usual use, its place in the query and the query's other words."""

import numpy as np

from attention_assets.senses.spans import Terms

PART_WEIGHTS = np.log([[1, 0.02, 0.2, 0.1], [1, 0.05, 1.5, 0.3], [1, 2, 1, 0.5]])
"""By role, for noun, verb, adjective and adverb. SemCor is prose; queries are mostly noun phrases."""


def best_by_role(terms: Terms, scores: np.ndarray) -> np.ndarray:
    """For each role and term, the row of `terms.senses` that scores best."""
    part = terms.senses["part"].to_numpy()
    return np.array(
        [np.lexsort((-(scores + weights[part]), terms.term))[terms.starts[:-1]] for weights in PART_WEIGHTS]
    )
