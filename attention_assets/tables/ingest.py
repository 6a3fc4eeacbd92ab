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
    [
        FILE,
        Column("rows", "BIGINT", "Data rows read: each is in `cleaned_log` or in `rejected_rows`"),
        Column("expired_rows", "BIGINT", "Further rows, older than `retention_days`, which reach no table"),
        Column("layout", "VARCHAR", "The format, and the column taken for each field"),
        Column("staged", "VARCHAR", "The name of its parsed copy under `.attention/staged/`"),
        Column("expired_through", "DATE", "The last of its days that `retention_days` dropped"),
    ],
)
SOURCE_DAYS = Table(
    "source_days",
    "What each log file holds for each day of the calendar.",
    [
        LOG_DATE,
        FILE,
        Column("rows", "BIGINT", "Data rows of that day"),
        Column("digest", "VARCHAR", "Changes when these rows, or their line numbers, do"),
        Column("one_host", "BOOLEAN", "Whether nearly all clicks of the whole log go to pages of one host"),
    ],
)
RAW_LOG = Table(
    "raw_log",
    "Every row of the log files that has a user and a day on the calendar, with its fields as read.",
    [
        LOG_DATE,
        FILE.repeating,
        LINE,
        USER_ID.varied,
        Column("query", "VARCHAR", "The query as typed").varied,
        Column("searched_at", "TIMESTAMP", "The time, in the data folder's time zone"),
        Column("click", "VARCHAR", "The clicked address or item; NULL without a click").varied,
        Column("query_id", "VARCHAR", "What ties a click to its search, in logs that record the two apart"),
    ],
)
CLEANED_LOG = Table(
    "cleaned_log",
    "A row for each search and clicked site, without duplicates, robots and unreadable queries.",
    [
        LOG_DATE,
        USER_ID.varied,
        SESSION_ID,
        SEARCH_ID,
        Column("searched_at", "TIMESTAMP", "When the search was first made"),
        QUERY.varied,
        Column("site", "VARCHAR", "The clicked site; NULL without a click").varied,
        FILE.repeating,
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
        Column("weight", "DOUBLE", "As supplied; NULL where none is given"),
        Column("log_date", "DATE", "As supplied; NULL where none is given"),
    ],
)
REJECTED_PROFILE_ROWS = Table(
    "rejected_profile_rows",
    "Each data row of a profile file that is not in `supplied_profiles`, and why.",
    [FILE, LINE, Column("reason", "VARCHAR", "Why it was set aside")],
)
KNOWLEDGE_BASE = Table(
    "knowledge_base",
    "The is-a edges of `knowledge-base.csv`. Without that file it is empty, and labels come from WordNet.",
    [Column("child", "VARCHAR", "An attention or a concept"), Column("parent", "VARCHAR", "The concept above it")],
)
