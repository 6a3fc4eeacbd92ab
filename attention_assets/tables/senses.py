"""Tables of what the words of each query mean."""

from attention_assets.tables.table import (
    ATTENTION,
    LOG_DATE,
    QUERY,
    SEARCH_ID,
    SEARCHES,
    SESSION_ID,
    SYNSET,
    USER_ID,
    USERS,
    Column,
    Table,
)

FIRST_WORD = Column("first_word", "SMALLINT", "Where the span starts, counting the query's words from 0")
LAST_WORD = Column("last_word", "SMALLINT", "Where it ends, inclusive")
KEYWORD = Column("keyword", "VARCHAR", "The word, phrase or name in its base spelling")
KEYWORD_ID = Column("keyword_id", "INTEGER", "The row of `keywords`; numbered from 0 anew in each build")
SYNSET_OR_NAME = Column("synset", "VARCHAR", "The WordNet sense; NULL for a name")

SYNSET_MAP = Table(
    "synset_map",
    "The WordNet senses of each day's queries, from what the query alone says.",
    [LOG_DATE, QUERY, FIRST_WORD, LAST_WORD, SYNSET],
)
QUERY_KEYWORDS = Table(
    "query_keywords",
    "The senses and names in each query, as the whole log decides them.",
    [QUERY, FIRST_WORD, LAST_WORD, KEYWORD, SYNSET_OR_NAME, Column("reason", "VARCHAR", "What decided"), KEYWORD_ID],
)
KEYWORDS = Table(
    "keywords",
    "Each distinct sense or name that was searched for.",
    [
        KEYWORD_ID,
        ATTENTION,
        KEYWORD,
        SYNSET_OR_NAME,
        Column("kind", "VARCHAR", "`name`, `noun`, `verb`, `adjective` or `adverb`"),
        USERS,
        SEARCHES,
    ],
)
SEARCH_KEYWORDS = Table(
    "search_keywords",
    "A row for each search in the window and each distinct keyword in it.",
    [LOG_DATE, USER_ID, SESSION_ID, SEARCH_ID, KEYWORD_ID],
)
LOG_USABILITY = Table(
    "log_usability",
    "One row: whether WordNet knows enough of the log for the taxonomy and what follows from it.",
    [
        Column("queries", "BIGINT", "Distinct queries"),
        Column("kept_queries", "BIGINT", "Those with enough WordNet words"),
        Column("usable", "BOOLEAN", "Whether their share is high enough"),
    ],
)
NAMES = Table(
    "names",
    "Each name that was searched for: a keyword that WordNet lacks in that sense.",
    [
        KEYWORD_ID,
        Column("name", "VARCHAR", "The name; also its attention"),
        Column("spellings", "VARCHAR[]", "The ways it was typed, the most used first"),
        Column("evidence", "VARCHAR", "What shows that it is a name"),
        Column("kind_synset", "VARCHAR", "The WordNet noun that it is a kind of, where the log makes that clear"),
    ],
)
