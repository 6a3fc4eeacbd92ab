"""Each topic's audience, its most telling attentions, and what it gathers around."""

from functools import partial

import polars as pl

from attention_assets.interests.naming import telling_attentions
from attention_assets.numerics.hashing import encoded
from attention_assets.parts import Part, parts_for
from attention_assets.step import Build
from attention_assets.tables.topics import TOPIC_ATTENTIONS, TOPIC_SUMMARIES
from attention_assets.topics.counting import BYTES_PER_ROW, Tree
from attention_assets.wordnet.lexicon import load_lexicon


def fill_attentions(build: Build, topics: pl.DataFrame) -> None:
    members = build.frame(
        """WITH inside AS (
            SELECT unnest([source, target]) AS attention, weight::DECIMAL(18, 6) AS weight FROM user_attention_network
            JOIN topic_members one ON one.attention = source JOIN topic_members other ON other.attention = target
            WHERE one.topic_id = other.topic_id
        )
        SELECT topic_id, attention, coalesce(sum(weight), 0)::DOUBLE AS strength
        FROM topic_members LEFT JOIN inside USING (attention) GROUP BY ALL"""
    )
    build.insert(TOPIC_ATTENTIONS, telling_attentions(build, topics, members))


def fill_summaries(build: Build, tree: Tree) -> None:
    """Reads the trends, attentions and sites of the topics."""
    parts = parts_for(build, build.value("SELECT count(*) FROM user_topics"), BYTES_PER_ROW)
    parts.send("audience", f"SELECT hash(user_id) % {len(parts)} AS part, user_id, topic_id FROM user_topics")
    audiences = pl.concat(parts.map(partial(_count_users, tree)))
    leaders = build.frame(
        "SELECT topic_id, rank, attention, synset, t.users FROM topic_attentions t JOIN attentions USING (attention)"
    )
    summaries = (
        build.frame(
            """SELECT topic_id, parent_id, site, coalesce(users, 0) AS site_users, coalesce(share, 0) AS share,
                coalesce(searches, 0)::BIGINT AS searches, list_contains($chosen::VARCHAR[], name) AS renamed
            FROM louvain_hierarchy
            LEFT JOIN (FROM topic_sites WHERE rank = 1) USING (topic_id)
            LEFT JOIN (SELECT topic_id, sum(searches) AS searches FROM topic_trends GROUP BY ALL) USING (topic_id)""",
            chosen=list(build.overrides.topic_names.values()),
        )
        .join(audiences.group_by("topic_id").agg(users=pl.sum("count")), on="topic_id")
        .join(_leaders(leaders), on="topic_id", how="left")
    )
    build.insert(TOPIC_SUMMARIES, _with_focus(summaries).select(TOPIC_SUMMARIES.column_names))


def _count_users(tree: Tree, part: Part) -> pl.DataFrame:
    rows = part["audience"]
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
    is_site = (pl.col("site_users") * 2 > pl.col("users")) & (pl.col("share") > 0.5)
    kind = pl.when(is_site).then(pl.lit("site")).when("leader_is_name").then(pl.lit("name"))
    focus = pl.when(is_site).then("site").when("leader_is_name").then("leader")
    return summaries.with_columns(
        kind=pl.when(~is_root).then(kind.otherwise(pl.lit("concept"))),
        focus=pl.when(~is_root).then(focus.otherwise(pl.coalesce("concept", "leader"))),
    )
