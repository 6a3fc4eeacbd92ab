"""The explorer's tables about searches: trends, growth, searches without a click, and example queries."""

from datetime import timedelta

import duckdb
import polars as pl

from attention_assets.language.stopwords import STOP_WORDS
from attention_assets.report.shown import OTHER_ID
from attention_assets.stages.topics.views import IS_FIT_EXAMPLE

TREND_POINTS = 600_000
"""For all topics together. Beyond it, a point stands for a week or more."""
EXAMPLE_ROWS = 3_000_000
"""Example queries come from the last days that hold this many rows, so that a large log costs no more."""
EXAMPLES, EXAMPLES_OF_OTHER = 6, 30
LOOSE_DIGITS = 4
"""An example may have so many digits outside its keywords: a model or a year, but no order or account number."""
SIGNIFICANCE = 3.5
"""In standard deviations. Chance alone takes about one topic in 4,000 this far."""

# Other's searches count for the root too, which so stands for the whole log.
_DAILY = f"""CREATE OR REPLACE TEMP TABLE daily AS
WITH other AS (
    SELECT log_date, count(DISTINCT user_id) AS users, count(*) AS searches,
        if(EXISTS (FROM clicked_sites), count(*) FILTER (NOT clicked), NULL) AS unclicked
    FROM search_topics WHERE topic_id IS NULL GROUP BY log_date)
SELECT topic_id, log_date, users, searches, round(searches * no_click_rate) AS unclicked FROM topic_trends
UNION ALL SELECT unnest([{OTHER_ID}, topic_id]), other.* FROM other, shown_topics WHERE depth = 0"""

_TRENDS = """SELECT topic_id AS topic, list(point ORDER BY point) AS points, list(searches ORDER BY point) AS searches
FROM (SELECT topic_id, (log_date - $first::DATE) // $step AS point, sum(searches)::BIGINT AS searches FROM daily
    GROUP BY ALL)
GROUP BY ALL ORDER BY topic_id"""

# Growth counts a user once a day, and is relative to the whole log, so neither one keen user nor a busy week makes it.
_DEMAND = f"""WITH totals AS (
    SELECT topic_id, sum(users)::DOUBLE AS visits, coalesce(sum(users) FILTER (log_date >= $recent), 0)::DOUBLE AS late,
        sum(searches)::DOUBLE AS searches, sum(unclicked) AS unclicked
    FROM daily GROUP BY ALL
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
    FROM totals LEFT JOIN topic_summaries USING (topic_id), overall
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

# A blocked word is in no keyword, so besides its keywords an example has only stop words and a few digits. Nor may a
# longer keyword hold one.
_QUERIES = f"""WITH common AS MATERIALIZED (
    SELECT query, count(*) AS users, count(*) FILTER (NOT clicked) AS unclicked_users
    FROM (SELECT query, user_id, count(site) > 0 AS clicked FROM cleaned_log WHERE log_date BETWEEN $since AND $last
        GROUP BY ALL)
    GROUP BY ALL HAVING users >= $min_users
), covered AS (
    SELECT query, flatten(list(range(first_word + 1, last_word + 2))) AS places
    FROM query_keywords SEMI JOIN common USING (query) GROUP BY query
), loose AS (
    SELECT *, [replace(word, '''', '') FOR word, place IN string_split(query, ' ')
        IF NOT list_contains(places, place)] AS words
    FROM common JOIN covered USING (query)
), safe AS (
    SELECT query, users, unclicked_users FROM loose
    WHERE regexp_full_match(
            coalesce(array_to_string([word FOR word IN words IF NOT list_contains($stop_words, word)], ''), ''),
            '[^\\pL\\pN]*(\\d[^\\pL\\pN]*){{0,{LOOSE_DIGITS}}}')
        AND {IS_FIT_EXAMPLE}
)
SELECT coalesce(ancestor_id, {OTHER_ID}) AS topic, query, users, unclicked_users, kind = 'site' AS for_site
FROM safe JOIN query_topics USING (query) LEFT JOIN topic_paths USING (topic_id)
QUALIFY row_number() OVER (PARTITION BY topic, kind ORDER BY users DESC, query)
    <= if(topic = {OTHER_ID}, {EXAMPLES_OF_OTHER}, {EXAMPLES})
ORDER BY topic, users DESC, query"""


def demand_tables(db: duckdb.DuckDBPyConnection, min_users: int) -> dict[str, pl.DataFrame]:
    db.execute(_DAILY)
    [(first, last, topics, searches)] = db.execute(
        """SELECT min(log_date), max(log_date), (SELECT count(*) FROM louvain_hierarchy),
            (SELECT count(*) FROM search_topics) FROM model_days"""
    ).fetchall()
    [(since,)] = db.execute(_EXAMPLE_DAYS, {"rows": EXAMPLE_ROWS}).fetchall()
    days = (last - first).days + 1 if first else 0
    step = 1 if days * topics <= TREND_POINTS else 7 * -(-days * topics // (7 * TREND_POINTS))
    recent = last - timedelta(max(1, days // 4) - 1) if last else None
    period = {"first": first, "last": last, "recent": recent, "examples_since": since, "days": days, "step": step}
    of_examples = {"since": since, "last": last, "min_users": min_users, "stop_words": sorted(STOP_WORDS)}
    return {
        "period": pl.DataFrame([period | {"searches": searches}]),
        "trends": db.sql(_TRENDS, params={"first": first, "step": step}).pl(),
        "demand": db.sql(_DEMAND, params={"recent": recent, "min_users": min_users}).pl(),
        "queries": db.sql(_QUERIES, params=of_examples).pl(),
    }
