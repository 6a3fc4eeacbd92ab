"""Each topic's audience, its searches, and what it gathers around."""

import polars as pl

from attention_assets.engine.shards import shards_for
from attention_assets.engine.step import Build
from attention_assets.numerics.hashing import encoded
from attention_assets.stages.topics.counting import BYTES_PER_ROW, Tree
from attention_assets.stages.topics.sites import fill_sites
from attention_assets.stages.topics.tables import TOPIC_SUMMARIES
from attention_assets.stages.topics.trends import fill_trends
from attention_assets.wordnet.lexicon import load_lexicon


def build_summaries(build: Build) -> None:
    topics = build.frame("SELECT topic_id, parent_id FROM louvain_hierarchy")
    if topics.is_empty():
        build.notes.append("There are no topics to describe.")
        return
    tree = Tree(topics)
    fill_trends(build, tree)
    fill_sites(build, tree)
    _fill_summaries(build, tree)


def _fill_summaries(build: Build, tree: Tree) -> None:
    """Reads the attentions and sites of the topics."""
    shards = shards_for(build, build.value("SELECT count(*) FROM user_topics"), BYTES_PER_ROW)
    audience = shards.send(f"SELECT hash(user_id) % {len(shards)} AS shard, user_id, topic_id FROM user_topics")
    audiences = pl.concat(shards.map(lambda shard: _count_users(tree, audience[shard])))
    leaders = build.frame(
        "SELECT topic_id, rank, attention, synset, t.users FROM topic_attentions t JOIN attentions USING (attention)"
    )
    summaries = (
        build.frame(
            """WITH leaves AS (
                SELECT topic_id, count(*) AS searches, count(*) FILTER (kind = 'site') AS for_sites
                FROM search_topics GROUP BY ALL
            ), counted AS (
                SELECT ancestor_id AS topic_id, coalesce(sum(searches), 0)::BIGINT AS searches,
                    coalesce(sum(for_sites), 0)::BIGINT AS site_searches
                FROM topic_paths LEFT JOIN leaves USING (topic_id) GROUP BY ALL
            )
            SELECT topic_id, parent_id, searches, site_searches, searches / (SELECT sum(searches) FROM leaves) AS share,
                site, coalesce(users, 0) AS site_users, coalesce(share, 0) AS share_of_site,
                list_contains($given::TEXT[], name) AS renamed
            FROM louvain_hierarchy JOIN counted USING (topic_id)
            LEFT JOIN (FROM topic_sites WHERE rank = 1) USING (topic_id)""",
            given=list(build.overrides.topic_names.values()),
        )
        .join(audiences.group_by("topic_id").agg(users=pl.sum("count")), on="topic_id", how="left")
        .with_columns(pl.col("users").fill_null(0))
        .join(_leaders(leaders), on="topic_id", how="left")
    )
    build.insert(TOPIC_SUMMARIES, _with_focus(summaries).select(TOPIC_SUMMARIES.column_names))


def _count_users(tree: Tree, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.select("topic_id", user=encoded(rows["user_id"])[0], everyone=0)
    return tree.count_distinct(rows.sort("user"), "user", per="everyone")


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
    """A site, if it and the topic share most of their users. Otherwise the most telling attention decides."""
    is_root = pl.col("parent_id").is_null()
    is_site = (pl.col("site_users") * 2 > pl.col("users")) & (pl.col("share_of_site") > 0.5)
    kind = pl.when(is_site).then(pl.lit("site")).when("leader_is_name").then(pl.lit("name"))
    focus = pl.when(is_site).then("site").when("leader_is_name").then("leader")
    return summaries.with_columns(
        kind=pl.when(~is_root).then(kind.otherwise(pl.lit("concept"))),
        focus=pl.when(~is_root).then(focus.otherwise(pl.coalesce("concept", "leader"))),
    )
