"""Choosing the concepts that label each topic, and relating those that label the same one."""

import numpy as np
import polars as pl
from scipy import sparse, special

from attention_assets.stages.labels.knowledge import KnowledgeBase

MOST_CHANCE = 0.05
LEAST_LIFT = 2
LEAST_SHARE = 0.05
"""A label for less of a topic than this describes a corner of it."""
BACKGROUND = 1000
"""Chance is reckoned as if so many more attentions lay under no concept, or a tiny hierarchy could show nothing."""


def majority_concepts(
    knowledge: KnowledgeBase, entries: pl.DataFrame, members: pl.DataFrame, placed: np.ndarray
) -> pl.DataFrame:
    """Every concept above more than half of a topic's two or more attentions in a domain.

    `entries` has `attention_id`, `concept` and `domain`, and gives an attention one concept. `members` has `topic_id`
    and `attention_id`, for inner topics too. `placed` lists the attentions of the whole hierarchy.
    All are `main`; one that a later test takes that from gives way to those that keep it.
    """
    groups = (
        members.with_columns(size=pl.len().over("topic_id"))
        .join(entries, on="attention_id")
        .group_by("topic_id", "domain", "size")
        .agg(concepts="concept", in_domain=pl.len().cast(pl.Int64))
        .filter(pl.col("in_domain") > 1)
    )
    in_domain = groups["in_domain"].to_numpy()
    concepts = groups["concepts"].explode().drop_nulls().to_numpy()
    entered = sparse.csr_array(
        (np.ones(len(concepts), np.int32), concepts, np.r_[0, in_domain.cumsum()]),
        shape=(groups.height, len(knowledge.names)),
    )
    covers = (entered @ knowledge.above).tocoo()
    majority = 2 * covers.data > in_domain[covers.row]
    concept = covers.col[majority].astype(np.int64)

    everyone = entries.filter(pl.col("attention_id").is_in(placed)).unique("attention_id")["concept"].to_numpy()
    overall = (np.bincount(everyone, minlength=len(knowledge.names)) @ knowledge.above)[concept]
    found = groups.drop("concepts")[covers.row[majority]]
    covered, size = covers.data[majority], found["size"].to_numpy()
    return found.with_columns(
        concept=concept,
        covered=covered,
        coverage=covered / found["in_domain"].to_numpy(),
        depth=knowledge.depths[concept],
        information=knowledge.information[concept],
        lift=covered / size / (overall / len(placed)),
        main=True,
        usual_share=overall / (len(placed) + BACKGROUND),
    )


def informative(candidates: pl.DataFrame, broad: np.ndarray) -> pl.DataFrame:
    """Those that are not `broad`, cover more than a corner of their topic, and would not turn up by chance."""
    concept, covered, size, usual = (
        candidates[name].to_numpy() for name in ("concept", "covered", "size", "usual_share")
    )
    stands_out = covered / size >= np.maximum(LEAST_SHARE, LEAST_LIFT * usual)
    return candidates.filter(~broad[concept] & stands_out & (special.bdtrc(covered - 1, size, usual) <= MOST_CHANCE))


def lowest(candidates: pl.DataFrame) -> pl.DataFrame:
    """The label of each topic and domain. The deepest candidate has no other below it."""
    ordered = candidates.sort("main", "depth", "covered", "concept", descending=[True, True, True, False])
    return ordered.unique(["topic_id", "domain"], keep="first")


def without_repeats(labels: pl.DataFrame) -> pl.DataFrame:
    """A concept that labels a topic in several domains is kept for the one where it covers most."""
    ordered = labels.sort("covered", "coverage", "domain", descending=[True, True, False])
    return ordered.unique(["topic_id", "concept"], keep="first")


def ranked(labels: pl.DataFrame) -> pl.DataFrame:
    """First comes the `main` label that covers most of its topic with the most surprising and specific concept."""
    telling = pl.col("covered") * pl.col("information") * pl.col("lift").log1p()
    ordered = labels.sort("topic_id", ~pl.col("main"), -telling.round(9), "concept", "domain")
    return ordered.with_columns(rank=pl.int_range(1, pl.len() + 1).over("topic_id"))
