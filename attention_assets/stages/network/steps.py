"""The steps of this package."""

from attention_assets.engine.step import Step
from attention_assets.stages.attentions.tables import ATTENTIONS, BASKETS, USER_ATTENTIONS
from attention_assets.stages.keywords.tables import KEYWORDS, QUERY_KEYWORDS
from attention_assets.stages.network import tables
from attention_assets.stages.network.edges import build_network
from attention_assets.stages.network.settings import Network, Similarity
from attention_assets.stages.network.similarity import build_attention_similarity, build_attention_vectors
from attention_assets.stages.vectors.tables import SUBJECT_VECTORS, TEXT_VECTORS, WORD_VECTORS

STEPS = [
    Step(
        [tables.ATTENTION_VECTORS],
        build_attention_vectors,
        group="vectors",
        needs=[
            WORD_VECTORS,
            QUERY_KEYWORDS,
            USER_ATTENTIONS,
            ATTENTIONS,
            KEYWORDS,
            SUBJECT_VECTORS,
            TEXT_VECTORS,
        ],
    ),
    Step(
        [tables.ATTENTION_SIMILARITY],
        build_attention_similarity,
        group="network",
        needs=[tables.ATTENTION_VECTORS, USER_ATTENTIONS, ATTENTIONS],
        settings=[Similarity, "min_users"],
    ),
    Step(
        assets=[tables.USER_ATTENTION_NETWORK],
        build=build_network,
        group="network",
        needs=[USER_ATTENTIONS, ATTENTIONS, BASKETS],
        settings=[Network],
    ),
]
