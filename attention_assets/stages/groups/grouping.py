"""Communities of users and categories of sites: k-means is fitted on a sample, and then places everyone."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TypeAlias

import numpy as np
import polars as pl
from scipy import sparse
from threadpoolctl import ThreadpoolController

from attention_assets.engine.ids import stable_ids
from attention_assets.engine.step import Build
from attention_assets.engine.table import Table
from attention_assets.language.titles import compose
from attention_assets.numerics.sparse_rows import scale
from attention_assets.numerics.vectors import pack, unit, unpack

SAMPLE = 10_000
"""k-means is fitted on this many owners, who must all be in the first batch."""
COUNTS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64)
"""The numbers of groups to try when the settings give none."""
NEARLY_AS_GOOD = 0.95
"""Fewer groups are preferred if their silhouette exceeds this share of the best."""
STARTS = 5
"""The final k-means keeps the best of this many starts."""
ITERATIONS = 40
"""Each start of k-means ends after this many iterations."""
LISTED = 10
"""A group lists this many of its attentions, and a category as many of its sites."""

Points: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class Population:
    """The users or the sites. Each function takes the numbers of consecutive rows of `owners`."""

    owners: pl.DataFrame
    """The owners to fit on come first."""
    batches: Iterable[np.ndarray]
    attentions: Callable[[np.ndarray], sparse.csr_array]
    """The owners' weights over the vocabulary."""
    sample_weights: Callable[[np.ndarray, sparse.csr_array], np.ndarray]
    """How much each owner counts in the fit, given also their attentions."""
    profiles: Callable[[np.ndarray], sparse.csr_array] | None
    """The owners' profiles over the clusters, if those are to be grouped instead of their vectors."""
    count: int | None
    """The number of groups, if the settings give it."""
    members: Table
    vectors: Table
    group_kind: str
    """The word in the name of a group that has no attention to show."""
    if_empty: str
    """The reason to give if no owner has an attention."""
    query_vectors: Callable[[np.ndarray], np.ndarray | float] = lambda _: 0.0
    """What whole queries add to the owners' vectors."""


def find_groups(build: Build, population: Population, vocabulary: pl.DataFrame) -> pl.DataFrame | None:
    """Find the communities of users (thesis, Definition 9) or the categories of sites (Definition 10).

        group(owner) = the k-means centre that is nearest to the owner's point

    In the thesis the point is the owner's profile. By default it is the sum of the vectors of the owner's attentions,
    less the mean of all owners. This writes the tables `population.members` and `population.vectors`, and returns each
    group's id, `size`, `attentions` and `name`. If there are no groups, it notes why and returns None.
    """
    table, (owner_column, id_column) = population.members, population.members.column_names[:2]
    sample, profiles = np.arange(min(SAMPLE, population.owners.height)), population.profiles
    if not len(sample) or not (sample_attentions := population.attentions(sample)).nnz:
        build.notes.append(f"`{table.name}` is empty because {population.if_empty}.")
        return None
    sample_weights = population.sample_weights(sample, sample_attentions)
    attention_vectors = unpack(vocabulary["vector"])
    # What all owners have in common tells none of them apart.
    mean = unit(sample_attentions @ attention_vectors).mean(axis=0)

    def describe(numbers: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame, Points]:
        """The owners with whether each `has_point`, the rows of their vectors, and the points to group them by."""
        attentions = population.attentions(numbers)
        has_vector = np.diff(attentions.indptr) > 0
        vectors = unit(unit(unit(attentions @ attention_vectors) - mean) + population.query_vectors(numbers))
        points = profiles(numbers) if profiles else vectors
        owners = population.owners[numbers].with_columns(has_point=points.sum(axis=1) > 0 if profiles else has_vector)
        return owners, owners.select(owner_column, pack(vectors)).filter(has_vector), points

    centres, assigned = None, []
    for owners, vectors, points in build.each(describe, population.batches):
        build.insert(population.vectors, vectors)
        if centres is None:
            if not len(fitted := sample[owners["has_point"].to_numpy()[sample]]):
                build.notes.append(f"`{table.name}` is empty because groups.by = profiles and there are none.")
                return None
            weights = np.ones(len(fitted)) if profiles else sample_weights[fitted]
            count = population.count or choose_count(points[fitted], weights, build.settings.seed)
            centres = _kmeans(points[fitted], weights, count, build.settings.seed, STARTS)
        assigned.append(owners.with_columns(group=nearest(points, centres)).filter("has_point"))

    members = pl.concat(assigned)
    ids = stable_ids(build, members.select("group", member=owner_column), table.name, id_column, owner_column)
    members = members.with_columns(pl.col("group").replace_strict(ids, return_dtype=pl.Int32).alias(id_column))
    build.insert(table, members.select(table.column_names))

    shown = vocabulary.filter(pl.col("users") >= build.settings.min_users).select("position", "attention")
    rows = scale(sample_attentions, sample_weights)[fitted]
    telling = telling_attentions(rows, members["group"].to_numpy()[: len(fitted)], shown)
    summaries = (
        members.group_by("group", id_column)
        .len("size")
        .join(telling, on="group", how="left")
        # The first of two namesakes keeps the plain name, so the order must not come from ids, which carry history.
        .sort("size", "group", descending=[True, False])
        .select(id_column, "size", pl.col("attentions").fill_null([]))
    )
    names = distinct_names(summaries[id_column].to_list(), summaries["attentions"].to_list(), population.group_kind)
    return summaries.with_columns(name=pl.Series(names))


