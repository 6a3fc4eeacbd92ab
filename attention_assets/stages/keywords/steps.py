"""The steps of this package."""

import duckdb

from attention_assets.engine.step import Check, Step
from attention_assets.stages.ingest.tables import CLEANED_LOG
from attention_assets.stages.keywords.daily import build_synset_map
from attention_assets.stages.keywords.settings import Names, Senses
from attention_assets.stages.keywords.tables import (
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
from attention_assets.stages.keywords.whole_log import build_query_keywords
from attention_assets.stages.vectors.tables import GENERAL_WORD_VECTORS, TEXT_VECTORS, WORD_VECTORS


def log_is_usable(db: duckdb.DuckDBPyConnection) -> list[str]:
    """WordNet knows enough of the queries for a taxonomy, clusters and profiles. Topics are built either way."""
    unusable = db.execute("SELECT kept_queries, queries FROM log_usability WHERE NOT usable AND queries > 0").fetchall()
    return [f"Only {kept:,} of {queries:,} distinct queries are mostly WordNet words." for kept, queries in unusable]


STEPS = [
    Step(
        [SYNSET_MAP],
        build_synset_map,
        "senses",
        "daily",
        needs=[CLEANED_LOG],
        companions=[TAGGED_QUERIES],
        settings=[Senses],
    ),
    Step(
        [QUERY_KEYWORDS],
        build_query_keywords,
        "senses",
        needs=[CLEANED_LOG, SYNSET_MAP, WORD_VECTORS, GENERAL_WORD_VECTORS, TEXT_VECTORS],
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
        settings=[Senses, Names, "min_users"],
        overrides=["senses", "names", "blocked_keywords"],
        checks=[Check(log_is_usable, blocking=False)],
    ),
]
