"""The profiles of users and sites over the clusters, built for a batch of owners at a time."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.profiles.weights import profiles, share_matrix
from attention_assets.step import Build, Step
from attention_assets.tables.ingest import CLEANED_LOG
from attention_assets.tables.profiles import SITE_PROFILES, USER_PROFILES
from attention_assets.tables.senses import QUERY_KEYWORDS
from attention_assets.tables.table import Table
from attention_assets.tables.taxonomy import CLUSTERS

BYTES_PER_HIT = 3000
"""A searched keyword becomes a row for its cluster and for each above it, and the database needs room as well."""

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
    SELECT cluster, age, count(*) AS searches
    FROM (SELECT cluster, $last_day - log_date AS age FROM search_keywords JOIN keyword_clusters USING (keyword_id))
    GROUP BY ALL ORDER BY ALL"""


class _Source(NamedTuple):
    owner: str
    listed_in: str
    searches: str
    """`search_keywords`, joined to whatever gives it the owner's column."""


def build_user_profiles(build: Build) -> None:
    _write_profiles(build, USER_PROFILES, _Source("user_id", "search_keywords", "search_keywords"))


def build_site_profiles(build: Build) -> None:
    _write_profiles(
        build, SITE_PROFILES, _Source("site", "window_log", "search_keywords JOIN window_log USING (search_id)")
    )


def _write_profiles(build: Build, table: Table, source: _Source) -> None:
    build.db.execute(_NUMBER_CLUSTERS)
    ids = build.frame("SELECT cluster_id FROM numbered ORDER BY cluster")["cluster_id"].to_numpy()
    if not len(ids):
        build.notes.append(f"`{table.name}` is empty because there are no clusters.")
        return
    owners = _stage_hits(build, source)
    if not owners["hits"].sum():
        build.notes.append(f"`{table.name}` is empty because no search for a WordNet noun has a click.")
        return
    half_life = build.settings.profiles.half_life_days
    everyone = build.frame(_TOTALS, last_day=max(build.days))
    decayed = everyone["searches"].to_numpy() * _day_weights(everyone["age"].to_numpy(), half_life)
    shares = share_matrix(build.frame(_LINKS), np.bincount(everyone["cluster"], decayed, minlength=len(ids)))

    batch_of = pl.col("hits").cum_sum() // (build.settings.compute.memory // BYTES_PER_HIT)
    for _, batch in owners.group_by(batch_of.alias("batch"), maintain_order=True):
        weights = profiles(_counts(build, batch["number"], len(ids)), shares).tocoo()
        columns = [batch["owner"].gather(weights.row), ids[weights.col], weights.data.astype(np.float32)]
        rows = pl.DataFrame(dict(zip(table.column_names, columns, strict=True)))
        build.insert(table, rows.filter(pl.col("weight") >= build.settings.profiles.min_weight))


def _stage_hits(build: Build, source: _Source) -> pl.DataFrame:
    """Fill the table `hits` with numbers only, so that reading a batch of it is cheap. Returns the owners."""
    owner, listed_in, searches = source
    build.db.execute(f"""
        CREATE TEMP TABLE owners AS
        SELECT owner, (row_number() OVER (ORDER BY owner) - 1)::INTEGER AS number
        FROM (SELECT DISTINCT {owner} AS owner FROM {listed_in}) WHERE owner IS NOT NULL""")
    build.db.execute(
        f"""CREATE TEMP TABLE hits AS
            SELECT number, cluster, (? - search_keywords.log_date)::INTEGER AS age
            FROM {searches} JOIN keyword_clusters USING (keyword_id) JOIN owners ON owner = {owner}""",
        [max(build.days)],
    )
    return build.frame("""
        SELECT owner, number, coalesce(hits, 0) AS hits
        FROM owners LEFT JOIN (SELECT number, count(*) AS hits FROM hits GROUP BY number) USING (number)
        ORDER BY number""")


def _counts(build: Build, numbers: pl.Series, clusters: int) -> sparse.csr_array:
    """z for each of a run of owners."""
    first, last = numbers[0], numbers[-1]
    hits = build.frame("FROM hits WHERE number BETWEEN $first AND $last", first=first, last=last)
    if half_life := build.settings.profiles.half_life_days:
        # Fractions add up to the same bits only in the same order.
        hits = hits.sort("number", "cluster", "age")
    cells = hits["number"].to_numpy() - first, hits["cluster"].to_numpy()
    return sparse.csr_array((_day_weights(hits["age"].to_numpy(), half_life), cells), shape=(len(numbers), clusters))


def _day_weights(ages: np.ndarray, half_life: float | None) -> np.ndarray:
    """The floor keeps a profile for an owner whose searches are all very old."""
    return np.exp2(-np.minimum(ages / half_life, 100)) if half_life else np.ones(len(ages))


STEPS = [
    Step(
        [USER_PROFILES],
        build_user_profiles,
        group="profiles",
        needs=[CLUSTERS, QUERY_KEYWORDS],
        settings=["profiles"],
    ),
    Step(
        [SITE_PROFILES],
        build_site_profiles,
        group="profiles",
        needs=[CLUSTERS, QUERY_KEYWORDS, CLEANED_LOG],
        settings=["profiles"],
    ),
]
