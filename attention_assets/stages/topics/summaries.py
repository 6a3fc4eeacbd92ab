"""Describing every topic, inner ones too: its demand by segment, its sites, audience and focus."""

import numpy as np
import polars as pl

from attention_assets.engine.database import among, key_of
from attention_assets.engine.shards import Shard, shards_for
from attention_assets.engine.step import Build
from attention_assets.numerics.kernels import kernel
from attention_assets.stages.ingest.cleaning import EMAIL
from attention_assets.stages.profiles.searches import joins_for, site_bounds
from attention_assets.stages.topics import tables
from attention_assets.stages.topics.views import PARENTS, segment_cells
from attention_assets.wordnet.lexicon import load_lexicon

LISTED_SITES = 10
"""`topic_sites` lists so many sites for a topic."""
BYTES_PER_ROW = 200
"""The memory that a row takes while its shard is counted."""

SUMMARIES_ONLY = "site_searches, anonymous, conversion_rate"
"""The columns of `figures_sql` that the tables by day and by segment lack."""


class TopicTree:
    """Counts distinct users for every topic, from rows about leaves. SQL would repeat each row for each ancestor."""

    def __init__(self, topics: pl.DataFrame) -> None:
        """`topics` has topic_id and parent_id."""
        ordered = topics.sort("topic_id")
        self.ids = ordered["topic_id"].to_numpy()
        parents = ordered["parent_id"].fill_null(-1).to_numpy()
        self.parents = np.where(parents < 0, -1, np.searchsorted(self.ids, parents))

    def count_distinct(self, rows: pl.DataFrame, unit: str, per: str, least: int = 1) -> pl.DataFrame:
        """For each value of `per` and each topic, the distinct `unit`s under it, where there are at least so many.

        Both columns are integers, and rows that agree in them are adjacent, `per` first. `topic_id` is the leaf.

        >>> tree = TopicTree(pl.DataFrame({"topic_id": [0, 1, 2], "parent_id": [None, 0, 0]}))
        >>> rows = pl.DataFrame({"day": [5, 5, 5], "user": [8, 8, 9], "topic_id": [1, 2, 2]})
        >>> sorted(tree.count_distinct(rows, "user", per="day").rows())
        [(5, 0, 2), (5, 1, 1), (5, 2, 2)]
        """
        place = np.zeros(self.ids[-1] + 1, np.int64)
        place[self.ids] = np.arange(len(self.ids))
        cells, units = (np.require(rows[name].to_numpy(), np.int64, ["C", "W"]) for name in (per, unit))
        cell, topic, count = _count_distinct(self.parents, cells, units, place[rows["topic_id"].to_numpy()], least).T
        return pl.DataFrame({per: cell, "topic_id": self.ids[topic], "count": count})


def build_figures(build: Build) -> None:
    """A new day keeps what was counted for the fitted sites. The rest is added up anew from small tables."""
    topics = build.frame(f"FROM {PARENTS}")
    if topics.is_empty():
        build.notes.append("There are no topics to describe.")
        return
    tree = TopicTree(topics)
    if build.is_update:
        build.db.execute(
            f"""DELETE FROM topic_figures; DELETE FROM topic_segments; DELETE FROM topic_sites;
            DELETE FROM listed_sites WHERE is_new;
            DELETE FROM site_topics
            WHERE {key_of("site")} NOT IN (SELECT {key_of("site")} FROM clicked_sites WHERE NOT applied)"""
        )
    else:
        _count_sites(build, tree, is_new=False)
    if build.applied_days:
        _count_sites(build, tree, is_new=True)
    build.insert(
        tables.TOPIC_SITES,
        f"""SELECT * EXCLUDE (score, is_new),
            row_number() OVER (PARTITION BY topic_id ORDER BY score DESC, site) AS rank
        FROM listed_sites QUALIFY rank <= {LISTED_SITES}""",
    )
    _write_segments(build)
    _write_figures(build, tree)


def build_summaries(build: Build) -> None:
    build.insert(
        tables.TOPIC_SUMMARIES,
        """SELECT topic_figures.*, list_contains($given::TEXT[], name) AS renamed
        FROM topic_figures JOIN louvain_hierarchy USING (topic_id)""",
        given=list(build.overrides.topic_names.values()),
    )


def figures_sql(build: Build, *by: str, days: str = "leaf_days") -> str:
    """SQL for the searches, rates and revenue of every topic that has a search, split by these columns."""
    has_clicks, has_revenue = build.frame(
        "SELECT count(*) FILTER (with_clicks > coalesce(unclicked, 0)) > 0, count(revenue) > 0 FROM leaf_days"
    ).row(0)
    columns = "".join(f"{column}, " for column in by)
    return f"""SELECT ancestor_id AS topic_id, {columns} sum(searches)::BIGINT AS searches,
            sum(site_searches)::BIGINT AS site_searches, coalesce(sum(anonymous), 0)::BIGINT AS anonymous,
            if({has_clicks}, coalesce(sum(unclicked), 0) / sum(with_clicks), NULL) AS no_click_rate,
            coalesce(sum(found_nothing), 0) / sum(with_results) AS no_result_rate,
            if({has_revenue}, coalesce(sum(revenue), 0), NULL)::DOUBLE AS revenue,
            if({has_revenue}, coalesce(sum(converted), 0) / sum(with_conversions), NULL) AS conversion_rate
        FROM {days} JOIN topic_paths USING (topic_id) GROUP BY ALL"""


