"""Tables of what was read and what was kept."""

from attention_assets.tables.table import (
    ATTENTION,
    FILE,
    LINE,
    LOG_DATE,
    QUERY,
    SEARCH_ID,
    SESSION_ID,
    USER_ID,
    Column,
    Table,
)

SOURCE_FILES = Table(
    "source_files",
    "The log files. Each is parsed once, and together they set the calendar.",
    [FILE, Column("rows", "BIGINT", "Data rows read")],
)
SOURCE_DAYS = Table(
    "source_days",
    "What each log file holds for each day of the calendar.",
    [
        LOG_DATE,
        FILE,
        Column("rows", "BIGINT", "Data rows of that day"),
        Column("digest", "VARCHAR", "Changes when these rows, or their line numbers, do"),
    ],
)
RAW_LOG = Table(
    "raw_log",
    "Every dated row of the log files, with its fields as read.",
    [
        LOG_DATE,
        FILE,
        LINE,
        USER_ID,
        Column("query", "VARCHAR", "The query as typed"),
        Column("searched_at", "TIMESTAMP", "The time, in the data folder's time zone"),
        Column("click", "VARCHAR", "The clicked address or item; NULL without a click"),
    ],
)
CLEANED_LOG = Table(
    "cleaned_log",
    "A row for each search and clicked site, without duplicates, robots and unreadable queries.",
    [
        LOG_DATE,
        USER_ID,
        SESSION_ID,
        SEARCH_ID,
        Column("searched_at", "TIMESTAMP", "When the search was first made"),
        QUERY,
        Column("site", "VARCHAR", "The clicked site; NULL without a click"),
        FILE,
        LINE,
    ],
)
REJECTED_ROWS = Table(
    "rejected_rows",
    "Each data row of a log file that is not in `cleaned_log`, and why.",
    [
        Column("log_date", "DATE", "The row's day; NULL if it has none on the calendar"),
        FILE,
        LINE,
        Column("reason", "VARCHAR", "Why it was set aside"),
    ],
)
SUPPLIED_PROFILES = Table(
    "supplied_profiles",
    "The rows of the ready-made profiles in `profiles/`.",
    [
        FILE,
        LINE,
        USER_ID,
        ATTENTION,
        Column("weight", "DOUBLE", "As supplied; NULL if the file has none"),
        Column("log_date", "DATE", "As supplied; NULL if the file has none"),
    ],
)
KNOWLEDGE_BASE = Table(
    "knowledge_base",
    "The is-a edges of `knowledge-base.csv`. Without that file it is empty, and labels come from WordNet.",
    [Column("child", "VARCHAR", "An attention or a concept"), Column("parent", "VARCHAR", "The concept above it")],
)
