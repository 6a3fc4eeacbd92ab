"""Tables of the attention network."""

from attention_assets.engine.table import ATTENTION, FITTED_ON_EVERYONE, VECTOR, Column, Table

USER_ATTENTION_NETWORK = Table(
    "user_attention_network",
    "An edge for each two attentions that the same users have, stored once.",
    [
        Column("source", "VARCHAR", "The attention that sorts first"),
        Column("target", "VARCHAR", "The other attention"),
        Column("users", "INTEGER", "Distinct users who have both"),
        Column("weight", "DOUBLE", "That count, discounted for how popular each is"),
    ],
    shared="source IN {attentions} AND target IN {attentions}",
)
ATTENTION_VECTORS = Table(
    "attention_vectors",
    "A vector for each of the most shared attentions: the mean of its queries' vectors.",
    [
        Column("position", "INTEGER", "From 0, the attention with the most users first"),
        ATTENTION,
        Column("rarity", "FLOAT", "log(1 + all users / its users): how much having it says"),
        Column("focus", "FLOAT", "The length of that mean: near 1 if its queries are alike, and low for filler"),
        Column("site_searches", "BIGINT", "Its searches that only name a site"),
        VECTOR,
    ],
    shared="attention IN {attentions}",
    erased=FITTED_ON_EVERYONE,
)
ATTENTION_SIMILARITY = Table(
    "attention_similarity",
    "An edge from each attention to those most like it, stored once.",
    [
        Column("source", "VARCHAR", "The attention that sorts first"),
        Column("target", "VARCHAR", "The other attention"),
        Column("similarity", "FLOAT", "The cosine of their vectors"),
        Column("mutual", "BOOLEAN", "Whether each is among the other's nearest"),
    ],
    shared="source IN {attentions} AND target IN {attentions}",
)
