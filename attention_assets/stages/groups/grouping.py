"""Communities of users and categories of sites: fitted on a sample, and everyone assigned in batches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.ids import stable_ids
from attention_assets.engine.step import Build
from attention_assets.engine.table import Table
from attention_assets.numerics.sparse_rows import scale, tf_idf, unit_rows
from attention_assets.numerics.vectors import DIMENSIONS, pack, unit, unpack
from attention_assets.stages.groups import matrices
from attention_assets.stages.groups import tables as tables
from attention_assets.stages.groups.kmeans import Points, find_centres, nearest
from attention_assets.stages.groups.naming import LISTED, distinct_names, telling_attentions
from attention_assets.stages.groups.settings import Groups
from attention_assets.stages.vectors.stored import load_subjects

SAMPLE = 10_000
CLICKS_PER_SITE = 40
HOST_WEIGHT = 0.5


@dataclass(frozen=True)
class Population:
    """Users or sites, those to fit on first."""

    kind: str
    group_kind: str
    if_empty: str
    owners: pl.DataFrame
    attentions: Callable[[np.ndarray], sparse.csr_array]
    """The weights of these owners over the vocabulary."""
    importance: Callable[[np.ndarray, sparse.csr_array], np.ndarray]
    """How much say each of these owners has in the fit."""
    by_queries: Callable[[np.ndarray], np.ndarray | float]
    """What whole queries add to these owners' vectors."""
    count: int | None
    members: Table
    vectors: Table


def build_user_communities(build: Build) -> None:
    vocabulary, users = matrices.load_vocabulary(build), matrices.number_users(build)
    counts, rarity = matrices.user_attentions(build), vocabulary["rarity"].to_numpy()
    population = Population(
        kind="user",
        group_kind="Community",
        if_empty="no user has an attention",
        owners=users,
        attentions=lambda numbers: tf_idf(counts.read(numbers), rarity),
        importance=lambda _, attentions: np.log1p(np.diff(attentions.indptr)),
        by_queries=lambda _: 0.0,
        count=build.settings[Groups].communities,
        members=tables.USER_COMMUNITIES,
        vectors=tables.USER_VECTORS,
    )
    if (summaries := _group(build, population, vocabulary)) is not None:
        build.insert(tables.COMMUNITIES, summaries.rename({"size": "users"}))


def build_site_categories(build: Build) -> None:
    vocabulary, sites = matrices.load_vocabulary(build), matrices.number_sites(build)
    own, around = matrices.site_attentions(build, CLICKS_PER_SITE)

    # Not weighed by rarity, as a user's are: it is the common words that say what kind of site it is.
    def attentions(numbers: np.ndarray) -> sparse.csr_array:
        host = unit_rows(matrices.host_words(sites["site"].gather(numbers), vocabulary))
        return unit_rows(own.read(numbers)) + unit_rows(around.read(numbers)) + HOST_WEIGHT * host

    subjects = load_subjects(build.frame)
    clicked = build.frame("SELECT number, vector FROM click_vectors JOIN numbered_sites USING (site) ORDER BY number")

    def by_queries(numbers: np.ndarray) -> np.ndarray:
        rows = clicked.filter(pl.col("number").is_between(numbers[0], numbers[-1]))
        found = np.zeros((len(numbers), DIMENSIONS), np.float32)
        found[rows["number"].to_numpy() - numbers[0]] = subjects.lean(unpack(rows["vector"]))
        return found

    population = Population(
        kind="site",
        group_kind="Category",
        if_empty="the log has no clicks from a search with a keyword",
        owners=sites,
        attentions=attentions,
        importance=lambda numbers, _: np.log1p(sites["users"].to_numpy()[numbers]),
        by_queries=by_queries,
        count=build.settings[Groups].categories,
        members=tables.SITE_CATEGORIES,
        vectors=tables.SITE_VECTORS,
    )
    if (summaries := _group(build, population, vocabulary)) is not None:
        top_sites = build.frame(
            f"""SELECT category_id, coalesce(min_by(site, number, {LISTED}) FILTER (s.users >= $least), []) AS top_sites
            FROM site_categories JOIN numbered_sites s USING (site) GROUP BY ALL""",
            least=build.settings.min_users,
        )
        summaries = summaries.join(top_sites, on="category_id", maintain_order="left")
        build.insert(tables.CATEGORIES, summaries.rename({"size": "sites"}))


def _group(build: Build, population: Population, vocabulary: pl.DataFrame) -> pl.DataFrame | None:
    """Write the vectors and the members. Returns each group's id, size, attentions and name, if there are groups."""
    table, (owner_column, id_column) = population.members, population.members.column_names[:2]
    sample = np.arange(min(SAMPLE, population.owners.height))
    meanings = unpack(vocabulary["vector"])
    if not len(sample) or not (sample_attentions := population.attentions(sample)).nnz:
        build.notes.append(f"`{table.name}` is empty because {population.if_empty}.")
        return None
    importance = population.importance(sample, sample_attentions)
    # What everyone has in common tells nobody apart.
    commonplace = unit(sample_attentions @ meanings).mean(axis=0)
    profiles = matrices.profiles(build, population.kind) if build.settings[Groups].by == "profiles" else None

    def place(numbers: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame, Points]:
        """The owners, with whether each is `known`; their vectors; and the points to group them by."""
        attentions = population.attentions(numbers)
        described = np.diff(attentions.indptr) > 0
        vectors = unit(unit(unit(attentions @ meanings) - commonplace) + population.by_queries(numbers))
        points = profiles.read(numbers) if profiles else vectors
        owners = population.owners[numbers].with_columns(known=points.sum(axis=1) > 0 if profiles else described)
        return owners, owners.select(owner_column, pack(vectors)).filter(described), points

    centres, assigned = None, []
    for owners, vectors, points in build.each(place, matrices.batches(population.owners.height)):
        build.insert(population.vectors, vectors)
        if centres is None:
            if not len(fitted := sample[owners["known"].to_numpy()[sample]]):
                build.notes.append(f"`{table.name}` is empty because groups.by = profiles and there are none.")
                return None
            weights = np.ones(len(fitted)) if profiles else importance[fitted]
            centres = find_centres(points[fitted], weights, population.count, build.settings.seed)
        assigned.append(owners.with_columns(group=nearest(points, centres)).filter("known"))

    members = pl.concat(assigned)
    ids = stable_ids(build, members.select("group", member=owner_column), table.name, id_column, owner_column)
    members = members.with_columns(pl.col("group").replace_strict(ids, return_dtype=pl.Int32).alias(id_column))
    build.insert(table, members.select(table.column_names))

    sayable = vocabulary.filter(pl.col("users") >= build.settings.min_users).select("position", "attention")
    rows = scale(sample_attentions, importance)[fitted]
    telling = telling_attentions(rows, members["group"].to_numpy()[: len(fitted)], sayable)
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
