"""The step that gives each search its topic, day by day, and finds the queries that have become common."""

from attention_assets.engine.database import among, key_of
from attention_assets.engine.step import Build
from attention_assets.stages.ingest.tables import HAS_USER, REPORTED
from attention_assets.stages.topics.fit_queries import MOST_QUERIES, SETTLED
from attention_assets.stages.topics.tables import LEAF_DAYS, RECENT_QUERIES, SEARCH_TOPICS


def build_search_topics(build: Build) -> None:
    days = build.stale("log_date")
    with build.joins_as_written(unless=build.is_update):
        build.insert(
            SEARCH_TOPICS,
            f"""SELECT log_date, search_id, if({HAS_USER}, user_id, NULL) AS user_id, query, topic_id,
                if(for_site, 'site', 'subject') AS kind, clicked, searches, results, revenue, segments,
                if(searches > 1 OR starts_with(user_id, '{REPORTED}'), NULL, coalesce(revenue > 0, false)) AS converted
            FROM (FROM cleaned_log WHERE is_first AND {among(build.days)} AND {days})
            JOIN (SELECT {key_of("query")} AS key, topic_id, kind = 'site' AS for_site FROM query_topics)
            ON key = {key_of("query")}""",
        )
    # Revenue is a decimal, which adds up the same in any order.
    build.insert(
        LEAF_DAYS,
        f"""SELECT log_date, topic_id, segments, sum(searches) AS searches,
            sum(searches) FILTER (kind = 'site') AS site_searches, sum(searches) FILTER (user_id ISNULL) AS anonymous,
            sum(searches) FILTER (clicked NOTNULL) AS with_clicks, sum(searches) FILTER (NOT clicked) AS unclicked,
            sum(searches) FILTER (results NOTNULL) AS with_results, sum(searches) FILTER (results = 0) AS found_nothing,
            sum(searches) FILTER (converted NOTNULL) AS with_conversions, sum(searches) FILTER (converted) AS converted,
            sum(revenue::DECIMAL(38, 6)) AS revenue
        FROM search_topics WHERE {days} GROUP BY ALL ORDER BY log_date""",
    )
    build.db.execute("DELETE FROM recent_queries")
    if build.applied_days:
        _write_recent_queries(build)


def _write_recent_queries(build: Build) -> None:
    """A query of the applied days joins once it has more users than a settled one, or `min_users` in those days."""
    is_recent = among(build.applied_days)
    build.insert(
        RECENT_QUERIES,
        f"""WITH settled AS MATERIALIZED (FROM {SETTLED}),
        bar AS (SELECT if(count(*) < {MOST_QUERIES}, $min_users, min(users) + 1) AS least_users FROM settled),
        fitted AS MATERIALIZED (SELECT text AS query, users FROM text_vectors WHERE NOT supplied),
        -- A query that has no vector had no more users than any that has one.
        possible AS MATERIALIZED (
            SELECT key
            FROM (SELECT hash(query) AS key, count(*) AS recent FROM search_topics WHERE {is_recent} GROUP BY 1)
            LEFT JOIN (SELECT hash(query) AS key, max(users) AS users FROM fitted GROUP BY 1) USING (key)
            WHERE recent >= $min_users OR recent + greatest(users, (SELECT min(users) FROM fitted)) >= (FROM bar)),
        candidates AS MATERIALIZED (
            FROM (SELECT DISTINCT query FROM search_topics WHERE {is_recent} AND hash(query) IN (FROM possible))
            ANTI JOIN settled USING (query))
        SELECT query, topic_id, kind, count(DISTINCT searcher) AS users, sum(searches) AS searches
        FROM (
            SELECT *, {is_recent} AS is_recent, coalesce(user_id, ' ' || search_id) AS searcher
            FROM search_topics SEMI JOIN candidates USING (query))
        GROUP BY ALL
        HAVING users >= (FROM bar) OR count(DISTINCT searcher) FILTER (is_recent) >= $min_users ORDER BY query""",
        min_users=build.settings.min_users,
    )
