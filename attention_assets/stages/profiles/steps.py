"""The profiles of users and sites over the clusters, built for a shard of the owners at a time."""

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.shards import Shard, ShardedFrame
from attention_assets.engine.step import Build, Step
from attention_assets.engine.table import Table
from attention_assets.stages.ingest.tables import CLEANED_LOG
from attention_assets.stages.keywords.tables import CLICKED_SITES, KEYWORDS, QUERY_KEYWORDS, SEARCH_KEYWORDS, SEARCHERS
from attention_assets.stages.profiles.searches import Searches, by_keyword, searches_in_parts, site_bounds, translated
from attention_assets.stages.profiles.settings import Profiles
from attention_assets.stages.profiles.tables import SITE_PROFILES, USER_PROFILES
from attention_assets.stages.profiles.weights import profiles, share_matrix
from attention_assets.stages.taxonomy.tables import CLUSTER_LINKS, CLUSTER_SUMMARIES, CLUSTERS

BYTES_PER_ROW = 400
"""A searched keyword becomes a row for its cluster and for each above it."""

# Numbered by seed, not by id: ids depend on earlier builds, and the order of a float sum must not.
_NUMBER_CLUSTERS = """
    CREATE TEMP TABLE numbered AS
    SELECT cluster_id, (row_number() OVER (ORDER BY seed) - 1)::INTEGER AS cluster FROM cluster_summaries;
    CREATE TEMP TABLE keyword_clusters AS
    SELECT keyword_id, cluster FROM keywords JOIN clusters USING (synset) JOIN numbered USING (cluster_id)"""
_LINKS = """
    SELECT below.cluster AS child, above.cluster AS parent, distance
    FROM cluster_links JOIN numbered below USING (cluster_id) JOIN numbered above ON above.cluster_id = parent_id
    ORDER BY ALL"""
_TOTALS = """
    SELECT cluster, {age}, count(*) AS searches FROM search_keywords JOIN keyword_clusters USING (keyword_id)
    GROUP BY ALL ORDER BY ALL"""


class _Profiler:
    """A frame of hits has `owner` (a number), `cluster`, `age` in days, and `searches`."""

    def __init__(self, build: Build, table: Table) -> None:
        self._build, self._table, self._half_life = build, table, build.settings[Profiles].half_life_days
        build.db.execute(_NUMBER_CLUSTERS)
        self.ids = build.frame("SELECT cluster_id FROM numbered ORDER BY cluster")["cluster_id"].to_numpy()
        self._cluster_of = by_keyword(build, "FROM keyword_clusters")
        days_old = f"DATE '{build.last_day}' - log_date" if self._half_life else "0"
        self._age = f"({days_old})::INTEGER AS age"
        if not len(self.ids):
            build.notes.append(f"`{table.name}` is empty because there are no clusters.")

    def searched(self, searches: Searches, shard: Shard, column: str) -> pl.DataFrame:
        rows = searches.keywords(shard, f"{column}, keyword_id, {self._age}")
        return translated(rows, "keyword_id", self._cluster_of, "cluster")

    def write(self, searches: Searches, all_hits: ShardedFrame, bounds: np.ndarray, owners: str) -> int:
        """From each shard's `hits`; `owners` is a query for their `owner` and `name`. Returns the number of hits."""
        build, everyone = self._build, self._build.frame(_TOTALS.format(age=self._age))
        totals = np.bincount(everyone["cluster"], self._decayed(everyone), minlength=len(self.ids))
        shares = share_matrix(build.frame(_LINKS), totals)

        def rows_of(shard: Shard) -> tuple[pl.DataFrame, int]:
            first, end = bounds[shard.number : shard.number + 2].tolist()
            names = build.read(f"SELECT name FROM ({owners}) WHERE owner >= {first} AND owner < {end}").to_series()
            hits = all_hits[shard]
            if self._half_life:
                # Fractions add up to the same bits only in the same order.
                hits = hits.group_by("owner", "cluster", "age").sum().sort("owner", "cluster", "age")
            cells = hits["owner"].to_numpy() - first, hits["cluster"].to_numpy()
            weights = profiles(sparse.csr_array((self._decayed(hits), cells), (end - first, len(self.ids))), shares)
            owner = np.repeat(np.arange(end - first, dtype=np.uint32), np.diff(weights.indptr))
            columns = [names.rechunk().gather(owner), self.ids[weights.indices], weights.data.astype(np.float32)]
            rows = pl.DataFrame(dict(zip(self._table.column_names, columns, strict=True)))
            return rows.filter(pl.col("weight") >= build.settings[Profiles].min_weight), hits.height

        count = 0
        for rows, hits in searches.shards.map(rows_of):
            build.insert(self._table, rows)
            count += hits
        return count

    def _decayed(self, hits: pl.DataFrame) -> np.ndarray:
        """The floor keeps a profile for an owner whose searches are all very old."""
        return hits["searches"].to_numpy() * np.exp2(-np.minimum(hits["age"].to_numpy() / (self._half_life or 1), 100))


def build_user_profiles(build: Build) -> None:
    if not len((profiler := _Profiler(build, USER_PROFILES)).ids):
        return
    searches = searches_in_parts(build, BYTES_PER_ROW)

    def find_hits(shard: Shard) -> pl.DataFrame:
        return profiler.searched(searches, shard, "searcher_id AS owner").with_columns(searches=1)

    hits = searches.shards.store(find_hits)
    profiler.write(searches, hits, searches.bounds, "SELECT searcher_id AS owner, user_id AS name FROM searchers")


def build_site_profiles(build: Build) -> None:
    if not len((profiler := _Profiler(build, SITE_PROFILES)).ids):
        return
    searches = searches_in_parts(build, BYTES_PER_ROW)

    def find_hits(shard: Shard) -> pl.DataFrame:
        clicks = searches.clicks(shard, "search_id, site_id AS owner")
        hits = profiler.searched(searches, shard, "search_id").join(clicks, on="search_id")
        return hits.group_by("owner", "cluster", "age").len("searches")

    hits = searches.shards.regroup(find_hits, "owner", bounds := site_bounds(searches.shards))
    if not profiler.write(searches, hits, bounds, "SELECT site_id AS owner, site AS name FROM clicked_sites"):
        build.notes.append("`site_profiles` is empty because no search for a WordNet noun has a click.")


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
