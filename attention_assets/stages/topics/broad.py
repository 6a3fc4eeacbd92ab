"""Broad topics: where Louvain finds too many top topics for one page, a level above gathers those that are alike."""

import numpy as np

from attention_assets.numerics.vectors import group_sums, unit

LEAST_SIMILARITY = 0.36
"""Topics that are less alike would make no sense as one."""
OWN_SHARE = 0.04
"""A topic with this share of the demand stays by itself."""
LEAST_SHARE = 0.003
HABIT = 0.75
"""What the previous build did counts as this share of its cost, so that nothing flickers."""
MOST_COMPARED = 1000
ALONE, LEFT_OVER = -1, -2
"""In place of a broad topic: a top topic that stays one, and one of the smallest, which share a heading."""


def gather(tops: np.ndarray, vectors: np.ndarray, demand: np.ndarray, before: np.ndarray, most: int) -> np.ndarray:
    """Each node's broad topic, given its top topic, its vector, its demand and its previous broad topic.

    It is Ward's method under cosine distance, so small topics join first. If that leaves too many, the smallest are
    `LEFT_OVER`.

    >>> vectors = np.array([[1, 0, 0, 0], [1, 0.1, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    >>> gather(np.arange(5), vectors, np.array([3, 3, 90, 2, 1]), np.full(5, ALONE), most=3).tolist()
    [0, 0, -1, -2, -2]
    """
    count = tops.max() + 1
    demands, groups = np.bincount(tops, demand), np.arange(count)
    # A sliver of the log is no heading, though there may be room for it.
    is_sliver = demands < LEAST_SHARE * demands.sum()
    if not most or (count <= most and not is_sliver.any()):
        return np.full(len(tops), ALONE, np.int32)
    former = np.array([_commonest(before[nodes]) for nodes in _members(tops)])
    centres = unit(group_sums(tops, vectors, np.sqrt(demand), count))
    large = np.sort(np.argsort(-demands, kind="stable")[:MOST_COMPARED])
    groups[large] = large[_merge(centres[large], demands[large], former[large], min(most, (~is_sliver).sum()))]
    broad = np.where(np.bincount(groups)[groups] > 1, groups, ALONE)
    sizes = np.bincount(groups, demands * np.where(former == LEFT_OVER, HABIT, 1))
    headings = np.argsort(-sizes, kind="stable")[: (sizes >= LEAST_SHARE * demands.sum()).sum()]
    if len(headings) < len(np.unique(groups)) or len(headings) > most:
        is_left = ~np.isin(groups, headings[: most - 1])
        # One topic alone needs no heading above it.
        broad[is_left] = LEFT_OVER if is_left.sum() > 1 else ALONE
    return broad[tops].astype(np.int32)


def _members(labels: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def _commonest(labels: np.ndarray) -> int:
    distinct, counts = np.unique(labels, return_counts=True)
    return distinct[counts.argmax()]


def _merge(centres: np.ndarray, demands: np.ndarray, former: np.ndarray, most: int) -> np.ndarray:
    """For each topic, the first of its group. Two groups are as alike as their topics are on average."""
    groups, weights = np.arange(len(demands)), np.sqrt(demands)
    is_open, is_sliver = np.ones(len(demands), bool), demands < LEAST_SHARE * demands.sum()
    is_small = demands * np.where(former >= 0, HABIT, 1) < OWN_SHARE * demands.sum()

    def costs_of(topic: int) -> np.ndarray:
        cosines, habit = centres @ centres[topic], np.where((former == former[topic]) & (former >= 0), HABIT, 1)
        costs = habit * (1 - cosines) * weights * weights[topic] / (weights + weights[topic])
        costs[topic] = np.inf
        is_allowed = np.where(is_sliver | is_sliver[topic], is_open, is_open & is_small & is_small[topic])
        return np.where(is_allowed & (cosines >= habit * LEAST_SIMILARITY), costs, np.inf)

    costs = np.array([costs_of(topic) for topic in range(len(groups))])
    for _ in range(len(groups) - most):
        if costs.min() == np.inf:
            break
        one, other = both = sorted(divmod(int(costs.argmin()), len(groups)))
        former[one] = former[both[weights[both].argmax()]]
        centres[one] = np.average(centres[both], axis=0, weights=weights[both])
        weights[one] += weights[other]
        groups[groups == other], is_open[other] = one, False
        is_sliver[one], is_small[one] = is_sliver[both].all(), is_small[both].all()
        costs[other] = costs[:, other] = np.inf
        costs[one] = costs[:, one] = costs_of(one)
    return groups


def with_broad_topics(paths: np.ndarray, broad: np.ndarray) -> np.ndarray:
    """The paths, with each broad topic put in under the root.

    >>> with_broad_topics(np.array([[0, 0, 0], [1, 2, 3]]), np.array([0, 0, -1])).tolist()
    [[0, 0, 0], [4, 4, 3], [1, 2, 3]]
    """
    lowered = np.vstack([paths[:1], paths.max() + 1 + np.where(broad == LEFT_OVER, broad.max() + 3, broad), paths[1:]])
    return _trimmed(np.where(broad != ALONE, lowered, np.vstack([paths, paths[-1:]])))


def without_broad_topics(paths: np.ndarray, gathered: np.ndarray) -> np.ndarray:
    """The paths, with the topic under the root taken out for the gathered nodes.

    >>> without_broad_topics(np.array([[0, 0, 0], [4, 4, 3], [1, 2, 3]]), np.array([True, True, False])).tolist()
    [[0, 0, 0], [1, 2, 3]]
    """
    raised = np.vstack([paths[:1], paths[2:], paths[-1:]])[: len(paths)]
    return _trimmed(np.where(gathered, raised, paths))


def _trimmed(paths: np.ndarray) -> np.ndarray:
    return paths[:-1] if len(paths) > 1 and np.array_equal(paths[-1], paths[-2]) else paths
