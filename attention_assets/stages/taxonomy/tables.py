"""Tables of the is-a taxonomy of the searched nouns, and of its clusters."""

from attention_assets.engine.table import (
    ALL_ROWS,
    CLUSTER_ID,
    SYNSET,
    Column,
    Table,
)

LEVEL = Column("level", "INTEGER", "1 for `entity.n.01`; otherwise 1 more than the level of its deepest parent")
FREQUENCY = Column("frequency", "BIGINT", "Searches for this very sense; 0 for an ancestor that nobody searched for")

TAXONOMY = Table(
    "taxonomy",
    "The searched noun senses and their WordNet ancestors, a row for each is-a edge.",
    [SYNSET, Column("parent", "VARCHAR", "A hypernym; NULL for the top synset"), LEVEL, FREQUENCY],
    shared="synset IN {synsets}",
)
TAXONOMY_SYNSETS = Table(
    "taxonomy_synsets",
    "A row for each synset of the taxonomy.",
    [
        SYNSET,
        LEVEL,
        FREQUENCY,
        Column("users", "INTEGER", "Distinct users and stand-ins who searched for this very sense"),
        Column("word", "VARCHAR", "Its keyword; for an ancestor that nobody searched for, its first word in WordNet"),
        Column("gloss", "VARCHAR", "WordNet's definition"),
    ],
    shared="synset IN {synsets}",
)
TAXONOMY_SHAPE = Table(
    "taxonomy_shape",
    "One row: the size, depth and width of the taxonomy.",
    [
        Column("size", "INTEGER", "Synsets"),
        Column("max_depth", "INTEGER", "The deepest level"),
        Column("average_depth", "DOUBLE", "The mean level of its synsets"),
        Column("width", "DOUBLE", "Size divided by average depth"),
    ],
    shared=ALL_ROWS,
)
CLUSTERS = Table(
    "clusters",
    "The cluster of each synset of the taxonomy.",
    [CLUSTER_ID, SYNSET, Column("distance", "DOUBLE", "Its distance from the cluster's seed; at most the threshold")],
    remembered=True,
    is_result=True,
    shared="synset IN {synsets}",
)
CLUSTER_SUMMARIES = Table(
    "cluster_summaries",
    "A row for each cluster. The frequencies together are the model of general interests.",
    [
        CLUSTER_ID,
        Column("name", "VARCHAR", "The concept above its members, and the most searched of them"),
        Column("seed", "VARCHAR", "The deepest synset, around which it was gathered"),
        Column("size", "INTEGER", "Synsets in it"),
        Column("top_level", "INTEGER", "The least level of a member"),
        Column("frequency", "BIGINT", "z: the sum of its members' frequencies"),
        Column("inherited_frequency", "DOUBLE", "f: the sum over its child clusters of (z + f) / distance"),
    ],
    shared=ALL_ROWS,
    shared_columns="* REPLACE (CASE WHEN seed IN {synsets} THEN seed END AS seed)",
)
CLUSTER_LINKS = Table(
    "cluster_links",
    "The hierarchy of clusters: a member of one is a kind of a member of the other, whose top level is smaller.",
    [
        CLUSTER_ID,
        Column("parent_id", "INTEGER", "A cluster above it"),
        Column("distance", "DOUBLE", "The distance between their closest members"),
    ],
    shared=ALL_ROWS,
)
NUMBERED_CLUSTERS = """
    SELECT cluster_id, (row_number() OVER (ORDER BY seed) - 1)::INTEGER AS cluster FROM cluster_summaries"""
"""The clusters as columns of a matrix. They go by seed, since ids depend on earlier builds and a float sum must not."""
THRESHOLD_SWEEP = Table(
    "threshold_sweep",
    "The clustering at each candidate threshold, and at the one in the settings.",
    [
        Column("threshold", "DOUBLE", "δ: how far a member may lie from its seed"),
        Column("clusters", "INTEGER", "How many clusters it gives"),
        Column("largest_cluster", "INTEGER", "Synsets in the largest"),
        Column("quality", "DOUBLE", "F: the sum over clusters of frequency × (1 + the members' summed levels)"),
        Column("davies_bouldin", "DOUBLE", "The index around medoids; lower is better; NULL for one cluster"),
        Column("chosen", "BOOLEAN", "Whether `clusters` uses it"),
    ],
    shared=ALL_ROWS,
)
