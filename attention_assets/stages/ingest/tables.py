"""Tables of what was read and what was kept."""

from attention_assets.engine.table import (
    ALL_ROWS,
    ATTENTION,
    FILE,
    LINE,
    LOG_DATE,
    QUERY,
    RESULTS,
    REVENUE,
    SEARCH_ID,
    SEGMENTS,
    SESSION_ID,
    USER_ID,
    Column,
    Table,
)

NO_USER, REPORTED = " (no user) ", " (report) "
"""How a stand-in id begins: that of a single search without a user, and that of a share of a report's row.
Real ids are trimmed, so none begins like these."""
STAND_IN = " ("
HAS_USER = f"NOT starts_with(user_id, '{STAND_IN}')"
"""An SQL condition for `cleaned_log` and `searchers`: the `user_id` is a person's."""
FURTHER_SEARCHES = "(SELECT query, searches - 1 AS further FROM window_log WHERE searches > 1 AND is_first)"
"""SQL for what a count of search ids misses of a report's searches."""

USER_OR_STAND_IN = USER_ID._replace(
    description="The user. A search without one has a stand-in id of its own, which begins with a space"
)
STANDS_FOR = Column(
    "searches", "BIGINT", "How many searches the search stands for: 1, or more in a report", if_missing="1"
)
CLICKED = Column("clicked", "BOOLEAN", "Whether the search led to a click; NULL if its file does not record clicks")
HELD = Column("held", "BOOLEAN", "Whether the file no longer has these rows. They stay until `attention prune`")

