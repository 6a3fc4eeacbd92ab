"""The steps of this stage, and their checks."""

import duckdb

from attention_assets.engine.settings import Overrides
from attention_assets.engine.step import Check, Fit, Step
from attention_assets.stages.attentions.tables import ATTENTIONS
from attention_assets.stages.catalogue.settings import Catalogue
from attention_assets.stages.catalogue.tables import CATEGORY_NAMES, TITLES
from attention_assets.stages.ingest.tables import (
    CLEANED_LOG,
    SOURCE_DAYS,
    SOURCE_FILES,
)
from attention_assets.stages.keywords.tables import (
    CLICKED_SITES,
    KEYWORD_FORMS,
    KEYWORDS,
    QUERY_KEYWORDS,
    SEARCH_CLICKS,
)
from attention_assets.stages.network.settings import Network, Similarity
from attention_assets.stages.network.tables import ATTENTION_SIMILARITY, ATTENTION_VECTORS, USER_ATTENTION_NETWORK
from attention_assets.stages.topics import tables
from attention_assets.stages.topics.changes import build_changes
from attention_assets.stages.topics.corrected import build_hierarchy
from attention_assets.stages.topics.edits import TOPIC_CORRECTIONS
from attention_assets.stages.topics.held import WORD_CORRECTIONS, WORD_SETTINGS
from attention_assets.stages.topics.hierarchy import learn_hierarchy
from attention_assets.stages.topics.history import keep_build
from attention_assets.stages.topics.searches import build_search_topics
from attention_assets.stages.topics.settings import Hierarchy, Naming
from attention_assets.stages.topics.summaries import build_figures, build_summaries
from attention_assets.stages.topics.tagging import judge_common_queries, tag_fitted_queries, tag_new_queries
from attention_assets.stages.topics.user_topics import USER_TOPICS_STEP
from attention_assets.stages.topics.views import topic_health
from attention_assets.stages.vectors.settings import Vectors
from attention_assets.stages.vectors.tables import (
    CLICK_VECTORS,
    GENERAL_WORD_VECTORS,
    SITE_NAMES,
    SUBJECT_VECTORS,
    TEXT_TITLES,
    TEXT_VECTORS,
    WORD_VECTORS,
)


def is_a_tree(db: duckdb.DuckDBPyConnection) -> list[str]:
    """One root, each topic one deeper than its parent and named unlike its siblings, each attention in one leaf."""
    faults = {
        "roots too many": "SELECT greatest(count(*) - 1, 0) FROM louvain_hierarchy WHERE parent_id IS NULL",
        "topic ids used twice": "SELECT count(*) - count(DISTINCT topic_id) FROM louvain_hierarchy",
        "topics not directly under their parent": """
            SELECT count(*) FROM louvain_hierarchy t LEFT JOIN louvain_hierarchy p ON p.topic_id = t.parent_id
            WHERE t.parent_id IS NOT NULL AND t.depth IS DISTINCT FROM p.depth + 1""",
        "names that a sibling has too": """
            SELECT count(*) - count(DISTINCT (parent_id, lower(name))) FROM louvain_hierarchy""",
        "attentions placed twice": "SELECT count(*) - count(DISTINCT attention) FROM topic_members",
        "attentions not in a leaf": """
            SELECT count(*) FROM topic_members ANTI JOIN (
                SELECT topic_id FROM louvain_hierarchy EXCEPT SELECT parent_id FROM louvain_hierarchy
            ) USING (topic_id)""",
    }
    return [f"{count} {fault}." for fault, sql in faults.items() if (count := db.execute(sql).fetchall()[0][0])]


def topics_are_useful(db: duckdb.DuckDBPyConnection) -> list[str]:
    """Nearly every search has a topic that fits it, no top topic swallows the log, and clicks bear the topics out."""
    health = topic_health(db)
    return health.faults() if health else []


WORDS = [WORD_VECTORS, GENERAL_WORD_VECTORS, SUBJECT_VECTORS]
"""The tables by which a text is placed."""
_CORRECTED = [
    tables.TOPIC_CENTRES,
    tables.TOPIC_ATTENTIONS,
    tables.TOPIC_PATHS,
    tables.MODEL_NAMES,
    tables.TOPIC_CORRECTIONS,
    tables.TOPIC_REFERENCES,
    tables.TOPIC_ANCHORS,
    tables.LEAF_ROUTES,
    tables.KEYWORD_ROUTES,
    tables.QUERY_ROUTES,
]

