"""What every reader of the topics shares: the SQL for their names, shares and order, and whether they are useful.

`attention explain` and an exported model import this, so it must stay light to import.
"""

from typing import TYPE_CHECKING, NamedTuple

from attention_assets.engine.titles import titles_sql

if TYPE_CHECKING:
    import duckdb

LEAST_SEARCHES, LEAST_QUERIES = 1000, 300
"""A smaller log may truly be about two or three things, so its topics are not judged."""
LEAST_PLACED = 0.85
"""Useful topics hold at least this share of the searches."""
MOST_IN_ONE = 1 / 3
"""No top topic should hold a greater share of the searches."""
FEWEST_TOP_TOPICS, MOST_TOP_TOPICS = 5, 60
"""An overview needs a number of top topics in this range."""
LEAST_CONFIDENCE = 0.5
"""The searches' mean confidence should be at least this."""
LEAST_SITE_AGREEMENT = 0.15
"""Queries that lead to the same site should agree on their top topic with at least this kappa."""
LEAST_SITES = 30
"""With fewer sites that several queries lead to, clicks are not looked at."""
MOST_BY_CHANCE = 0.999
"""If chance alone gives more agreement, nearly all queries are in one topic and kappa says nothing."""
CLICKED_ROWS = 2_000_000
"""In a log with more clicks, a share of the sites stands for all."""
JUDGED_SEARCHES = 300_000
"""Confidence and clicks are judged on the last days that hold so many searches."""


_FINER = "For finer ones, raise hierarchy.resolution or hierarchy.top_topics."


OTHER = "Other"
"""What is shown for the searches without a topic."""


ALL_SEARCHES = "SELECT coalesce(sum(searches), 0)::BIGINT FROM search_topics"
OTHER_SEARCHES = f"{ALL_SEARCHES} WHERE topic_id IS NULL"


_HAS_REVENUE = "EXISTS (FROM search_topics WHERE revenue NOTNULL)"


def share_of_searches(condition: str) -> str:
    """An SQL aggregate: of the searches for which the condition is known, the share for which it holds."""
    return f"sum(searches * ({condition})::INT) / sum(searches) FILTER (({condition}) NOTNULL)"


OUTCOME_NAMES = ("no_click_rate", "no_result_rate", "revenue", "conversion_rate")
OUTCOMES = f"""
    if(EXISTS (FROM search_topics WHERE clicked), {share_of_searches("NOT clicked")}, NULL) AS no_click_rate,
    {share_of_searches("results = 0")} AS no_result_rate,
    if({_HAS_REVENUE}, coalesce(sum(revenue::DECIMAL(38, 6)), 0), NULL)::DOUBLE AS revenue,
    if({_HAS_REVENUE}, {share_of_searches("converted")}, NULL) AS conversion_rate"""
"""Those figures of `topic_summaries`, for any rows of `search_topics`. Each is NULL where the log does not say."""

UNNAMED_VALUE = "(other)"
"""What is shown for the searches with no value of a segment, or a rare one."""


def segment_cells(rows: str, named: str = "topic_segments") -> str:
    """SQL that pairs each `segments` of these rows, as `given`, with each segment and value that `named` has.

    The value is NULL where it has none, or one that is not named.
    """
    return f"""(
        SELECT given, segment, named.value FROM (
            SELECT segments AS given, segment, from_json(segments, '"MAP(VARCHAR, VARCHAR)"')[segment] AS value
            FROM (SELECT DISTINCT segments FROM {rows}), (SELECT DISTINCT segment FROM {named}))
        LEFT JOIN (SELECT DISTINCT segment, value FROM {named}) named USING (segment, value))"""


def split_by_segment(searches: str) -> str:
    """SQL that splits any rows of `search_topics` as `topic_segments` does, and names only the values that it names."""
    return f"""(
        SELECT *, searches / sum(searches) OVER (PARTITION BY segment) AS share FROM (
            SELECT segment, value, sum(searches)::BIGINT AS searches, {OUTCOMES}
            FROM {searches} JOIN {segment_cells(searches)} ON segments IS NOT DISTINCT FROM given
            GROUP BY segment, value))"""


