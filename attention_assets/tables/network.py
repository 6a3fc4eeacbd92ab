"""Tables of the attention network and its hierarchy of topics."""

from attention_assets.tables.table import ATTENTION, TOPIC_ID, Column, Table

BUILD_DATE = Column("log_date", "DATE", "The build's last log date; without logs, the day it ran")

USER_ATTENTION_NETWORK = Table(
    "user_attention_network",
    "An edge for each two attentions that the same users have, stored once.",
    [
        Column("source", "VARCHAR", "The attention that sorts first"),
        Column("target", "VARCHAR", "The other attention"),
        Column("users", "INTEGER", "Distinct users who have both"),
        Column("weight", "DOUBLE", "That count, discounted for how popular each is"),
    ],
)
_TREE = [
    TOPIC_ID,
    Column("parent_id", "INTEGER", "The topic above; NULL for the one root"),
    Column("depth", "INTEGER", "0 for the root"),
    Column("size", "INTEGER", "Attentions under it"),
    Column("name", "VARCHAR", "A title that no other topic has"),
]
LOUVAIN_HIERARCHY = Table(
    "louvain_hierarchy",
    "The tree of topics.",
    [
        *_TREE,
        Column("words", "VARCHAR", "Up to three of its most telling attentions"),
        Column("name_users", "INTEGER", "The fewest users of an attention in its name; NULL if the name has none"),
    ],
    remembered=True,
)
TOPIC_MEMBERS = Table(
    "topic_members",
    "The leaf topic of each placed attention.",
    [
        TOPIC_ID,
        ATTENTION,
        Column("weight_inside", "DOUBLE", "The weight of its edges to the rest of the leaf"),
        Column("weight_outside", "DOUBLE", "The weight of its other edges"),
    ],
    remembered=True,
)
TOPIC_PATHS = Table(
    "topic_paths",
    "Each topic paired with itself and with every topic above it. Join through it to add up over a subtree.",
    [TOPIC_ID, Column("ancestor_id", "INTEGER", "The topic itself, or one above it")],
    remembered=True,
)
BROAD_TOPICS = Table(
    "broad_topics",
    "The topics under the root that gather several of Louvain's top topics.",
    [TOPIC_ID, Column("left_over", "BOOLEAN", "Whether they are just the smallest, and not alike")],
    remembered=True,
)
UNPLACED_ATTENTIONS = Table(
    "unplaced_attentions",
    "Each attention that is in no topic, and why.",
    [ATTENTION, Column("reason", "VARCHAR", "The filter that kept it out, with its setting, or that it has no edge")],
)
TOPIC_QUALITY = Table(
    "topic_quality",
    "How well each topic holds together; all NULL for a topic of one member. "
    "cdlib gives the last three, for a large topic on its 30 most strongly tied members.",
    [
        TOPIC_ID,
        Column("conductance", "DOUBLE", "The share of its members' edge weight that leaves it; lower is better"),
        Column("density", "DOUBLE", "The share of pairs of members that have an edge"),
        Column("hub_dominance", "DOUBLE", "The share of the others that its best connected member reaches"),
        Column("triangle_share", "DOUBLE", "The share of members that are in a triangle inside it"),
    ],
)
HIERARCHY_BUILDS = Table(
    "hierarchy_builds",
    "Each kept build of the hierarchy. A later build of the same date replaces the earlier.",
    [
        BUILD_DATE,
        Column("from_log", "BOOLEAN", "Whether that date is the log's"),
        Column("build_number", "INTEGER", "From 1, rising with each published build"),
        Column("start", "VARCHAR", "`fresh` from nothing, `warm` from the previous build, or `unchanged` from it"),
        Column("reason", "VARCHAR", "Why it started afresh; else NULL"),
        Column("modularity", "DOUBLE", "Of the top topics, before any are gathered into broad ones"),
        Column("cold_modularity", "DOUBLE", "That of a cold start; NULL if none was made"),
        Column("builds_since_cold", "INTEGER", "Warm builds since a cold start was last made or compared with"),
        Column(
            "same_leaf", "DOUBLE", "Of the attentions that the previous build also placed, the share in the same leaf"
        ),
        Column("network_digest", "VARCHAR", "Changes when the network does"),
        Column("settings_digest", "VARCHAR", "Changes when a setting that shapes the topics does"),
    ],
    remembered=True,
    accumulates=True,
)
TOPIC_HISTORY = Table(
    "topic_history",
    "The tree of topics as each kept build left it.",
    [BUILD_DATE, *_TREE, Column("path", "INTEGER[]", "The topics from the root down to this one")],
    accumulates=True,
)
MEMBER_HISTORY = Table(
    "member_history",
    "The leaf topic of each attention in each kept build.",
    [BUILD_DATE, TOPIC_ID, ATTENTION],
    accumulates=True,
)
TOPIC_EVENTS = Table(
    "topic_events",
    "Topics that came or went since the kept build before.",
    [
        BUILD_DATE,
        Column("since", "DATE", "The date of the build before"),
        Column("event", "VARCHAR", "`birth` or `split` for a new topic, `death` or `merge` for one that is gone"),
        TOPIC_ID,
        Column("name", "VARCHAR", "Its name"),
        Column("size", "INTEGER", "Attentions under it"),
        Column("other_id", "INTEGER", "The topic it split from or merged into, which shares over half its members"),
        Column("other_name", "VARCHAR", "That topic's name"),
    ],
    accumulates=True,
)