def _write_segments(build: Build) -> None:
    """Write `topic_segments`. A rare value, or an e-mail address, may be one person's, so it is not named."""
    if not build.value("SELECT count(segments) FROM leaf_days"):
        return
    build.db.execute(
        f"""CREATE TEMP TABLE segment_values AS
        WITH typed AS (
            SELECT DISTINCT unnest(json_keys(segments)) AS segment, unnest(segments ->> '$.*') AS value
            FROM (SELECT DISTINCT segments FROM leaf_days)
        ), common AS (
            SELECT segment, value FROM search_topics JOIN {segment_cells("leaf_days", "typed")} ON segments = given
            WHERE NOT regexp_matches(value, $email)
            GROUP BY ALL HAVING count(DISTINCT user_id) + count(*) FILTER (user_id ISNULL) >= $least
        ), named AS (FROM common UNION ALL SELECT segment, NULL FROM typed)
        FROM {segment_cells("leaf_days", "named")}""",
        {"least": build.settings.min_users, "email": EMAIL},
    )
    days = "leaf_days JOIN segment_values ON segments IS NOT DISTINCT FROM given"
    build.insert(
        tables.TOPIC_SEGMENTS,
        f"""SELECT * EXCLUDE ({SUMMARIES_ONLY}),
            searches / sum(searches) OVER (PARTITION BY topic_id, segment) AS share
        FROM ({figures_sql(build, "segment", "value", days=days)})""",
    )