SHOWN_SITES = "(SELECT * REPLACE (users + anonymous_searches AS users) FROM topic_sites)"
"""`topic_sites`, with each search without a user counted as one more of `users`."""


QUERY_COUNTS = """(
    SELECT text AS query, users, searches FROM text_vectors ANTI JOIN recent_queries ON text = query WHERE NOT supplied
    UNION ALL SELECT query, users, searches FROM recent_queries)"""
COMMON_QUERIES = f"(SELECT query_topics.*, users, searches FROM query_topics JOIN {QUERY_COUNTS} USING (query))"
"""`query_topics` with users and searches: of all queries, or in a large log of those with the most users."""

PARENTS = """(
    SELECT topic_id, arg_max(ancestor_id, depth) FILTER (ancestor_id <> topic_id) AS parent_id
    FROM topic_paths JOIN (SELECT topic_id AS ancestor_id, count(*) AS depth FROM topic_paths GROUP BY 1)
    USING (ancestor_id) GROUP BY topic_id)"""
"""The shape of the tree, for a step that need not run again when a topic is renamed."""


IS_FIT_EXAMPLE = r"""NOT EXISTS (
    FROM keyword_forms WHERE keyword_id IS NULL AND contains(
        regexp_replace(' ' || query || ' ', '[^\pL\pN]+', ' ', 'g'),
        regexp_replace(' ' || typed || ' ', '[^\pL\pN]+', ' ', 'g')))"""
"""Whether `query` has no blocked keyword."""


def shown_topics(min_users: int = 0) -> str:
    """A row for each topic. `place` ranks them by searches, or without a log by users.

    A build names topics from common words only, but `min_users` may have been raised since.
    """
    return f"""(
        WITH telling AS (
            SELECT topic_id, min(users) AS fewest,
                (list(coalesce(title, attention) ORDER BY rank) FILTER (users >= {min_users:d}))[:3]
                    .array_to_string(', ') AS common
            FROM topic_attentions LEFT JOIN {titles_sql("attention")} ON id = attention GROUP BY 1)
        SELECT topic_id, parent_id, depth, size, users, searches, share, site_searches, kind, focus,
            {", ".join(OUTCOME_NAMES)},
            -- A topic without `words` has them as its name.
            if(coalesce(name_users, if(words IS NULL AND depth > 0, fewest, NULL)) < {min_users:d},
                'Topic ' || topic_id, name) AS name,
            nullif(if(fewest < {min_users:d}, common, words), '') AS words,
            row_number() OVER (ORDER BY share DESC, users DESC, topic_id) AS place
        FROM louvain_hierarchy LEFT JOIN topic_summaries USING (topic_id) LEFT JOIN telling USING (topic_id))"""


class Health(NamedTuple):
    """The figures that say whether the topics can serve as an overview of the log."""

    searches: int
    queries: int
    placed: float
    """The share of searches that have a topic."""
    confidence: float
    """The mean confidence of those searches."""
    top_topics: int
    """The number of top topics that have searches."""
    largest: float
    """The largest top topic's share of all searches."""
    largest_id: int | None
    site_agreement: float | None
    """How often two queries that led to one site share a top topic: 0 is chance, and 1 is always."""

    @property
    def is_judged(self) -> bool:
        return self.searches >= LEAST_SEARCHES and self.queries >= LEAST_QUERIES

    def faults(self) -> list[str]:
        """What is wrong, in sentences that hold none of the users' text."""
        if not self.is_judged:
            return []
        if not self.placed:
            return ["No search has a topic; the notes of the run say why."]
        agreement = 1 if self.site_agreement is None else self.site_agreement
        found = {
            f"{1 - self.placed:.0%} of searches have no topic; `attention explain topic other` lists them.": (
                self.placed < LEAST_PLACED
            ),
            f"One top topic holds {self.largest:.0%} of all searches, so it may mix subjects; see `attention explain"
            f" topic {self.largest_id}`. {_FINER}": self.largest > MOST_IN_ONE,
            f"{self.queries:,} distinct queries are in only {self.top_topics} top topic{'s' * (self.top_topics > 1)}."
            f" {_FINER}": self.top_topics < FEWEST_TOP_TOPICS,
            f"{self.top_topics:,} top topics are too many for an overview; hierarchy.top_topics gathers them.": (
                self.top_topics > MOST_TOP_TOPICS
            ),
            f"Searches fit their topics poorly: the mean confidence is {self.confidence:.2f}. Check that"
            " vectors.encoder suits the log's language.": self.confidence < LEAST_CONFIDENCE,
            "Queries that lead to the same site share a topic hardly more often than by chance: the topics are"
            " wrong, or the clicks say nothing of a query's subject.": agreement < LEAST_SITE_AGREEMENT,
        }
        return [fault for fault, holds in found.items() if holds]