STEPS = [
    Step(
        assets=[tables.LEARNT_HIERARCHY],
        build=learn_hierarchy,
        group="topics",
        needs=[
            USER_ATTENTION_NETWORK,
            ATTENTION_SIMILARITY,
            ATTENTION_VECTORS,
            WORD_VECTORS,
            QUERY_KEYWORDS,
            ATTENTIONS,
            KEYWORDS,
            SUBJECT_VECTORS,
            TEXT_VECTORS,
            TITLES,
            CATEGORY_NAMES,
            TEXT_TITLES,
        ],
        companions=[
            tables.TOPIC_NETWORK,
            tables.LEARNT_MEMBERS,
            tables.LEARNT_PATHS,
            tables.LEARNT_CENTRES,
            tables.LEARNT_ATTENTIONS,
            tables.LEARNT_FIT,
            tables.BROAD_TOPICS,
            tables.UNPLACED_ATTENTIONS,
            tables.TOPIC_QUALITY,
            tables.FITTED_TOPICS,
            tables.FITTED_MEMBERS,
        ],
        settings=[Hierarchy, Network, Similarity, Vectors, Catalogue, *WORD_SETTINGS, "seed", "min_users"],
        overrides=WORD_CORRECTIONS,
        only_fits=True,
    ),
    Step(
        assets=[tables.LOUVAIN_HIERARCHY, tables.TOPIC_MEMBERS],
        build=keep_build,
        group="topics",
        fit=Fit(
            build_hierarchy,
            [tables.LOUVAIN_HIERARCHY, tables.TOPIC_MEMBERS, *_CORRECTED],
            [
                tables.LEARNT_HIERARCHY,
                tables.LEARNT_MEMBERS,
                tables.LEARNT_CENTRES,
                tables.LEARNT_ATTENTIONS,
                # What a language model is told of each topic.
                tables.LEARNT_PATHS,
                tables.LEARNT_QUERY_TOPICS,
                tables.BROAD_TOPICS,
                TEXT_VECTORS,
                ATTENTIONS,
                TITLES,
                # What corrections name, and what places it.
                KEYWORDS,
                KEYWORD_FORMS,
                ATTENTION_VECTORS,
                *WORDS,
                tables.TOPIC_NETWORK,
            ],
        ),
        # Its history keeps only the days that the log still has.
        needs=[tables.LEARNT_FIT, SOURCE_FILES, SOURCE_DAYS],
        companions=[
            *_CORRECTED,
            tables.HIERARCHY_BUILDS,
            tables.TOPIC_HISTORY,
            tables.MEMBER_HISTORY,
            tables.TOPIC_EVENTS,
        ],
        settings=[Naming, "min_users", "retention_days"],
        overrides=[*TOPIC_CORRECTIONS, "blocked_keywords"],
        checks=[Check(is_a_tree)],
    ),
    Step(
        assets=[tables.LEARNT_QUERY_TOPICS],
        build=judge_common_queries,
        group="topics",
        needs=[tables.LEARNT_CENTRES, *WORDS, SITE_NAMES, TEXT_VECTORS],
        only_fits=True,
    ),
    Step(
        assets=[tables.QUERY_TOPICS],
        build=tag_new_queries,
        group="topics",
        fit=Fit(
            tag_fitted_queries,
            [tables.QUERY_TOPICS],
            [
                tables.LEARNT_QUERY_TOPICS,
                tables.LEARNT_CENTRES,
                tables.LEAF_ROUTES,
                tables.KEYWORD_ROUTES,
                tables.QUERY_ROUTES,
                CLEANED_LOG,
                QUERY_KEYWORDS,
                KEYWORDS,
                ATTENTIONS,
                *WORDS,
                TEXT_VECTORS,
                CLICK_VECTORS,
                SITE_NAMES,
            ],
        ),
        settings=[Vectors],
        overrides=["query_topics", "blocked_keywords"],
        by="query",
    ),
    Step(
        assets=[tables.SEARCH_TOPICS],
        build=build_search_topics,
        group="topics",
        needs=[tables.QUERY_TOPICS, CLEANED_LOG, TEXT_VECTORS],
        companions=[tables.LEAF_DAYS, tables.RECENT_QUERIES],
        settings=["min_users"],
        checks=[Check(topics_are_useful, blocking=False)],
        by="log_date",
    ),
    USER_TOPICS_STEP,
    Step(
        assets=[tables.TOPIC_FIGURES],
        companions=[tables.TOPIC_SITES, tables.LISTED_SITES, tables.TOPIC_SEGMENTS, tables.SITE_TOPICS],
        build=build_figures,
        group="topics",
        needs=[
            tables.SEARCH_TOPICS,
            tables.LEAF_DAYS,
            tables.USER_TOPICS,
            ATTENTIONS,
            CLICKED_SITES,
            SEARCH_CLICKS,
            tables.TOPIC_ATTENTIONS,
            tables.TOPIC_PATHS,
        ],
        settings=["min_users"],
        by="log_date",
    ),
    Step(
        assets=[tables.TOPIC_SUMMARIES],
        build=build_summaries,
        group="topics",
        needs=[tables.TOPIC_FIGURES, tables.LOUVAIN_HIERARCHY],
        overrides=["topic_names"],
    ),
    Step(
        assets=[tables.QUERY_CHANGES],
        companions=[tables.COMPARED_TOPICS, tables.COMPARED_MEMBERS, tables.COMPARED_QUERIES],
        build=build_changes,
        group="topics",
        needs=[
            tables.TOPIC_SUMMARIES,
            tables.LEARNT_HIERARCHY,
            tables.LOUVAIN_HIERARCHY,
            tables.TOPIC_PATHS,
            tables.QUERY_TOPICS,
            tables.SEARCH_TOPICS,
            tables.RECENT_QUERIES,
            ATTENTIONS,
            TEXT_VECTORS,
            SOURCE_DAYS,
        ],
        settings=["retention_days"],
        # A correction that changes nothing must be shown to change nothing.
        overrides=[*Overrides.model_fields],
    ),
]