def _count_sites(build: Build, tree: TopicTree, is_new: bool) -> None:
    """The sites of the fitted days, or those that only the applied days have. A user counts once for a site."""
    days = build.applied_days if is_new else build.fit_days
    sites = f"(FROM clicked_sites WHERE applied = {is_new})"
    clicks = f"(FROM search_clicks SEMI JOIN {sites} USING (site_id) WHERE {among(days)})"
    searches = f"(FROM search_topics WHERE topic_id NOTNULL AND {among(days)})"
    count = build.value(f"SELECT count(*) FROM {clicks}")
    shards, pieces = shards_for(build, count, BYTES_PER_ROW), joins_for(build, count)
    queries = [
        f"""SELECT site_id, searcher_id, topic_id FROM (FROM {searches} WHERE {among(some)})
        JOIN (FROM {clicks} WHERE {among(some)}) USING (search_id)"""
        for some in (days[len(days) * at // pieces : len(days) * (at + 1) // pieces] for at in range(pieces))
    ]
    with build.joins_as_written():
        arrivals = shards.send(queries, "site_id", site_bounds(shards))

    def weights(shard: Shard) -> pl.DataFrame:
        users = arrivals[shard].unique().group_by("site_id", "topic_id").len()
        return users.select("site_id", "topic_id", weight=pl.col("len") / pl.sum("len").over("site_id"))

    def reached(shard: Shard) -> pl.DataFrame:
        rows = arrivals[shard].sort("site_id", "searcher_id")
        return tree.count_distinct(rows, "searcher_id", per="site_id", least=build.settings.min_users)

    weighted = shards.collect(weights)
    build.insert(tables.SITE_TOPICS, f"SELECT site, topic_id, weight FROM {weighted} JOIN {sites} USING (site_id)")
    counts = shards.collect(reached)
    # Sites rank by users times share, since a site that every topic leads to tells little about any.
    build.insert(
        tables.LISTED_SITES,
        f"""WITH listed AS MATERIALIZED (
            SELECT topic_id, site_id, site, count, count / users AS share, count * count / users AS score
            FROM {counts} JOIN {sites} USING (site_id)
            QUALIFY row_number() OVER (PARTITION BY topic_id ORDER BY score DESC, site_id) <= {LISTED_SITES}
        ), anonymous AS (
            SELECT ancestor_id AS topic_id, site_id, sum(stand_ins) AS stand_ins, sum(searches) AS searches FROM (
                SELECT topic_id, site_id, count(*) AS stand_ins, sum(searches) AS searches
                FROM {searches} JOIN {clicks} USING (search_id)
                WHERE user_id ISNULL AND site_id IN (SELECT site_id FROM listed) GROUP BY ALL
            ) JOIN topic_paths USING (topic_id) GROUP BY ALL
        )
        SELECT topic_id, site, share, score, {is_new} AS is_new, count - coalesce(stand_ins, 0) AS users,
            coalesce(searches, 0) AS anonymous_searches
        FROM listed LEFT JOIN anonymous USING (topic_id, site_id)""",
    )


def _write_figures(build: Build, tree: TopicTree) -> None:
    """Write `topic_figures`. It reads `topic_sites`, which must be written first."""
    shards = shards_for(build, build.value("SELECT count(*) FROM user_topics"), BYTES_PER_ROW)
    audience = shards.send(
        f"""SELECT user % {len(shards)} AS shard, *
        FROM (SELECT ({key_of("user_id")} >> 1)::BIGINT AS user, topic_id FROM user_topics)"""
    )
    audiences = pl.concat(shards.map(lambda shard: _count_users(tree, audience[shard])))
    leaders = build.frame(
        "SELECT topic_id, rank, attention, synset, t.users FROM topic_attentions t JOIN attentions USING (attention)"
    )
    summaries = (
        build.frame(
            f"""WITH counted AS (
                SELECT * REPLACE (coalesce(searches, 0) AS searches, coalesce(site_searches, 0) AS site_searches)
                FROM {PARENTS} LEFT JOIN ({figures_sql(build)}) USING (topic_id)
            )
            SELECT counted.*, searches / (SELECT sum(searches) FROM leaf_days) AS share,
                site, coalesce(users + anonymous_searches, 0) AS site_users, coalesce(share, 0) AS share_of_site
            FROM counted LEFT JOIN (FROM topic_sites WHERE rank = 1) USING (topic_id)"""
        )
        .join(audiences.group_by("topic_id").agg(users=pl.sum("count")), on="topic_id", how="left")
        .with_columns(pl.col("users").fill_null(0))
        .join(_leaders(leaders), on="topic_id", how="left")
    )
    build.insert(tables.TOPIC_FIGURES, _with_focus(summaries).select(tables.TOPIC_FIGURES.column_names))


def _count_users(tree: TopicTree, rows: pl.DataFrame) -> pl.DataFrame:
    return tree.count_distinct(rows.sort("user").with_columns(everyone=0), "user", per="everyone")


def _leaders(ranked: pl.DataFrame) -> pl.DataFrame:
    """Each topic's first attention, whether it is a name, and its first common noun. A WordNet instance is a name."""
    is_name = pl.col("synset").is_null()
    if ranked["synset"].is_not_null().any():
        lexicon = load_lexicon()
        is_name |= pl.col("synset").is_in(pl.Series(lexicon.names).filter(lexicon.is_instance).implode())
    is_concept = ~is_name & pl.col("synset").str.contains(r"\.n\.\d+$")
    return (
        ranked.sort("rank")
        .group_by("topic_id")
        .agg(
            leader=pl.first("attention"),
            leader_is_name=is_name.first(),
            concept=pl.col("attention").filter(is_concept).first(),
        )
    )


def _with_focus(summaries: pl.DataFrame) -> pl.DataFrame:
    """A topic gathers around a site if the two share most of their users. Otherwise its first attention decides."""
    is_root = pl.col("parent_id").is_null()
    is_site = (pl.col("site_users") * 2 > pl.col("users") + pl.col("anonymous").fill_null(0)) & (
        pl.col("share_of_site") > 0.5
    )
    kind = pl.when(is_site).then(pl.lit("site")).when("leader_is_name").then(pl.lit("name"))
    focus = pl.when(is_site).then("site").when("leader_is_name").then("leader")
    return summaries.with_columns(
        kind=pl.when(~is_root).then(kind.otherwise(pl.lit("concept"))),
        focus=pl.when(~is_root).then(focus.otherwise(pl.coalesce("concept", "leader"))),
    )


@kernel()
def _count_distinct(
    parents: np.ndarray, cells: np.ndarray, units: np.ndarray, leaves: np.ndarray, least: int
) -> np.ndarray:
    """Rows of cell, topic and count. It climbs from each leaf until a topic has already counted the unit."""
    counts, last_visit = np.zeros(len(parents), np.int64), np.full(len(parents), -1)
    touched = np.empty(len(parents), np.int64)
    found = [0][:0]  # An empty list whose type numba can infer.
    visit = used = 0
    for row in range(len(cells)):
        if row and (cells[row] != cells[row - 1] or units[row] != units[row - 1]):
            visit += 1
        topic = leaves[row]
        while topic >= 0 and last_visit[topic] != visit:
            last_visit[topic] = visit
            if not counts[topic]:
                touched[used] = topic
                used += 1
            counts[topic] += 1
            topic = parents[topic]
        if row + 1 == len(cells) or cells[row + 1] != cells[row]:
            for topic in touched[:used]:
                if counts[topic] >= least:
                    found.append(cells[row])
                    found.append(topic)
                    found.append(counts[topic])
                counts[topic] = 0
            used = 0
    return np.array(found).reshape(-1, 3)