def topic_health(db: "duckdb.DuckDBPyConnection") -> Health | None:
    """The health of the topics, or None if there are no searches."""
    [(searches, queries, placed)] = db.execute(
        """SELECT sum(searches), (SELECT count(*) FROM query_topics),
            coalesce(sum(searches) FILTER (topic_id NOTNULL), 0) FROM search_topics"""
    ).fetchall()
    if not searches:
        return None
    days = _last_days(db)
    [(confidence,)] = db.execute(
        f"""SELECT coalesce(sum(searches * round(1000 * confidence)::INT) / sum(searches) / 1000, 0)
        FROM (SELECT query, searches FROM search_topics WHERE topic_id NOTNULL AND {days})
        JOIN query_topics USING (query)"""
    ).fetchall()
    [(tops, largest, largest_id)] = db.execute(
        """WITH tops AS (
            SELECT top_id, sum(searches) AS searches FROM search_topics JOIN topic_centres USING (topic_id) GROUP BY 1)
        SELECT count(*), coalesce(max(searches), 0), first(top_id ORDER BY searches DESC, top_id) FROM tops"""
    ).fetchall()
    return Health(
        searches,
        queries,
        placed / searches,
        confidence,
        tops,
        largest / searches,
        largest_id,
        _site_agreement(db, days),
    )


def _last_days(db: "duckdb.DuckDBPyConnection") -> str:
    """An SQL condition on `log_date`."""
    [(last_left_out,)] = db.execute(
        f"""SELECT max(log_date) FROM (
            SELECT log_date, sum(count(*)) OVER (ORDER BY log_date DESC) - count(*) AS later
            FROM search_topics GROUP BY 1) WHERE later >= {JUDGED_SEARCHES}"""
    ).fetchall()
    return f"log_date > '{last_left_out}'" if last_left_out else "true"


def _site_agreement(db: "duckdb.DuckDBPyConnection", days: str) -> float | None:
    """Fleiss's kappa, with sites as the subjects and their distinct queries as the raters."""
    [(sites, observed, by_chance)] = db.execute(
        f"""WITH cells AS MATERIALIZED (
            SELECT site, top_id, count(DISTINCT query) AS n
            FROM window_log JOIN query_topics USING (query) JOIN topic_centres USING (topic_id)
            WHERE site NOTNULL AND {days}
                AND hash(site) % (SELECT 1 + count(*) // {CLICKED_ROWS} FROM search_clicks WHERE {days}) = 0
            GROUP BY ALL),
        sites AS (
            SELECT site, sum(n) AS queries, sum(n * (n - 1)) / (queries * (queries - 1)) AS alike
            FROM cells GROUP BY 1 HAVING queries > 1),
        shares AS (SELECT sum(n / queries) AS share FROM cells JOIN sites USING (site) GROUP BY top_id)
        SELECT count(*), avg(alike), (SELECT sum(share * share) / sum(share) ** 2 FROM shares) FROM sites"""
    ).fetchall()
    if sites < LEAST_SITES or by_chance > MOST_BY_CHANCE:
        return None
    return round((observed - by_chance) / (1 - by_chance), 6)
