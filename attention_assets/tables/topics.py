"""Tables that describe the topics: who searches them, where they lead, and when."""

from attention_assets.tables.table import ATTENTION, LOG_DATE, SEARCHES, SITE, TOPIC_ID, USER_ID, USERS, Column, Table

RANK = Column("rank", "INTEGER", "From 1, the most telling first")
LEAF_ID = Column("topic_id", "INTEGER", "A leaf topic; add up through `topic_paths` for the topics above")

TOPIC_SUMMARIES = Table(
    "topic_summaries",
    "Each topic, inner ones too: its audience, and what it gathers around.",
    [
        TOPIC_ID,
        Column("users", "INTEGER", "Distinct users with an attention under it"),
        Column("searches", "BIGINT", "Searches with an attention under it"),
        Column("kind", "VARCHAR", "What it gathers around: a `name`, a `concept` or a `site`; NULL for the root"),
        Column("focus", "VARCHAR", "That name, concept or site; NULL for the root"),
        Column("renamed", "BOOLEAN", "Whether its name comes from overrides.toml"),
    ],
    remembered=True,
)
TOPIC_ATTENTIONS = Table(
    "topic_attentions",
    "The most telling attentions of each topic, inner ones too.",
    [TOPIC_ID, RANK, ATTENTION, USERS],
)
TOPIC_SITES = Table(
    "topic_sites",
    "The most telling sites of each topic, inner ones too. Each was reached from it by at least `min_users` users.",
    [
        TOPIC_ID,
        RANK,
        SITE,
        Column("users", "INTEGER", "Distinct users who reached the site from a search of this topic"),
        Column("share", "DOUBLE", "Their share of all the site's users"),
    ],
)
TOPIC_TRENDS = Table(
    "topic_trends",
    "Each topic's demand by day, inner topics too. A day without a search for it has no row.",
    [
        TOPIC_ID,
        LOG_DATE,
        USERS,
        SEARCHES,
        Column("no_click_rate", "DOUBLE", "The share of those searches without a click; NULL if the log has no clicks"),
    ],
)
USER_TOPICS = Table(
    "user_topics",
    "Each user's weights over the leaf topics.",
    [USER_ID, LEAF_ID, Column("weight", "DOUBLE", "The topic's share of the user's attention; a user's sum to 1")],
)
SITE_TOPICS = Table(
    "site_topics",
    "Each site's weights over the leaf topics.",
    [SITE, LEAF_ID, Column("weight", "DOUBLE", "The topic's share of what led to the site; a site's sum to 1")],
)
