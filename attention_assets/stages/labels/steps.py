"""Labels for the topics, and the relations between concepts that follow from them."""

import numpy as np
import polars as pl

from attention_assets.engine.step import Build, Step
from attention_assets.stages.attentions.tables import ATTENTIONS, USER_ATTENTIONS
from attention_assets.stages.ingest.tables import KNOWLEDGE_BASE
from attention_assets.stages.keywords.tables import KEYWORDS, NAMES, QUERY_KEYWORDS
from attention_assets.stages.labels.choice import informative, lowest, majority_concepts, ranked, without_repeats
from attention_assets.stages.labels.entries import knowledge_base_entries, wordnet_entries
from attention_assets.stages.labels.knowledge import KnowledgeBase, from_edges
from attention_assets.stages.labels.settings import Labels
from attention_assets.stages.labels.tables import ATTENTION_CONCEPTS, BKB_LABELS, CONCEPT_EDGES, RELATED_CONCEPTS
from attention_assets.stages.labels.typical import typical
from attention_assets.stages.labels.wordnet_concepts import from_wordnet, readable_names, too_broad
from attention_assets.stages.network.tables import ATTENTION_VECTORS
from attention_assets.stages.topics.tables import LOUVAIN_HIERARCHY, TOPIC_MEMBERS, TOPIC_PATHS
from attention_assets.stages.vectors.tables import GENERAL_WORD_VECTORS, WORD_VECTORS
from attention_assets.wordnet.lexicon import load_lexicon

_MEMBERS = """
    SELECT ancestor_id AS topic_id, attention_id, users
    FROM topic_members JOIN topic_paths USING (topic_id) JOIN attentions USING (attention)"""


def build_labels(build: Build) -> None:
    edges = build.frame("SELECT DISTINCT child, parent FROM knowledge_base").rows()
    if edges:
        knowledge, domains = from_edges(edges)
        entries = _numbered(knowledge_base_entries(build), knowledge, domains)
        concepts = _reached(knowledge, entries).with_columns(text="name", synset=pl.lit(None, pl.String))
        broad = np.zeros(len(knowledge.names), bool)
    else:
        lexicon = load_lexicon()
        knowledge, domains = from_wordnet(lexicon)
        entries = _numbered(wordnet_entries(build, lexicon), knowledge, domains)
        concepts = _reached(knowledge, entries)
        text = pl.Series(readable_names(lexicon, concepts["name"].to_list()), dtype=pl.String)
        concepts = concepts.with_columns(text=text, synset="name")
        broad = too_broad(knowledge)
    _write_is_a_edges(build, knowledge, entries, concepts)

    members = build.frame(_MEMBERS)
    if members.is_empty():
        build.notes.append("There are no labels because there are no topics.")
        return
    candidates = majority_concepts(knowledge, entries, members, members["attention_id"].unique().to_numpy())
    if build.settings[Labels].informative_only:
        kept = informative(candidates, broad)
        labels = ranked(without_repeats(lowest(kept if edges else typical(build, knowledge, entries, members, kept))))
    else:
        labels = ranked(lowest(candidates))
    if candidates.is_empty():
        source = "knowledge-base.csv" if edges else "WordNet"
        build.notes.append(f"There are no labels because no topic has two attentions in one domain of {source}.")
    elif labels.is_empty():
        build.notes.append("There are no labels because none says enough, and labels.informative_only is true.")
    build.insert(BKB_LABELS, _as_text(labels, concepts).select(BKB_LABELS.column_names))


def _numbered(entries: pl.DataFrame, knowledge: KnowledgeBase, domains: pl.DataFrame) -> pl.DataFrame:
    """A row for each attention and each domain that it counts in, with its `concept` as a number."""
    numbers = pl.DataFrame({"name": knowledge.names, "concept": np.arange(len(knowledge.names))})
    return entries.join(numbers, on="name").join(domains, on="concept").drop("name")


def _reached(knowledge: KnowledgeBase, entries: pl.DataFrame) -> pl.DataFrame:
    reached = np.unique(knowledge.above[entries["concept"].unique().to_numpy()].indices).astype(np.int64)
    return pl.DataFrame({"concept": reached, "name": knowledge.names.gather(reached)})


def _as_text(rows: pl.DataFrame, concepts: pl.DataFrame) -> pl.DataFrame:
    return rows.join(concepts, on="concept", maintain_order="left").with_columns(concept="text")


def _write_is_a_edges(build: Build, knowledge: KnowledgeBase, entries: pl.DataFrame, concepts: pl.DataFrame) -> None:
    reached = concepts["concept"].to_numpy()
    children, parents = knowledge.parents[reached][:, reached].nonzero()
    build.insert(
        CONCEPT_EDGES, pl.DataFrame({"concept": concepts["text"][children], "parent": concepts["text"][parents]})
    )
    build.db.register("entries", _as_text(entries, concepts).to_arrow())
    build.insert(
        ATTENTION_CONCEPTS,
        """SELECT attention, concept, entries.synset, domain, reason
           FROM entries JOIN attentions USING (attention_id) ORDER BY ALL""",
    )


def build_related_concepts(build: Build) -> None:
    # Decimals add up exactly, in any order.
    build.insert(
        RELATED_CONCEPTS,
        """WITH labels AS (SELECT DISTINCT topic_id, concept FROM bkb_labels)
           SELECT one.concept AS source, other.concept AS target, count(*) AS topics,
                  sum((1 / log2(size))::DECIMAL(18, 12)) AS strength
           FROM labels one JOIN labels other USING (topic_id) JOIN louvain_hierarchy USING (topic_id)
           WHERE one.concept < other.concept GROUP BY ALL ORDER BY source, target""",
    )
    if not build.value("SELECT count(*) FROM related_concepts"):
        build.notes.append("There are no related concepts because no topic has two different labels.")


STEPS = [
    Step(
        [BKB_LABELS],
        build_labels,
        group="labels",
        needs=[
            LOUVAIN_HIERARCHY,
            TOPIC_MEMBERS,
            USER_ATTENTIONS,
            QUERY_KEYWORDS,
            KNOWLEDGE_BASE,
            WORD_VECTORS,
            ATTENTION_VECTORS,
            ATTENTIONS,
            GENERAL_WORD_VECTORS,
            KEYWORDS,
            NAMES,
            TOPIC_PATHS,
        ],
        companions=[CONCEPT_EDGES, ATTENTION_CONCEPTS],
        settings=[Labels],
    ),
    Step([RELATED_CONCEPTS], build_related_concepts, group="labels", needs=[BKB_LABELS, LOUVAIN_HIERARCHY]),
]
