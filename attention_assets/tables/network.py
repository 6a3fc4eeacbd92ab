"""Tables of the attention network and its hierarchy of topics."""

from attention_assets.tables.table import ATTENTION, TOPIC_ID, Column, Table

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
LOUVAIN_HIERARCHY = Table(
    "louvain_hierarchy",
    "The tree of topics.",
    [
        TOPIC_ID,
        Column("parent_id", "INTEGER", "The topic above; NULL for the one root"),
        Column("depth", "INTEGER", "0 for the root"),
        Column("size", "INTEGER", "Attentions under it"),
        Column("name", "VARCHAR", "A short name that tells it from its siblings"),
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
UNPLACED_ATTENTIONS = Table(
    "unplaced_attentions",
    "Each attention that is in no topic, and why.",
    [ATTENTION, Column("reason", "VARCHAR", "The filter that kept it out, with its setting, or that it has no edge")],
)
