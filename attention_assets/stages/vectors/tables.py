"""Tables of vectors. All are in one space, which is made anew by each build."""

from attention_assets.engine.table import ALL_ROWS, FITTED_ON_EVERYONE, SITE, USERS, VECTOR, Column, Table

_WORD = Column("word", "VARCHAR", "A word, without accents and apostrophes")
_LENGTH = Column("length", "FLOAT", "How much it counts in a text")

WORD_VECTORS = Table(
    "word_vectors",
    "What each word means in this log. Any text is placed by adding up its words.",
    [_WORD, Column("users", "INTEGER", "Distinct users, at least"), _LENGTH, VECTOR],
    shared="users >= {min_users}",
    erased=FITTED_ON_EVERYONE,
)
GENERAL_WORD_VECTORS = Table(
    "general_word_vectors",
    "Common words and nouns, for those that the log lacks. Which words they are does not depend on the log.",
    [_WORD, _LENGTH, VECTOR],
    shared=ALL_ROWS,
    erased=FITTED_ON_EVERYONE,
)
TEXT_VECTORS = Table(
    "text_vectors",
    "The queries and supplied items that the vectors were fitted on, each placed by its text, clicks and sessions.",
    [
        Column("text", "VARCHAR", "The query or the item"),
        Column("supplied", "BOOLEAN", "Whether it is an item of a profile"),
        USERS,
        Column("searches", "BIGINT", "Searches; for an item, its users"),
        Column("names_a_site", "BOOLEAN", "Whether it only names a site"),
        VECTOR,
    ],
    shared="users >= {min_users}",
    erased=FITTED_ON_EVERYONE,
)
TEXT_TITLES = Table(
    "text_titles",
    "The items that each row of `text_vectors` led to, or is. It is empty if the catalogue has none of them.",
    [
        Column("text", "VARCHAR", "The query or the item"),
        Column("supplied", "BOOLEAN", "Whether it is an item of a profile"),
        Column("id", "VARCHAR", "The row of `titles`; NULL for an item without a title"),
        Column("share", "FLOAT", "Its share of the query's clicks, a user counting once; 1 for the item itself"),
    ],
    # One user may be all that links a common query to a common item.
    shared="supplied AND text IN {attentions}",
    erased=FITTED_ON_EVERYONE,
)
CLICK_VECTORS = Table(
    "click_vectors",
    "The mean of the queries that led to each site, where two or more of `text_vectors` did.",
    [SITE, Column("length", "FLOAT", "Shorter for a site that few queries, or unlike ones, lead to"), VECTOR],
    shared="site IN {sites}",
    erased=FITTED_ON_EVERYONE,
)
SITE_NAMES = Table(
    "site_names",
    "The names that people search for to get to a site.",
    [
        Column("letters", "VARCHAR", "The name without spaces or punctuation"),
        USERS._replace(description="Distinct users, at least"),
    ],
    shared="users >= {min_users}",
    erased=FITTED_ON_EVERYONE,
)
SUBJECT_VECTORS = Table(
    "subject_vectors",
    "The built-in general subjects, as this log sees them. Empty without an encoder.",
    [
        Column("title", "VARCHAR", "The subject"),
        Column("broad", "VARCHAR", "The broad subject that it belongs to, or is"),
        Column("share", "FLOAT", "How far the log's queries are about it, on average"),
        Column("prior", "FLOAT", "Added to its cosines in naming; below 0 if it is foreign to the log's trade"),
        Column("weight", "FLOAT", "How much the subjects count in this log; the same in every row"),
        VECTOR,
        VECTOR._replace(name="direction", description="Halfway from `vector` to its broad subject"),
    ],
    shared=ALL_ROWS,
    erased=FITTED_ON_EVERYONE,
)