SOURCE_FILES = Table(
    "source_files",
    "The log files that have been read. Each is parsed once, and together they set the calendar.",
    [
        FILE,
        Column("rows", "BIGINT", "Data rows read: each is in `cleaned_log` or in `rejected_rows`"),
        Column("expired_rows", "BIGINT", "Further rows, older than `retention_days`, which reach no table"),
        Column("layout", "VARCHAR", "The format, and the column taken for each field"),
        HELD,
    ],
    shared=ALL_ROWS,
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
        HELD,
    ],
    shared=ALL_ROWS,
)
PARSED_FILES = Table(
    "parsed_files",
    "What each log file was when it was parsed, so that it is not parsed again.",
    [
        FILE,
        Column("content", "VARCHAR", "The SHA-256 of its bytes; NULL once the file is gone"),
        Column("rules", "VARCHAR", "Digest of the code and settings that parsed it"),
        Column("layout", "VARCHAR", "As in `source_files`"),
        Column("notes", "VARCHAR[]", "What was doubtful in reading it"),
    ],
    accumulates=True,
    keeps_input=True,
    shared=ALL_ROWS,
)
FILE_DAYS = Table(
    "file_days",
    "Each log file's rows by day, on the calendar or not. It tells what is new, edited, renamed or gone.",
    [
        FILE,
        LOG_DATE,
        Column("rows", "BIGINT", "Data rows of that day"),
        Column("digest", "UBIGINT", "Of these rows and their line numbers; NULL if they have to be looked at again"),
        Column("first", "TIMESTAMP", "The earliest of their times"),
        Column("last", "TIMESTAMP", "The latest"),
        Column(
            "hosts",
            "STRUCT(web_clicks BIGINT, host UBIGINT, clicks BIGINT, pages UBIGINT[])",
            "Their clicks on web addresses, and for the busiest host its clicks and a few pages, as hashes",
        ),
        Column("zone", "VARCHAR", "The time zone in which they were dated"),
        Column("state", "VARCHAR", "`read` or `held` if they are in `raw_log`; else `misdated` or `expired`"),
        Column("origin", "VARCHAR", "The file whose next version of that day may replace them"),
    ],
    accumulates=True,
    keeps_input=True,
    shared=ALL_ROWS,
    shared_columns="file, log_date, rows, zone, state, origin",
)
RAW_LOG = Table(
    "raw_log",
    "Every row read that has a day on the calendar, with its fields as read, once for each of its clicks. "
    "Rows outlast their file.",
    [
        LOG_DATE,
        FILE.repeating,
        LINE,
        USER_ID._replace(description="The user, as the input names them; NULL if it names none").varied,
        Column("query", "VARCHAR", "The query as typed").varied,
        Column("searched_at", "TIMESTAMP", "The time, in the data folder's time zone"),
        Column("click", "VARCHAR", "The clicked address or item; NULL without a click").varied,
        Column("query_id", "VARCHAR", "What ties a click to its search, in logs that record the two apart"),
        Column("account_id", "VARCHAR", "The signed-in user, in logs that name one beside the visitor"),
        Column("utc_offset", "INTEGER", "Seconds by which `searched_at` is ahead of UTC; NULL if the log gave no zone"),
        Column("searches", "BIGINT", "In a report, how many searches the row counts; NULL in a log of single searches"),
        Column("clicks", "BIGINT", "Clicks whose target the row does not give: a flag or a count; NULL without one"),
        RESULTS,
        REVENUE,
        SEGMENTS,
        Column("follows", "BOOLEAN", "True for a click or purchase that is logged as an event after its search"),
        Column("no_click_column", "BOOLEAN", "True if the row's file has nowhere to record a click"),
    ],
    accumulates=True,
    keeps_input=True,
)
CLEANED_LOG = Table(
    "cleaned_log",
    "A row for each search and clicked site, without duplicates, robots and unreadable queries.",
    [
        LOG_DATE,
        USER_OR_STAND_IN.varied,
        SESSION_ID,
        SEARCH_ID,
        Column("searched_at", "TIMESTAMP", "When the search was first made"),
        QUERY.varied,
        Column("site", "VARCHAR", "The clicked site; NULL without a click, or if the log names none").varied,
        FILE.repeating,
        LINE,
        STANDS_FOR,
        CLICKED._replace(if_missing="site IS NOT NULL"),
        RESULTS,
        REVENUE._replace(description="The search's revenue or conversions, where `is_first`; NULL without any"),
        SEGMENTS,
        Column("is_first", "BOOLEAN", "True on one row of each search, that of its first site in text order"),
    ],
    is_result=True,
)
REJECTED_ROWS = Table(
    "rejected_rows",
    "Each data row of a log file that is not in `cleaned_log`, and why.",
    [
        Column("log_date", "DATE", "The row's day; NULL if it has none on the calendar"),
        FILE,
        LINE,
        Column("reason", "VARCHAR", "Why it was set aside", holds="fixed"),
    ],
    sets_aside=True,
    shared=ALL_ROWS,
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
    accumulates=True,
    keeps_input=True,
)
BLOCKED_PROFILES = Table(
    "blocked_profiles",
    "The profile rows that a setting or `blocked_users` sets aside. They return when that is changed.",
    SUPPLIED_PROFILES.columns,
    accumulates=True,
    keeps_input=True,
)
PROFILE_FILES = Table(
    "profile_files",
    "The profile files that have been read.",
    [
        FILE,
        Column("rows", "BIGINT", "Usable rows, those of blocked users included"),
        Column("content", "VARCHAR", "The SHA-256 of its bytes; NULL once the file is gone"),
        HELD,
    ],
    accumulates=True,
    keeps_input=True,
    shared=ALL_ROWS,
)
REJECTED_PROFILE_ROWS = Table(
    "rejected_profile_rows",
    "Each data row of a profile file that is not in `supplied_profiles`, and why.",
    [FILE, LINE, Column("reason", "VARCHAR", "Why it was set aside", holds="fixed")],
    sets_aside=True,
    shared=ALL_ROWS,
)
KNOWLEDGE_BASE = Table(
    "knowledge_base",
    "The is-a edges of `knowledge-base.csv`. Without that file it is empty, and labels come from WordNet.",
    [Column("child", "VARCHAR", "An attention or a concept"), Column("parent", "VARCHAR", "The concept above it")],
    shared="child NOT IN {rare_attentions} AND parent NOT IN {rare_attentions}",
)
