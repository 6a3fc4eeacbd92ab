"""The steps `user_profiles` and `site_profiles`. Each counts searches per cluster for a shard of owners at a time."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.shards import Shard
from attention_assets.engine.step import Build, Fit, Step
from attention_assets.engine.table import Table
from attention_assets.stages.ingest.tables import CLEANED_LOG
from attention_assets.stages.keywords.tables import (
    CLICKED_SITES,
    KEYWORDS,
    QUERY_KEYWORDS,
    SEARCH_CLICKS,
    SEARCH_KEYWORDS,
    SEARCHERS,
)
from attention_assets.stages.profiles.owners import Sites, Users, age_column, read_sites, read_users, stale_users
from attention_assets.stages.profiles.searches import by_keyword, decay, lacks_users
from attention_assets.stages.profiles.settings import Profiles
from attention_assets.stages.profiles.tables import CLUSTER_TOTALS, SITE_PROFILES, USER_PROFILES
from attention_assets.stages.profiles.weights import profiles, with_inherited
from attention_assets.stages.taxonomy.clustering import general_model
from attention_assets.stages.taxonomy.tables import CLUSTER_LINKS, CLUSTER_SUMMARIES, CLUSTERS, NUMBERED_CLUSTERS

DECAY_FLOOR = 2.0**-100
"""The least that an old search counts."""
_KEYWORD_CLUSTERS = f"""SELECT keyword_id, cluster
    FROM keywords JOIN clusters USING (synset) JOIN ({NUMBERED_CLUSTERS}) USING (cluster_id)"""


def fit_totals(build: Build) -> None:
    ids = _cluster_ids(build)
    clusters, ages, searches = build.frame(
        f"""SELECT cluster, {age_column(build)}, count(*)
        FROM search_keywords JOIN ({_KEYWORD_CLUSTERS}) USING (keyword_id) GROUP BY ALL ORDER BY ALL"""
    )
    weights = searches.to_numpy() * decay(ages.to_numpy(), build.settings[Profiles].half_life_days, floor=DECAY_FLOOR)
    totals = general_model(clusters.to_numpy(), weights, len(ids))
    build.insert(CLUSTER_TOTALS, pl.DataFrame({"cluster_id": ids, "searches": totals}))


def build_user_profiles(build: Build) -> None:
    if not lacks_users(build, USER_PROFILES) and _has_clusters(build, USER_PROFILES):
        _write_profiles(build, USER_PROFILES, read_users(build, stale_users(build)))


def build_site_profiles(build: Build) -> None:
    if _has_clusters(build, SITE_PROFILES):
        _write_profiles(build, SITE_PROFILES, read_sites(build))
        if not build.value("SELECT count(*) FROM site_profiles"):
            build.notes.append("`site_profiles` is empty because no search for a WordNet noun has a click.")


def profiles_of(build: Build, owners: Users | Sites) -> Callable[[Shard], sparse.csr_array]:
    """Gives the profiles of a shard's owners, with a column for each of `NUMBERED_CLUSTERS`."""
    ids, totals = build.frame(
        f"SELECT cluster_id, searches FROM cluster_totals NATURAL JOIN ({NUMBERED_CLUSTERS}) ORDER BY cluster"
    )
    hierarchy = with_inherited(build.frame("FROM cluster_links"), ids.to_numpy())
    everyone, of_keyword = totals.to_numpy() @ hierarchy, by_keyword(build, _KEYWORD_CLUSTERS)
    searched = owners.searches(of_keyword)

    def of_shard(shard: Shard) -> sparse.csr_array:
        own = owners.counts(shard, searched(shard), len(ids), DECAY_FLOOR)
        weights = profiles(own, everyone, hierarchy)
        weights.data = weights.data.astype(np.float32)
        weights.data[weights.data < build.settings[Profiles].min_weight] = 0
        weights.eliminate_zeros()
        return weights

    return of_shard


def _write_profiles(build: Build, table: Table, owners: Users | Sites) -> None:
    ids, of_shard = _cluster_ids(build), profiles_of(build, owners)

    def rows_of(shard: Shard) -> pl.DataFrame:
        weights, numbers = of_shard(shard), owners.numbers(shard)
        owner = np.repeat(np.arange(numbers.start, numbers.stop, dtype=np.int32), np.diff(weights.indptr))
        return pl.DataFrame({"owner": owner, "cluster_id": ids.take(weights.indices), "weight": weights.data})

    owners.write(table, rows_of)


def _cluster_ids(build: Build) -> np.ndarray:
    return build.frame(f"{NUMBERED_CLUSTERS} ORDER BY cluster")["cluster_id"].to_numpy()


def _has_clusters(build: Build, table: Table) -> bool:
    """If there are none, it notes that `table` stays empty."""
    if not (count := build.value("SELECT count(*) FROM cluster_summaries")):
        build.notes.append(f"`{table.name}` is empty because there are no clusters.")
    return bool(count)


_CLUSTERED = [CLUSTERS, CLUSTER_LINKS, CLUSTER_SUMMARIES, QUERY_KEYWORDS, KEYWORDS, SEARCH_KEYWORDS]
NEEDED_FOR_PROFILES = [*_CLUSTERED, CLUSTER_TOTALS]
"""What `profiles_of` reads, apart from the owners."""

STEPS = [
    Step(
        [USER_PROFILES],
        build_user_profiles,
        group="profiles",
        fit=Fit(fit_totals, [CLUSTER_TOTALS], needs=_CLUSTERED),
        by="user_id",
        needs=[SEARCHERS, SEARCH_CLICKS],
        companions=[CLUSTER_TOTALS],
        settings=[Profiles],
        needs_a_log=True,
    ),
    Step(
        [SITE_PROFILES],
        build_site_profiles,
        group="profiles",
        by="site",
        needs=[*NEEDED_FOR_PROFILES, CLEANED_LOG, CLICKED_SITES, SEARCH_CLICKS],
        settings=[Profiles],
        needs_a_log=True,
    ),
]
