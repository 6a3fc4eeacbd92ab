"""Choosing each word's sense from its usual use, its place in the query and the query's other words."""

import numpy as np

from attention_assets.numerics.kernels import kernel
from attention_assets.stages.keywords.senses import load_signatures
from attention_assets.stages.keywords.spans import Terms

PART_WEIGHTS = np.log([1, 0.1, 0.7, 0.25])
"""For noun, verb, adjective and adverb. SemCor is prose; queries are mostly noun phrases."""
ROLE_WEIGHTS = np.log(np.array([[1, 0.25, 0.3, 0.5], [1, 0.7, 2, 1], [1, 15, 1, 2]]))
"""How much likelier than a noun each of those is to stand in each of the ROLES."""
CLUE_WEIGHT = 30
"""A word of ordinary weight in a sense's signature makes that sense about four times as likely."""


def prior_scores(terms: Terms) -> np.ndarray:
    return np.log(terms.senses["prior"].to_numpy()) + PART_WEIGHTS[terms.senses["part"].to_numpy()]


def role_scores(terms: Terms) -> np.ndarray:
    """A row for each role, with what it adds to the score of each of `terms.senses`."""
    return ROLE_WEIGHTS[:, terms.senses["part"].to_numpy()]


def senses_in_context(
    terms: Terms, query_starts: np.ndarray, term: np.ndarray, role: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each span, its row of `terms.senses`, and by how much the other words favour that row over any rival."""
    rivals = np.flatnonzero((np.diff(terms.starts) > 1)[terms.term]).astype(np.int32)
    signatures = load_signatures()[terms.senses["synset"].to_numpy()[rivals]].tocsc()
    signatures.sort_indices()
    clues = (
        signatures.indptr.astype(np.int32),
        rivals[signatures.indices],
        np.log1p(CLUE_WEIGHT * signatures.data),
    )
    scores = prior_scores(terms) + role_scores(terms)
    best = np.array([terms.best(row) for row in scores])
    return _choose(
        query_starts, term.copy(), role, terms.starts, terms.lemma, np.ascontiguousarray(scores), best, clues
    )


@kernel()
def _choose(
    query_starts: np.ndarray,
    term: np.ndarray,
    role: np.ndarray,
    starts: np.ndarray,
    lemma: np.ndarray,
    scores: np.ndarray,
    best: np.ndarray,
    clues: tuple,
) -> tuple[np.ndarray, np.ndarray]:
    """`clues` lists, for each lemma, the senses whose signature has it."""
    indptr, senses, weights = clues
    chosen, support = np.empty(len(term), np.int32), np.zeros(len(term), np.float32)
    gain = np.zeros(scores.shape[1], np.float32)
    for query in range(len(query_starts) - 1):
        for span in range(query_starts[query], query_starts[query + 1]):
            first, end, hinted = starts[term[span]], starts[term[span] + 1], False
            chosen[span] = best[role[span], term[span]]
            if end - first == 1:
                continue
            for other in range(query_starts[query], query_starts[query + 1]):
                clue = lemma[term[other]]
                if clue == lemma[term[span]]:
                    continue
                at, stop = indptr[clue], indptr[clue + 1]
                at += np.searchsorted(senses[at:stop], first)
                while at < stop and senses[at] < end:
                    gain[senses[at]] += weights[at]
                    at, hinted = at + 1, True
            if hinted:
                winner = first
                for sense in range(first, end):
                    if scores[role[span], sense] + gain[sense] > scores[role[span], winner] + gain[winner]:
                        winner = sense
                own, gain[winner] = gain[winner], 0
                chosen[span], support[span] = winner, max(own - gain[first:end].max(), 0)
                gain[first:end] = 0
    return chosen, support