def choose_count(points: Points, weights: np.ndarray, seed: int) -> int:
    """The fewest groups whose silhouette is nearly the best. With n points, at most sqrt(2 n) groups are tried."""
    counts = [count for count in COUNTS if count**2 <= 2 * points.shape[0]]
    scores = [silhouette(points, weights, _kmeans(points, weights, count, seed, 1)) for count in counts]
    return next((c for c, score in zip(counts, scores, strict=True) if score > NEARLY_AS_GOOD * max(scores)), 1)


def silhouette(points: Points, weights: np.ndarray, centres: np.ndarray) -> float:
    """The weighted mean silhouette under squared distance. Unlike scikit-learn's, it compares no pairs of points."""
    _, groups, sizes = np.unique(nearest(points, centres), return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return 0.0
    everyone = np.arange(len(groups))
    averaging = sparse.csr_array((1 / sizes[groups], (groups, everyone)))
    squares = (points * points).sum(axis=1)
    distances = squares[:, None] + averaging @ squares - 2 * _dense(points @ (averaging @ points).T)
    inside = distances[everyone, groups] * sizes[groups] / np.maximum(sizes[groups] - 1, 1)
    distances[everyone, groups] = np.inf
    outside = distances.min(axis=1)
    scores = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-6)
    return float(np.average(scores * (sizes[groups] > 1), weights=weights))


def nearest(points: Points, centres: np.ndarray) -> np.ndarray:
    """The centre at the least Euclidean distance from each point."""
    return np.argmax(points @ centres.T - (centres**2).sum(axis=1) / 2, axis=1)


def _kmeans(points: Points, weights: np.ndarray, count: int, seed: int, starts: int) -> np.ndarray:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    model = KMeans(min(count, points.shape[0]), n_init=starts, max_iter=ITERATIONS, random_state=seed)
    # It warns when there are fewer distinct points than groups; the spare groups simply stay empty.
    with _thread_pools().limit(limits=1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(points, sample_weight=weights).cluster_centers_


@cache
def _thread_pools() -> ThreadpoolController:
    """Cached, since finding the thread pools takes longer than a small fit. scikit-learn must load its own first."""
    import_module("sklearn.cluster")
    return ThreadpoolController()


def _dense(matrix: Points) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def telling_attentions(members: sparse.csr_array, groups: np.ndarray, shown: pl.DataFrame) -> pl.DataFrame:
    """For each `group`, the `attentions` that add most to its divergence from all rows of `members` together.

    `shown` has the position and the attention of each column that may be shown.
    """
    membership = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    mass = (membership @ members).tocoo()
    share = mass.data / mass.sum(axis=1)[mass.row]
    usual = mass.sum(axis=0)[mass.col] / mass.data.sum()
    # Adding 1 keeps the score positive and rising with the share, also where there is only one group.
    scores = pl.DataFrame({"group": mass.row, "position": mass.col, "score": share * np.log1p(share / usual) ** 2})
    return (
        scores.cast({"group": pl.Int64, "position": pl.Int32})
        .join(shown, on="position")
        .sort("score", "attention", descending=[True, False])
        .group_by("group")
        .agg(attentions=pl.col("attention").head(LISTED))
    )


def distinct_names(ids: list[int], attentions: list[list[str]], kind: str) -> list[str]:
    """A name for each group from its attentions, with its id added where the name would be taken or empty.

    >>> distinct_names([4, 5, 6], [["tide", "canoe"], ["tide", "canoe"], []], "Category")
    ['tide, canoe', 'tide, canoe #5', 'Category #6']
    """
    names: list[str] = []
    for group_id, telling in zip(ids, attentions, strict=True):
        name = compose(telling)
        names.append(name if name and name not in names else f"{name or kind} #{group_id}")
    return names
