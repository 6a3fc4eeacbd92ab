"""The labels of the topics, and the relations between concepts that follow from them."""

from functools import partial

import numpy as np
import polars as pl
from scipy import sparse, special

from attention_assets.engine.step import Build, Step
from attention_assets.numerics.vectors import group_sums, unit, unpack
from attention_assets.stages.attentions.tables import ATTENTIONS
from attention_assets.stages.catalogue.tables import TITLES
from attention_assets.stages.ingest.tables import KNOWLEDGE_BASE
from attention_assets.stages.keywords.sense_scores import lemma_vectors
from attention_assets.stages.keywords.senses import load_signatures
from attention_assets.stages.keywords.tables import KEYWORDS, NAMES, QUERY_KEYWORDS
from attention_assets.stages.labels.knowledge_base import KnowledgeBase, Linked, label_topics, link_attentions
from attention_assets.stages.labels.matching import matching_note
from attention_assets.stages.labels.settings import Labels
from attention_assets.stages.labels.tables import ATTENTION_CONCEPTS, BKB_LABELS, CONCEPT_EDGES, RELATED_CONCEPTS
from attention_assets.stages.network.tables import ATTENTION_VECTORS
from attention_assets.stages.topics.tables import TOPIC_MEMBERS, TOPIC_PATHS
from attention_assets.stages.vectors.stored import load_word_vectors
from attention_assets.stages.vectors.tables import GENERAL_WORD_VECTORS, SUBJECT_VECTORS, TEXT_VECTORS, WORD_VECTORS
from attention_assets.wordnet.lexicon import load_lexicon

LEAST_SHARE = 0.05
"""An informative label covers at least this share of its topic's attentions."""
LEAST_LIFT = 2
"""Its share of the topic is at least LEAST_LIFT times its share of all attentions."""
MOST_CHANCE = 0.05
"""The p-value of that excess, by a binomial test, is at most MOST_CHANCE."""
MAIN_USE, LEAST_USE = 0.15, 0.05
"""A topic's first WordNet label, and any other, covers at least this share of its attentions, counted by users."""
LEAST_COSINE = 0.5
"""A WordNet label has at least this cosine similarity with its topic's centre."""


def build_labels(build: Build) -> None:
    linked = link_attentions(build)
    _write_concepts(build, linked)
    members = build.frame(
        """SELECT ancestor_id AS topic_id, attention_id, users
        FROM topic_members JOIN topic_paths USING (topic_id) JOIN attentions USING (attention)"""
    )
    if members.is_empty():
        build.notes.append("There are no labels because there are no topics.")
        return
    label = partial(label_topics, linked.knowledge, linked.entries, members)
    if build.settings[Labels].informative_only:
        labels = _without_repeats(label(partial(_informative, build, linked, members)))
    else:
        labels = label()
    build.insert(BKB_LABELS, linked.as_text(_ranked(labels)).select(BKB_LABELS.column_names))
    if not linked.is_wordnet:
        build.notes.append(matching_note(build))
    if labels.is_empty() and label().is_empty():
        source = "WordNet" if linked.is_wordnet else "knowledge-base.csv"
        build.notes.append(f"There are no labels because no topic has two attentions in one domain of {source}.")
    elif labels.is_empty():
        build.notes.append("There are no labels because none says enough, and labels.informative_only is true.")


def build_related_concepts(build: Build) -> None:
    """Relate the concepts that label the same topic, more strongly the smaller it is (Paper, section V C).

    The paper gives no formula. Ours is: strength(a, b) = Σ over the topics that both label of 1 / log2(size).
    """
    # Decimals add up exactly, in any order.
    build.insert(
        RELATED_CONCEPTS,
        """WITH labels AS (SELECT DISTINCT topic_id, concept FROM bkb_labels),
           sizes AS (
               SELECT ancestor_id AS topic_id, count(*) AS size
               FROM topic_members JOIN topic_paths USING (topic_id) GROUP BY 1)
           SELECT one.concept AS source, other.concept AS target, count(*) AS topics,
                  sum((1 / log2(size))::DECIMAL(18, 12)) AS strength
           FROM labels one JOIN labels other USING (topic_id) JOIN sizes USING (topic_id)
           WHERE one.concept < other.concept GROUP BY ALL ORDER BY source, target""",
    )
    if not build.value("SELECT count(*) FROM related_concepts"):
        build.notes.append("There are no related concepts because no topic has two different labels.")


def _informative(build: Build, linked: Linked, members: pl.DataFrame, candidates: pl.DataFrame) -> pl.DataFrame:
    """The candidates that are not too broad, cover enough of their topic, and would not turn up by chance."""
    concept, covered, size, usual = (
        candidates[name].to_numpy() for name in ("concept", "covered", "size", "usual_share")
    )
    stands_out = covered / size >= np.maximum(LEAST_SHARE, LEAST_LIFT * usual)
    is_significant = special.bdtrc(covered - 1, size, usual) <= MOST_CHANCE
    kept = candidates.filter(~linked.too_broad()[concept] & stands_out & is_significant)
    return _typical(build, linked, members, kept) if linked.is_wordnet and kept.height else kept


