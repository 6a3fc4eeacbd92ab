"""The steps `user_profiles` and `site_profiles`. Each counts searches per cluster for a shard of owners at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.database import age_sql
from attention_assets.engine.shards import Shard, Shards
from attention_assets.engine.step import Build, Step
from attention_assets.engine.table import Table
from attention_assets.stages.ingest.tables import CLEANED_LOG, HAS_USER
from attention_assets.stages.keywords.tables import CLICKED_SITES, KEYWORDS, QUERY_KEYWORDS, SEARCH_KEYWORDS, SEARCHERS
from attention_assets.stages.profiles.searches import by_keyword, decay, lacks_users, searches_in_shards, site_bounds
from attention_assets.stages.profiles.settings import Profiles
from attention_assets.stages.profiles.tables import SITE_PROFILES, USER_PROFILES
from attention_assets.stages.profiles.weights import profiles, with_inherited
from attention_assets.stages.taxonomy.clustering import general_model
from attention_assets.stages.taxonomy.tables import CLUSTER_LINKS, CLUSTER_SUMMARIES, CLUSTERS, NUMBERED_CLUSTERS

BYTES_PER_ROW = 400
"""The memory for one searched keyword, which becomes a row for its cluster and for each cluster above it."""
DECAY_FLOOR = 2.0**-100
"""The least that an old search counts."""


@dataclass(frozen=True)
class _Model:
    """The clusters, numbered from 0, and everyone's interest in them."""

    ids: np.ndarray
    of_keyword: np.ndarray
    """The cluster of each keyword_id, or -1."""
    hierarchy: sparse.csr_array
    everyone: np.ndarray
    """z + f. Unlike the columns of `cluster_summaries`, it obeys the half-life."""


def build_user_profiles(build: Build) -> None:
    if lacks_users(build, USER_PROFILES) or not (model := _read_model(build, USER_PROFILES)):
        return
    searches = searches_in_shards(build, BYTES_PER_ROW)

    def counts(shard: Shard) -> pl.DataFrame:
        rows = searches.keywords(shard, f"searcher_id AS owner, {_age(build)}", model.of_keyword, "cluster")
        return rows.with_columns(searches=1)

    users = f"SELECT searcher_id AS owner, if({HAS_USER}, user_id, NULL) AS name FROM searchers"
    _write_profiles(USER_PROFILES, model, users, searches.shards, searches.bounds, counts)


def build_site_profiles(build: Build) -> None:
    if not (model := _read_model(build, SITE_PROFILES)):
        return
    searches = searches_in_shards(build, BYTES_PER_ROW)
    shards, bounds = searches.shards, site_bounds(searches.shards)

    def counts(shard: Shard) -> pl.DataFrame:
        rows = searches.keywords(shard, f"search_id, {_age(build)}", model.of_keyword, "cluster")
        clicked = rows.join(searches.clicks(shard, "search_id, site_id AS owner"), on="search_id")
        return clicked.group_by("owner", "cluster", "age").len("searches")

    by_site = shards.regroup(counts, "owner", bounds)
    sites = "SELECT site_id AS owner, site AS name FROM clicked_sites"
    if not _write_profiles(SITE_PROFILES, model, sites, shards, bounds, lambda shard: by_site[shard]):
        build.notes.append("`site_profiles` is empty because no search for a WordNet noun has a click.")


def _read_model(build: Build, table: Table) -> _Model | None:
    """Without clusters it returns None, and notes that `table` stays empty."""
    ids = build.frame(f"{NUMBERED_CLUSTERS} ORDER BY cluster")["cluster_id"].to_numpy()
    if not len(ids):
        build.notes.append(f"`{table.name}` is empty because there are no clusters.")
        return None
    keyword_clusters = f"""SELECT keyword_id, cluster
        FROM keywords JOIN clusters USING (synset) JOIN ({NUMBERED_CLUSTERS}) USING (cluster_id)"""
    counts = build.frame(
        f"""SELECT cluster, {_age(build)}, count(*) AS searches
        FROM search_keywords JOIN ({keyword_clusters}) USING (keyword_id) GROUP BY ALL ORDER BY ALL"""
    )
    totals = general_model(counts["cluster"].to_numpy(), _decayed(build, counts), len(ids))
    hierarchy = with_inherited(build.frame("FROM cluster_links"), ids)
    return _Model(ids, by_keyword(build, keyword_clusters), hierarchy, totals @ hierarchy)


def _write_profiles(
    table: Table,
    model: _Model,
    owners: str,
    shards: Shards,
    bounds: np.ndarray,
    counts_of: Callable[[Shard], pl.DataFrame],
) -> bool:
    """Fill the table, and return whether any search counted.

    `owners` is a query for each `owner` (a number) and its `name`, without which it gets no row. `bounds` has the first
    owner of each shard. `counts_of` gives a shard's rows of `owner`, `cluster`, `age` and `searches`.
    """
    build, settings = shards.build, shards.build.settings[Profiles]

    def rows_of(shard: Shard) -> tuple[pl.DataFrame, bool]:
        first, end = bounds[shard.number : shard.number + 2].tolist()
        names = build.read(f"SELECT name FROM ({owners}) WHERE owner >= {first} AND owner < {end}").to_series()
        counts = counts_of(shard)
        if settings.half_life_days:
            # Fractions add up to the same bits only in the same order.
            counts = counts.group_by("owner", "cluster", "age").sum().sort("owner", "cluster", "age")
        cells = counts["owner"].to_numpy() - first, counts["cluster"].to_numpy()
        own = sparse.csr_array((_decayed(build, counts), cells), (end - first, len(model.ids)))
        weights = profiles(own, model.everyone, model.hierarchy)
        owner = np.repeat(np.arange(end - first, dtype=np.uint32), np.diff(weights.indptr))
        columns = [names.rechunk().gather(owner), model.ids[weights.indices], weights.data.astype(np.float32)]
        rows = pl.DataFrame(dict(zip(table.column_names, columns, strict=True)))
        return rows.filter(pl.col("weight") >= settings.min_weight).drop_nulls(), counts.height > 0

    any_counted = False
    for rows, counted in shards.map(rows_of):
        build.insert(table, rows)
        any_counted |= counted
    return any_counted


def _age(build: Build) -> str:
    """SQL for the column `age`. Without a half-life it is 0, so that the counts of all days share a row."""
    return f"{age_sql(build.last_day) if build.settings[Profiles].half_life_days else '0::INTEGER'} AS age"


def _decayed(build: Build, counts: pl.DataFrame) -> np.ndarray:
    half_life = build.settings[Profiles].half_life_days
    return counts["searches"].to_numpy() * decay(counts["age"].to_numpy(), half_life, floor=DECAY_FLOOR)


STEPS = [
    Step(
        [USER_PROFILES],
        build_user_profiles,
        group="profiles",
        needs=[CLUSTERS, QUERY_KEYWORDS, CLUSTER_LINKS, CLUSTER_SUMMARIES, KEYWORDS, SEARCH_KEYWORDS, SEARCHERS],
        settings=[Profiles],
        needs_a_log=True,
    ),
    Step(
        [SITE_PROFILES],
        build_site_profiles,
        group="profiles",
        needs=[
            CLUSTERS,
            QUERY_KEYWORDS,
            CLEANED_LOG,
            CLICKED_SITES,
            CLUSTER_LINKS,
            CLUSTER_SUMMARIES,
            KEYWORDS,
            SEARCH_KEYWORDS,
            SEARCHERS,
        ],
        settings=[Profiles],
        needs_a_log=True,
    ),
]
