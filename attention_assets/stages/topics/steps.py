"""The steps of this stage."""

from attention_assets.stages.topics import tables
from attention_assets.stages.topics.hierarchy import build_hierarchy
from attention_assets.stages.topics.searches import build_query_topics, build_search_topics, build_user_topics
from attention_assets.stages.topics.summaries import build_summaries
from attention_assets.stages.vectors.tables import ATTENTION_SIMILARITY, ATTENTION_VECTORS, WORD_VECTORS
from attention_assets.step import Step
from attention_assets.tables import network
from attention_assets.tables.attentions import USER_ATTENTIONS
from attention_assets.tables.ingest import CLEANED_LOG, SOURCE_FILES, SUPPLIED_PROFILES
from attention_assets.tables.senses import QUERY_KEYWORDS

STEPS = [
    Step(
        assets=[network.LOUVAIN_HIERARCHY, network.TOPIC_MEMBERS],
        build=build_hierarchy,
        group="topics",
        needs=[
            network.USER_ATTENTION_NETWORK,
            ATTENTION_SIMILARITY,
            ATTENTION_VECTORS,
            WORD_VECTORS,
            USER_ATTENTIONS,
            QUERY_KEYWORDS,
            # Its history keeps only the days that the log still has.
            SOURCE_FILES,
        ],
        companions=[
            tables.TOPIC_NETWORK,
            tables.TOPIC_CENTRES,
            tables.TOPIC_ATTENTIONS,
            network.TOPIC_PATHS,
            network.BROAD_TOPICS,
            network.UNPLACED_ATTENTIONS,
            network.TOPIC_QUALITY,
            network.HIERARCHY_BUILDS,
            network.TOPIC_HISTORY,
            network.MEMBER_HISTORY,
            network.TOPIC_EVENTS,
        ],
        settings=["hierarchy", "network", "similarity", "vectors", "seed", "min_users", "retention_days"],
        overrides=["topic_names"],
    ),
    Step(
        assets=[tables.QUERY_TOPICS],
        build=build_query_topics,
        group="topics",
        needs=[network.LOUVAIN_HIERARCHY, WORD_VECTORS, CLEANED_LOG],
        settings=["vectors"],
        overrides=["blocked_keywords"],
    ),
    Step(
        assets=[tables.SEARCH_TOPICS],
        build=build_search_topics,
        group="topics",
        needs=[tables.QUERY_TOPICS, CLEANED_LOG],
    ),
    Step(
        assets=[tables.USER_TOPICS],
        build=build_user_topics,
        group="topics",
        needs=[tables.SEARCH_TOPICS, USER_ATTENTIONS, SUPPLIED_PROFILES, network.TOPIC_MEMBERS],
        settings=["profiles", "window"],
    ),
    Step(
        assets=[tables.TOPIC_SUMMARIES],
        companions=[tables.TOPIC_SITES, tables.TOPIC_TRENDS, tables.SITE_TOPICS],
        build=build_summaries,
        group="topics",
        needs=[tables.SEARCH_TOPICS, tables.USER_TOPICS, network.LOUVAIN_HIERARCHY, USER_ATTENTIONS, QUERY_KEYWORDS],
        settings=["min_users"],
        overrides=["topic_names"],
    ),
]
