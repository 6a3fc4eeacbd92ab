"""The steps of this package."""

from attention_assets.senses.daily import build_synset_map
from attention_assets.senses.whole_log import build_query_keywords
from attention_assets.stages.vectors.tables import WORD_VECTORS
from attention_assets.step import Step
from attention_assets.tables.ingest import CLEANED_LOG
from attention_assets.tables.senses import (
    CLICKED_SITES,
    KEYWORD_FORMS,
    KEYWORDS,
    LOG_USABILITY,
    MISSPELLINGS,
    NAME_PHRASES,
    NAMES,
    QUERY_KEYWORDS,
    SEARCH_CLICKS,
    SEARCH_KEYWORDS,
    SEARCHERS,
    SYNSET_MAP,
    TAGGED_QUERIES,
    WORD_SENSES,
)

STEPS = [
    Step(
        [SYNSET_MAP],
        build_synset_map,
        "senses",
        "daily",
        needs=[CLEANED_LOG],
        companions=[TAGGED_QUERIES],
        settings=["senses"],
    ),
    Step(
        [QUERY_KEYWORDS],
        build_query_keywords,
        "senses",
        needs=[CLEANED_LOG, SYNSET_MAP, WORD_VECTORS],
        companions=[
            KEYWORDS,
            SEARCH_KEYWORDS,
            SEARCH_CLICKS,
            SEARCHERS,
            CLICKED_SITES,
            NAMES,
            MISSPELLINGS,
            NAME_PHRASES,
            WORD_SENSES,
            KEYWORD_FORMS,
            LOG_USABILITY,
        ],
        settings=["senses", "names", "min_users"],
        overrides=["senses", "names", "blocked_keywords"],
    ),
]
