"""The steps of this package."""

from attention_assets.network.edges import build_network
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
]
