"""The steps of this stage."""

import duckdb

from attention_assets.engine.step import Check, Step
from attention_assets.stages.attentions.tables import ATTENTIONS, USER_ATTENTIONS
from attention_assets.stages.ingest.tables import CLEANED_LOG, SOURCE_DAYS, SOURCE_FILES, SUPPLIED_PROFILES
from attention_assets.stages.keywords.tables import CLICKED_SITES, KEYWORDS, QUERY_KEYWORDS, SEARCH_CLICKS, SEARCHERS
from attention_assets.stages.network.settings import Network, Similarity
from attention_assets.stages.network.tables import ATTENTION_SIMILARITY, ATTENTION_VECTORS, USER_ATTENTION_NETWORK
from attention_assets.stages.profiles.settings import Profiles
from attention_assets.stages.topics import tables as tables
from attention_assets.stages.topics.hierarchy import build_hierarchy
from attention_assets.stages.topics.searches import build_query_topics, build_search_topics, build_user_topics
from attention_assets.stages.topics.settings import Hierarchy
from attention_assets.stages.topics.summaries import build_summaries
from attention_assets.stages.topics.tables import TOPIC_ATTENTIONS, TOPIC_CENTRES, TOPIC_PATHS
from attention_assets.stages.topics.views import topic_health
from attention_assets.stages.vectors.settings import Vectors
from attention_assets.stages.vectors.tables import (
    CLICK_VECTORS,
    GENERAL_WORD_VECTORS,
    SITE_NAMES,
    SUBJECT_VECTORS,
    TEXT_VECTORS,
    WORD_VECTORS,
)


def is_a_tree(db: duckdb.DuckDBPyConnection) -> list[str]:
    """There is one root, every other topic is one deeper than its parent, and each attention is in one leaf."""
    faults = {
        "roots too many": "SELECT greatest(count(*) - 1, 0) FROM louvain_hierarchy WHERE parent_id IS NULL",
        "topic ids used twice": "SELECT count(*) - count(DISTINCT topic_id) FROM louvain_hierarchy",
        "topics not directly under their parent": """
            SELECT count(*) FROM louvain_hierarchy t LEFT JOIN louvain_hierarchy p ON p.topic_id = t.parent_id
            WHERE t.parent_id IS NOT NULL AND t.depth IS DISTINCT FROM p.depth + 1""",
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


STEPS = [
    Step(
        assets=[tables.LOUVAIN_HIERARCHY, tables.TOPIC_MEMBERS],
        build=build_hierarchy,
        group="topics",
        needs=[
            USER_ATTENTION_NETWORK,
            ATTENTION_SIMILARITY,
            ATTENTION_VECTORS,
            WORD_VECTORS,
            USER_ATTENTIONS,
            QUERY_KEYWORDS,
            # Its history keeps only the days that the log still has.
            SOURCE_FILES,
            ATTENTIONS,
            KEYWORDS,
            SOURCE_DAYS,
            SUBJECT_VECTORS,
            TEXT_VECTORS,
        ],
        companions=[
            tables.TOPIC_NETWORK,
            tables.TOPIC_CENTRES,
            tables.TOPIC_ATTENTIONS,
            tables.TOPIC_PATHS,
            tables.BROAD_TOPICS,
            tables.UNPLACED_ATTENTIONS,
            tables.TOPIC_QUALITY,
            tables.HIERARCHY_BUILDS,
            tables.TOPIC_HISTORY,
            tables.MEMBER_HISTORY,
            tables.TOPIC_EVENTS,
        ],
        settings=[Hierarchy, Network, Similarity, Vectors, "seed", "min_users", "retention_days"],
        overrides=["topic_names"],
        checks=[Check(is_a_tree)],
    ),
    Step(
        assets=[tables.QUERY_TOPICS],
        build=build_query_topics,
        group="topics",
        needs=[
            tables.LOUVAIN_HIERARCHY,
            WORD_VECTORS,
            CLEANED_LOG,
            CLICK_VECTORS,
            GENERAL_WORD_VECTORS,
            SITE_NAMES,
            SUBJECT_VECTORS,
            TEXT_VECTORS,
            TOPIC_CENTRES,
        ],
        settings=[Vectors],
        overrides=["blocked_keywords"],
    ),
    Step(
        assets=[tables.SEARCH_TOPICS],
        build=build_search_topics,
        group="topics",
        needs=[tables.QUERY_TOPICS, CLEANED_LOG],
        checks=[Check(topics_are_useful, blocking=False)],
    ),
    Step(
        assets=[tables.USER_TOPICS],
        build=build_user_topics,
        group="topics",
        needs=[tables.SEARCH_TOPICS, USER_ATTENTIONS, SUPPLIED_PROFILES, tables.TOPIC_MEMBERS],
        settings=[Profiles, "window"],
    ),
    Step(
        assets=[tables.TOPIC_SUMMARIES],
        companions=[tables.TOPIC_SITES, tables.TOPIC_TRENDS, tables.SITE_TOPICS],
        build=build_summaries,
        group="topics",
        needs=[
            tables.SEARCH_TOPICS,
            tables.USER_TOPICS,
            tables.LOUVAIN_HIERARCHY,
            USER_ATTENTIONS,
            QUERY_KEYWORDS,
            ATTENTIONS,
            CLICKED_SITES,
            SEARCH_CLICKS,
            SEARCHERS,
            TOPIC_ATTENTIONS,
            TOPIC_PATHS,
        ],
        settings=["min_users"],
        overrides=["topic_names"],
    ),
]
