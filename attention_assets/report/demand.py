"""The explorer's tables about searches: trends, growth, searches without a click, and example queries."""

from datetime import timedelta

import duckdb
import polars as pl

TREND_POINTS = 600_000
"""For all topics together. Beyond it, a point stands for a week or more."""
EXAMPLE_ROWS = 3_000_000
"""Example queries come from the last days that hold this many rows, so that a large log costs no more."""
EXAMPLES = 6
SIGNIFICANCE = 3.5
"""In standard deviations. Chance alone takes about one topic in 4,000 this far."""

_TRENDS = """SELECT topic_id AS topic, list(point ORDER BY point) AS points, list(searches ORDER BY point) AS searches
FROM (SELECT topic_id, (log_date - $first::DATE) // $step AS point, sum(searches)::BIGINT AS searches FROM topic_trends
    GROUP BY ALL)
GROUP BY ALL ORDER BY topic_id"""

# Growth counts a user once a day, and is relative to the whole log, so neither one keen user nor a busy week makes it.
_DEMAND = f"""WITH totals AS (
    SELECT topic_id, sum(users)::DOUBLE AS visits, coalesce(sum(users) FILTER (log_date >= $recent), 0)::DOUBLE AS late,
        sum(searches)::DOUBLE AS searches, sum(round(searches * no_click_rate)) AS unclicked
    FROM topic_trends GROUP BY ALL
), overall AS (
    SELECT late / visits AS late_share, unclicked / searches AS usual_rate
    FROM totals JOIN louvain_hierarchy USING (topic_id) WHERE parent_id IS NULL
), measured AS (
    SELECT topic_id, unclicked, unclicked / totals.searches AS rate, usual_rate,
        sqrt(usual_rate * (1 - usual_rate) / visits) AS rate_by_chance,
        CASE WHEN late_share > 0 AND late_share < 1 THEN
            ((late + 2 * late_share) / late_share) / ((visits - late + 2 * (1 - late_share)) / (1 - late_share))
        END AS growth,
        late - visits * late_share AS gain, sqrt(visits * late_share * (1 - late_share)) AS gain_by_chance,
        users >= $min_users AND topic_id IN (SELECT topic_id FROM topic_members) AS listed
    FROM totals JOIN topic_summaries USING (topic_id), overall
)
SELECT topic_id AS topic, round(growth, 2) AS growth, round(rate, 3) AS no_click, unclicked::BIGINT AS unclicked,
    CASE WHEN listed AND growth >= 1.3 AND gain >= {SIGNIFICANCE} * gain_by_chance
        THEN round(gain / gain_by_chance, 2) END AS rising,
    CASE WHEN listed AND rate - usual_rate >= greatest(0.1, {SIGNIFICANCE} * rate_by_chance)
        THEN round(unclicked * (1 - usual_rate / rate)) END AS unmet
FROM measured ORDER BY topic_id"""

_EXAMPLE_DAYS = """SELECT min(log_date) FROM (
    SELECT log_date, sum(rows) OVER (ORDER BY log_date DESC) - rows AS later
    FROM (SELECT log_date, sum(rows) AS rows FROM source_days SEMI JOIN model_days USING (log_date) GROUP BY ALL)
) WHERE later < $rows"""

# Only queries made wholly of keywords, so that a blocked word cannot come back inside one.
_QUERIES = f"""WITH common AS MATERIALIZED (
    SELECT query, count(*) AS users, count(*) FILTER (NOT clicked) AS unclicked_users
    FROM (SELECT query, user_id, count(site) > 0 AS clicked FROM cleaned_log WHERE log_date BETWEEN $since AND $last
        GROUP BY ALL)
    GROUP BY ALL HAVING users >= $min_users
), spans AS (
    SELECT query, common.users, unclicked_users, topic_id,
        sum(last_word - first_word + 1) OVER (PARTITION BY query) AS covered,
        count(topic_id) OVER (PARTITION BY query) AS placed
    FROM common JOIN query_keywords USING (query) LEFT JOIN shown_attentions USING (keyword_id)
), in_topics AS (
    SELECT ancestor_id AS topic, query, users, unclicked_users FROM spans JOIN topic_paths USING (topic_id)
    WHERE covered = len(string_split(query, ' ')) GROUP BY ALL HAVING 2 * count(*) >= max(placed)
)
FROM in_topics QUALIFY row_number() OVER (PARTITION BY topic ORDER BY users DESC, query) <= {EXAMPLES}
ORDER BY topic, users DESC, query"""


def demand_tables(db: duckdb.DuckDBPyConnection, min_users: int) -> dict[str, pl.DataFrame]:
    [(first, last, topics)] = db.execute(
        "SELECT min(log_date), max(log_date), (SELECT count(*) FROM louvain_hierarchy) FROM model_days"
    ).fetchall()
    [(since,)] = db.execute(_EXAMPLE_DAYS, {"rows": EXAMPLE_ROWS}).fetchall()
    days = (last - first).days + 1 if first else 0
    step = 1 if days * topics <= TREND_POINTS else 7 * -(-days * topics // (7 * TREND_POINTS))
    recent = last - timedelta(max(1, days // 4) - 1) if last else None
    period = {"first": first, "last": last, "recent": recent, "examples_since": since, "days": days, "step": step}
    return {
        "period": pl.DataFrame([period]),
        "trends": db.sql(_TRENDS, params={"first": first, "step": step}).pl(),
        "demand": db.sql(_DEMAND, params={"recent": recent, "min_users": min_users}).pl(),
        "queries": db.sql(_QUERIES, params={"since": since, "last": last, "min_users": min_users}).pl(),
    }