def _typical(build: Build, linked: Linked, members: pl.DataFrame, candidates: pl.DataFrame) -> pl.DataFrame:
    """The WordNet candidates that are true of their topic as a whole. A topic keeps none unless one is `main`.

    WordNet has only some of a topic's attentions, and some of those in a wrong sense. So a few minor members can agree
    on a concept that has nothing to do with the rest: two towns among newspapers make a `city`.
    """
    shares = _shares_of_use(linked.knowledge, linked.entries, members, candidates)
    kept = shares >= LEAST_USE
    # Without an encoder the vectors know too few of the words in WordNet's definitions.
    if build.value("SELECT count(*) FROM general_word_vectors"):
        kept &= _cosines(build, linked.knowledge, members, candidates) >= LEAST_COSINE
    return candidates.with_columns(main=shares >= MAIN_USE).filter(kept).filter(pl.col("main").any().over("topic_id"))


def _shares_of_use(
    knowledge: KnowledgeBase, entries: pl.DataFrame, members: pl.DataFrame, candidates: pl.DataFrame
) -> np.ndarray:
    """The share of its topic's attentions that lie under each candidate, counted by their users."""
    totals = np.bincount(members["topic_id"].to_numpy(), members["users"].to_numpy())
    entered = members.join(entries, on="attention_id")
    users, topic, concept = (entered[name].to_numpy() for name in ("users", "topic_id", "concept"))
    under = sparse.csr_array((users, (topic, concept)), (len(totals), len(knowledge.names))) @ knowledge.above
    topic = candidates["topic_id"].to_numpy()
    return under[topic, candidates["concept"].to_numpy()] / totals[topic]


def _cosines(build: Build, knowledge: KnowledgeBase, members: pl.DataFrame, candidates: pl.DataFrame) -> np.ndarray:
    """The cosine similarity of each candidate's signature in WordNet and its topic's centre."""
    placed = build.frame("SELECT attention_id, vector FROM attention_vectors JOIN attentions USING (attention)")
    placed = members.join(placed, on="attention_id").sort("topic_id", "attention_id")
    topics = np.unique(members["topic_id"].to_numpy())
    row, weights = np.searchsorted(topics, placed["topic_id"].to_numpy()), np.sqrt(placed["users"].to_numpy())
    centres = unit(group_sums(row, unpack(placed["vector"]), weights, len(topics)))
    synsets = load_lexicon().numbers(knowledge.names.gather(candidates["concept"]))
    lemmas, vectors = lemma_vectors(load_word_vectors(build.frame), synsets)
    concepts = unit(load_signatures()[synsets][:, lemmas] @ vectors)
    return (concepts * centres[np.searchsorted(topics, candidates["topic_id"].to_numpy())]).sum(axis=1).round(4)


def _without_repeats(labels: pl.DataFrame) -> pl.DataFrame:
    """A concept that labels a topic in several domains is kept for the one where it covers most."""
    ordered = labels.sort("covered", "coverage", "domain", descending=[True, True, False])
    return ordered.unique(["topic_id", "concept"], keep="first")


def _ranked(labels: pl.DataFrame) -> pl.DataFrame:
    """Rank each topic's labels: the `main` ones first, and then by covered · information · ln(1 + lift)."""
    telling = pl.col("covered") * pl.col("information") * pl.col("lift").log1p()
    ordered = labels.sort("topic_id", ~pl.col("main"), -telling.round(9), "concept", "domain")
    return ordered.with_columns(rank=pl.int_range(1, pl.len() + 1).over("topic_id"))


def _write_concepts(build: Build, linked: Linked) -> None:
    """Write the concept of each attention, and the is-a edges above those concepts."""
    reached, texts = linked.concepts["concept"].to_numpy(), linked.concepts["text"]
    children, parents = linked.knowledge.parents[reached][:, reached].nonzero()
    build.insert(CONCEPT_EDGES, pl.DataFrame({"concept": texts[children], "parent": texts[parents]}))
    build.db.register("entries", linked.as_text(linked.entries).to_arrow())
    build.insert(
        ATTENTION_CONCEPTS,
        """SELECT attention, concept, entries.synset, domain, reason
           FROM entries JOIN attentions USING (attention_id) ORDER BY ALL""",
    )


STEPS = [
    Step(
        [BKB_LABELS],
        build_labels,
        group="labels",
        needs=[
            TOPIC_MEMBERS,
            QUERY_KEYWORDS,
            KNOWLEDGE_BASE,
            TITLES,
            WORD_VECTORS,
            ATTENTION_VECTORS,
            ATTENTIONS,
            GENERAL_WORD_VECTORS,
            KEYWORDS,
            NAMES,
            SUBJECT_VECTORS,
            TEXT_VECTORS,
            TOPIC_PATHS,
        ],
        companions=[CONCEPT_EDGES, ATTENTION_CONCEPTS],
        settings=[Labels],
        only_fits=True,
    ),
    Step(
        [RELATED_CONCEPTS],
        build_related_concepts,
        group="labels",
        needs=[BKB_LABELS, TOPIC_MEMBERS, TOPIC_PATHS],
        only_fits=True,
    ),
]
