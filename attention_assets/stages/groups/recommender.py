"""Scoring a capped set of sites for a block of users, and keeping the best."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from attention_assets.numerics.kernels import kernel
from attention_assets.numerics.sparse_rows import unit_rows

SHRINKAGE = 15.0
VECTOR_WEIGHT = 0.4
LEAST_MATCH = 0.04
"""So that a site that shares no attention with the user still ranks by its clicks."""
INTERESTS = 3
LEAST_SHARE = 0.25
"""An interest explains a mapping if it weighs at least this much of the strongest."""


@dataclass(frozen=True)
class ClickModel:
    """EASE: a ridge regression of each site's visits on those of the other sites, and here on the user's vector."""

    from_visits: np.ndarray
    from_vector: np.ndarray

    @classmethod
    def fit(cls, visits: sparse.csr_array, vectors: np.ndarray) -> "ClickModel":
        visits, features, sites = unit_rows(visits), _features(vectors), visits.shape[1]
        across = visits.T @ features
        gram = np.block([[(visits.T @ visits).toarray(), across], [across.T, features.T @ features]])
        gram[np.diag_indices_from(gram)] += SHRINKAGE
        inverse = np.linalg.inv(gram)
        weights = np.ascontiguousarray(inverse[:, :sites] / -np.diag(inverse)[:sites])
        np.fill_diagonal(weights, 0)
        return cls(weights[:sites], weights[sites:])

    def scores(self, visits: sparse.csr_array, vectors: np.ndarray, match: np.ndarray) -> np.ndarray:
        """How likely a click is, times how well the site matches the user's attentions."""
        likely = _features(vectors) @ self.from_vector
        likely += unit_rows(visits) @ self.from_visits
        return np.multiply(likely, match, out=likely, where=likely > 0)


def match(users: sparse.csr_array, sites_by_attention: sparse.csr_array) -> np.ndarray:
    """The cosine of each user and site, plus LEAST_MATCH."""
    found = np.full((users.shape[0], sites_by_attention.shape[1]), LEAST_MATCH, np.float32)
    _add_product(_parts(users), _parts(sites_by_attention), found)
    return found


def closeness(users: sparse.csr_array, sites: sparse.csr_array) -> np.ndarray:
    """Minus the Euclidean distance of each two profiles; minus infinity where either is empty."""
    products = np.zeros((users.shape[0], sites.shape[0]), np.float32)
    _add_product(_parts(users), _parts(sites.T.tocsr()), products)
    user_squares, site_squares = (np.where((s := m.power(2).sum(axis=1)) > 0, s, np.inf) for m in (users, sites))
    return -np.sqrt((user_squares[:, None] + site_squares - 2 * products).clip(min=0), dtype=np.float32)


def best(scores: np.ndarray, visits: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Users and sites: each user's `count` best unvisited sites, and as many visited ones that score as high."""
    return _best(scores, _parts(visits), count)


def explain(users: sparse.csr_array, sites: sparse.csr_array, user: np.ndarray, site: np.ndarray) -> np.ndarray:
    """For each pair, the columns that add most to its cosine, padded with -1. A user's pairs must be together."""
    return _explain(_parts(users), _parts(sites), users.shape[1], user.astype(np.int32), site.astype(np.int32))


def strongest(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Only the `count` largest values of each row."""
    cells = matrix.tocoo()
    order = np.lexsort((cells.col, -cells.data, cells.row))
    kept = order[np.arange(cells.nnz) - matrix.indptr[cells.row] < count]
    return sparse.csr_array((cells.data[kept], (cells.row[kept], cells.col[kept])), shape=matrix.shape)


Parts = tuple[np.ndarray, np.ndarray, np.ndarray]


def _parts(matrix: sparse.csr_array) -> Parts:
    """Always the same types, so that each kernel is compiled once."""
    return np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int32), np.asarray(matrix.data, "f")


def _features(vectors: np.ndarray) -> np.ndarray:
    """The constant lets the model learn how popular each site is."""
    return np.hstack([VECTOR_WEIGHT * vectors, np.ones((len(vectors), 1))], dtype=np.float32)


@kernel()
def _add_product(left: Parts, right: Parts, out: np.ndarray) -> None:
    (starts, columns, values), (right_starts, right_columns, right_values) = left, right
    for row in range(len(out)):
        for cell in range(starts[row], starts[row + 1]):
            middle, value = columns[cell], values[cell]
            for other in range(right_starts[middle], right_starts[middle + 1]):
                out[row, right_columns[other]] += value * right_values[other]


@kernel()
def _rank(value: float, item: int, values: np.ndarray, items: np.ndarray) -> None:
    """Put an item in a falling list whose last value it beats. Of equals, the earlier stays ahead."""
    place = len(values) - 1
    while place > 0 and values[place - 1] < value:
        values[place], items[place] = values[place - 1], items[place - 1]
        place -= 1
    values[place], items[place] = value, item


@kernel()
def _best(scores: np.ndarray, visits: Parts, count: int) -> tuple[np.ndarray, np.ndarray]:
    starts, visited_sites, _ = visits
    users, sites = np.empty(2 * count * len(scores), np.int32), np.empty(2 * count * len(scores), np.int32)
    visited = np.zeros(scores.shape[1], np.bool_)
    values, items = np.empty(count, np.float32), np.empty(count, np.int32)
    old_values, old_items = np.empty(count, np.float32), np.empty(count, np.int32)
    found = 0
    for user in range(len(scores)):
        values[:] = old_values[:] = bar = -np.inf
        for cell in range(starts[user], starts[user + 1]):
            site = visited_sites[cell]
            visited[site] = True
            if scores[user, site] > old_values[-1]:
                _rank(scores[user, site], site, old_values, old_items)
        for site in range(scores.shape[1]):
            if scores[user, site] > bar and not visited[site]:
                _rank(scores[user, site], site, values, items)
                bar = values[-1]
        for cell in range(starts[user], starts[user + 1]):
            visited[visited_sites[cell]] = False
        for place in range(count):
            for value, item in ((values[place], items[place]), (old_values[place], old_items[place])):
                if value >= bar and value > -np.inf:
                    users[found], sites[found] = user, item
                    found += 1
    return users[:found], sites[:found]


@kernel()
def _explain(users: Parts, sites: Parts, width: int, user: np.ndarray, site: np.ndarray) -> np.ndarray:
    (user_starts, user_columns, user_values), (site_starts, site_columns, site_values) = users, sites
    found = np.full((len(user), INTERESTS), -1, np.int32)
    weights, values = np.zeros(width, np.float32), np.empty(INTERESTS, np.float32)
    for pair in range(len(user)):
        cells = range(user_starts[user[pair]], user_starts[user[pair] + 1])
        if pair == 0 or user[pair] != user[pair - 1]:
            for cell in cells:
                weights[user_columns[cell]] = user_values[cell]
        values[:] = 0
        for cell in range(site_starts[site[pair]], site_starts[site[pair] + 1]):
            value = weights[site_columns[cell]] * site_values[cell]
            if value > values[-1]:
                _rank(value, site_columns[cell], values, found[pair])
        for place in range(INTERESTS):
            if values[place] < LEAST_SHARE * values[0]:
                found[pair, place] = -1
        if pair + 1 == len(user) or user[pair] != user[pair + 1]:
            for cell in cells:
                weights[user_columns[cell]] = 0
    return found
