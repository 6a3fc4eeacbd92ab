"""The steps of this package."""

from attention_assets.network.edges import build_network
from attention_assets.network.hierarchy import build_hierarchy
from attention_assets.step import Step
from attention_assets.tables import network as tables
from attention_assets.tables.attentions import USER_ATTENTIONS

STEPS = [
    Step(
        assets=[tables.USER_ATTENTION_NETWORK],
        build=build_network,
        group="network",
        needs=[USER_ATTENTIONS],
        settings=["network"],
    ),
    Step(
        assets=[tables.LOUVAIN_HIERARCHY, tables.TOPIC_MEMBERS],
        build=build_hierarchy,
        group="network",
        needs=[tables.USER_ATTENTION_NETWORK, USER_ATTENTIONS],
        companions=[
            tables.TOPIC_PATHS,
            tables.BROAD_TOPICS,
            tables.UNPLACED_ATTENTIONS,
            tables.TOPIC_QUALITY,
            tables.HIERARCHY_BUILDS,
            tables.TOPIC_HISTORY,
            tables.MEMBER_HISTORY,
            tables.TOPIC_EVENTS,
        ],
        settings=["hierarchy", "network", "seed", "min_users", "retention_days"],
        overrides=["topic_names"],
    ),
]
