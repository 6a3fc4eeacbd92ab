"""Tables that describe the topics: who searches them, where they lead, and when."""

from attention_assets.tables.table import (
    ATTENTION,
    LOG_DATE,
    QUERY,
    SEARCH_ID,
    SEARCHES,
    SITE,
    TOPIC_ID,
    USER_ID,
    USERS,
    VECTOR,
    Column,
    Table,
)

RANK = Column("rank", "INTEGER", "From 1, the most telling first")
LEAF_ID = Column("topic_id", "INTEGER", "A leaf topic; add up through `topic_paths` for the topics above")

LEAF_OR_OTHER = Column("topic_id", "INTEGER", "Its leaf topic; NULL if it fits none, which is shown as Other")
QUERY_KIND = Column("kind", "VARCHAR", "`site` if it only names a site, else `subject`").repeating

TOPIC_NETWORK = Table(
    "topic_network",
    "The network that Louvain splits: the edges of `user_attention_network` and `attention_similarity` together.",
    [
        Column("source", "VARCHAR", "The attention that sorts first"),
        Column("target", "VARCHAR", "The other attention"),
        Column("users", "INTEGER", "Distinct users who have both; NULL for an edge of similarity alone"),
        Column("similarity", "FLOAT", "The cosine of their vectors; NULL if one has none"),
        Column("weight", "DOUBLE", "What Louvain weighs"),
    ],
)
TOPIC_CENTRES = Table(
    "topic_centres",
    "The mean of each leaf's attentions. A query goes to the leaf with the nearest.",
    [LEAF_ID, Column("top_id", "INTEGER", "The top topic that the leaf is under, or is"), VECTOR],
)
QUERY_TOPICS = Table(
    "query_topics",
    "The topic of each distinct query, judged from the whole query, its clicks and its sessions.",
    [
        QUERY.varied,
        LEAF_OR_OTHER,
        Column("confidence", "FLOAT", "The chance that the topic fits, from 0 to 1; 0 without a topic"),
        QUERY_KIND,
        Column("similarity", "FLOAT", "The cosine of its vector and the leaf's centre"),
        Column("runner_up_id", "INTEGER", "The next nearest leaf; for a query without a topic, the nearest"),
        Column("runner_up_similarity", "FLOAT", "Its cosine with that leaf's centre"),
    ],
)
SEARCH_TOPICS = Table(
    "search_topics",
    "A row for each search in the window, with its topic. Every figure about topics is counted from it.",
    [
        LOG_DATE,
        SEARCH_ID,
        USER_ID.varied,
        QUERY.varied,
        LEAF_OR_OTHER,
        QUERY_KIND,
        Column("clicked", "BOOLEAN", "Whether it led to a click"),
    ],
)
TOPIC_SUMMARIES = Table(
    "topic_summaries",
    "Each topic, inner ones too: its audience, and what it gathers around.",
    [
        TOPIC_ID,
        Column("users", "INTEGER", "Distinct users with a search or a supplied item under it"),
        Column("searches", "BIGINT", "Searches under it. Its children's add up to this"),
        Column("share", "DOUBLE", "Their share of all searches. What the root's lacks of 1 is Other"),
        Column("site_searches", "BIGINT", "Those of them that only name a site"),
        Column("kind", "VARCHAR", "What it gathers around: a `name`, a `concept` or a `site`; NULL for the root"),
        Column("focus", "VARCHAR", "That name, concept or site; NULL for the root"),
        Column("renamed", "BOOLEAN", "Whether its name comes from overrides.toml"),
    ],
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
    [USER_ID, LEAF_ID, Column("weight", "DOUBLE", "The topic's share of the user's searches and items; they sum to 1")],
)
SITE_TOPICS = Table(
    "site_topics",
    "Each site's weights over the leaf topics.",
    [SITE, LEAF_ID, Column("weight", "DOUBLE", "The topic's share of what led to the site; a site's sum to 1")],
)
