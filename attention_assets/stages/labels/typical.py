"""Keeping the WordNet labels that are true of a topic as a whole.

WordNet has only some of a topic's attentions, and some of those in a wrong sense. So a few minor members can agree on
a concept that has nothing to do with the rest: two towns among newspapers make a `city`.
"""

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.step import Build
from attention_assets.numerics.vectors import group_sums, unit, unpack
from attention_assets.stages.keywords.sense_scores import lemma_vectors
from attention_assets.stages.keywords.senses import load_signatures
from attention_assets.stages.labels.knowledge import KnowledgeBase
from attention_assets.stages.vectors.stored import load_word_vectors
from attention_assets.wordnet.lexicon import load_lexicon

MAIN_USE, LEAST_USE = 0.15, 0.05
"""Of the users of the topic's attentions, added up, the share of those under its first label, and under any other."""
LEAST_COSINE = 0.5


def typical(
    build: Build, knowledge: KnowledgeBase, entries: pl.DataFrame, members: pl.DataFrame, candidates: pl.DataFrame
) -> pl.DataFrame:
    """The candidates whose meaning is near their topic's, in topics where a `main` one covers much of the use."""
    if candidates.is_empty():
        return candidates
    shares = _shares_of_use(knowledge, entries, members, candidates)
    kept = shares >= LEAST_USE
    # Without an encoder the vectors know too few of the words in WordNet's definitions.
    if build.value("SELECT count(*) FROM general_word_vectors"):
        kept &= _cosines(build, knowledge, members, candidates) >= LEAST_COSINE
    return candidates.with_columns(main=shares >= MAIN_USE).filter(kept).filter(pl.col("main").any().over("topic_id"))


def _shares_of_use(
    knowledge: KnowledgeBase, entries: pl.DataFrame, members: pl.DataFrame, candidates: pl.DataFrame
) -> np.ndarray:
    totals = np.bincount(members["topic_id"].to_numpy(), members["users"].to_numpy())
    entered = members.join(entries, on="attention_id")
    users, topic, concept = (entered[name].to_numpy() for name in ("users", "topic_id", "concept"))
    under = sparse.csr_array((users, (topic, concept)), (len(totals), len(knowledge.names))) @ knowledge.above
    topic = candidates["topic_id"].to_numpy()
    return under[topic, candidates["concept"].to_numpy()] / totals[topic]


def _cosines(build: Build, knowledge: KnowledgeBase, members: pl.DataFrame, candidates: pl.DataFrame) -> np.ndarray:
    placed = build.frame("SELECT attention_id, vector FROM attention_vectors JOIN attentions USING (attention)")
    placed = members.join(placed, on="attention_id").sort("topic_id", "attention_id")
    topics = np.unique(members["topic_id"].to_numpy())
    row, weights = np.searchsorted(topics, placed["topic_id"].to_numpy()), np.sqrt(placed["users"].to_numpy())
    centres = unit(group_sums(row, unpack(placed["vector"]), weights, len(topics)))
    synsets = load_lexicon().numbers(knowledge.names.gather(candidates["concept"]))
    concepts = unit(load_signatures()[synsets] @ lemma_vectors(load_word_vectors(build.frame), synsets))
    return (concepts * centres[np.searchsorted(topics, candidates["topic_id"].to_numpy())]).sum(axis=1).round(4)
