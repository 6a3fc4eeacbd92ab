"""Counting the searches and visits of topics and common queries, by day and segment."""

from collections.abc import Iterable
from datetime import date, timedelta

import numpy as np
import polars as pl

from attention_assets.engine.database import among, key_of
from attention_assets.engine.shards import Shard, shards_for
from attention_assets.engine.step import Build
from attention_assets.language.stopwords import STOP_WORDS
from attention_assets.numerics.kernels import kernel
from attention_assets.stages.shares.tables import QUERY_DAYS, TOPIC_DAYS
from attention_assets.stages.topics.fit_queries import RECENT_QUERIES, SETTLED, SETTLED_QUERIES, fit_to_show
from attention_assets.stages.topics.summaries import SUMMARIES_ONLY, figures_sql
from attention_assets.stages.topics.tables import TOPIC_TRENDS
from attention_assets.stages.topics.views import PARENTS, UNNAMED_VALUE, segment_cells

REPEAT_DAYS = 7
"""A user's visits within so many days of each other are not independent evidence of a trend."""
BYTES_PER_ROW = 200
"""The memory that a search takes while its shard is counted."""

_COUNTS = ["slice", "node", "day", "searches", "visits", "repeats"]
_SEARCHES, _VISITS, _REPEATS = 3, 4, 5

# A slice is all searches, or those with one value of one segment. `given` is each `segments` that belongs to it.
_SLICES = f"""CREATE TEMP TABLE slices AS
SELECT *, dense_rank() OVER (ORDER BY segment, value)::INTEGER AS slice FROM (
    SELECT given, segment, coalesce(value, '{UNNAMED_VALUE}') AS value FROM {segment_cells("leaf_days")}
    UNION ALL SELECT DISTINCT segments, NULL, NULL FROM leaf_days);
CREATE TEMP TABLE slice_names AS SELECT DISTINCT slice, segment, value FROM slices"""
_SLICED = "search_topics JOIN slices ON segments IS NOT DISTINCT FROM given"
_HAS_OTHER_SLICES = """WITH counted AS (SELECT DISTINCT segment, value FROM topic_days)
SELECT count(*) > 0 FROM (
    SELECT segment, value FROM (SELECT segment, value FROM slice_names UNION ALL FROM counted)
    GROUP BY ALL HAVING count(*) = 1)"""

_NODES = f"""CREATE TEMP TABLE nodes AS
SELECT *, (row_number() OVER (ORDER BY topic_id) - 1)::INTEGER AS node
FROM (FROM {PARENTS} UNION ALL SELECT NULL, NULL)"""


def count_days(build: Build) -> None:
    """Write `topic_days`, `query_days` and `topic_trends`. Only a change in the named segments recounts every day."""
    build.db.execute(_SLICES)
    if build.changed_days is None or build.value(_HAS_OTHER_SLICES):
        build.db.execute("DELETE FROM topic_days; DELETE FROM query_days")
        _count_topics(build, build.days)
        _count_queries(build, SETTLED_QUERIES, build.fit_days)
    else:
        _count_topics(build, _within_a_week(build.changed_days, 1))
        _extend_settled_queries(build, build.changed_days)
    if build.value("SELECT EXISTS (FROM recent_queries)"):
        _count_queries(build, RECENT_QUERIES, build.days)
    build.db.execute("DELETE FROM topic_trends")
    build.insert(
        TOPIC_TRENDS,
        f"""SELECT * EXCLUDE ({SUMMARIES_ONLY}, visits), visits - anonymous AS users
        FROM ({figures_sql(build, "log_date")})
        JOIN (SELECT topic_id, log_date, visits FROM topic_days WHERE segment ISNULL) USING (topic_id, log_date)""",
    )


def _within_a_week(days: Iterable[date], direction: int) -> list[date]:
    """These days, and those after (1) or before (-1) them that their repeats have to do with."""
    return sorted({day + timedelta(direction * apart) for day in days for apart in range(REPEAT_DAYS + 1)})


def _count_topics(build: Build, days: list[date]) -> None:
    days = sorted({*days} & {*build.days})
    build.db.execute(f"DELETE FROM topic_days WHERE {among(days)}; {_NODES}")
    parents = build.frame(
        """SELECT coalesce(above.node, -1)::BIGINT AS parent
        FROM nodes LEFT JOIN nodes above ON above.topic_id = nodes.parent_id ORDER BY nodes.node"""
    )["parent"].to_numpy(writable=True)
    read = among(_within_a_week(days, -1))
    rows = build.value(
        f"SELECT count(*) * (SELECT count(DISTINCT segment) + 1 FROM slices) FROM search_topics WHERE {read}"
    )
    # A user is in one shard, so visits add up over the shards.
    shards = shards_for(build, rows, BYTES_PER_ROW)
    searches = shards.send(
        f"""SELECT if(user < 0, search_id, user) % {len(shards)} AS shard, slice, user, node, searches,
            (log_date - DATE '1970-01-01')::INTEGER AS day
        FROM (
            SELECT *, if(user_id ISNULL, -1, ({key_of("user_id")} >> 1)::BIGINT) AS user FROM {_SLICED} WHERE {read}) s
        JOIN nodes ON nodes.topic_id IS NOT DISTINCT FROM s.topic_id"""
    )

    def count(shard: Shard) -> pl.DataFrame:
        ordered = searches[shard].sort("slice", "user", "day").select("slice", "user", "day", "node", "searches")
        columns = (np.require(column.to_numpy(), np.int64, ["C", "W"]) for column in ordered)
        return pl.from_numpy(_count(parents, *columns), _COUNTS, orient="row")

    build.insert(
        TOPIC_DAYS,
        f"""SELECT log_date, segment, value, topic_id, searches, visits, repeats FROM (
            SELECT slice, node, DATE '1970-01-01' + day::INTEGER AS log_date, sum(searches)::BIGINT AS searches,
                sum(visits)::BIGINT AS visits, sum(repeats)::BIGINT AS repeats
            FROM {shards.collect(count)} GROUP BY ALL
        ) JOIN nodes USING (node) JOIN slice_names USING (slice) WHERE {among(days)} ORDER BY slice, log_date""",
    )


def _count_queries(build: Build, queries: str, of_searchers: list[date]) -> None:
    """Write all the days of those of these queries that may be shown. Their searchers are counted on these days."""
    least = build.settings.min_users
    build.db.execute(
        f"""CREATE OR REPLACE TEMP TABLE shown AS
        SELECT query, topic_id, row_number() OVER (ORDER BY query)::INTEGER AS number FROM ({fit_to_show(queries)})""",
        {"min_users": least, "stop_words": sorted(STOP_WORDS)},
    )
    build.insert(
        QUERY_DAYS,
        f"""WITH visits AS MATERIALIZED ({_visits_sql("true")}),
        common AS (
            SELECT slice, number, count(DISTINCT user) + coalesce(sum(searches) FILTER (user ISNULL), 0) AS searchers
            FROM visits WHERE {among(of_searchers)} GROUP BY ALL HAVING searchers >= $least)
        {_QUERY_DAYS}""",
        least=least,
    )


def _extend_settled_queries(build: Build, days: list[date]) -> None:
    """Their rows of the fitted days say which are shown. The rows of all other queries go."""
    build.db.execute(
        f"DELETE FROM query_days WHERE query NOT IN (SELECT query FROM {SETTLED})",
        {"min_users": build.settings.min_users},
    )
    build.db.execute(
        """CREATE TEMP TABLE counted AS SELECT DISTINCT segment, value, query, topic_id, searchers FROM query_days;
        CREATE TEMP TABLE shown AS
        SELECT *, row_number() OVER (ORDER BY query)::INTEGER AS number
        FROM (SELECT DISTINCT query, topic_id FROM counted)"""
    )
    build.insert(
        QUERY_DAYS,
        f"""WITH visits AS ({_visits_sql(among(days))}),
        common AS (
            SELECT slice, number, searchers FROM counted c JOIN shown USING (query)
            JOIN slice_names s ON s.segment IS NOT DISTINCT FROM c.segment AND s.value IS NOT DISTINCT FROM c.value)
        {_QUERY_DAYS}""",
    )


def _visits_sql(days: str) -> str:
    return f"""SELECT slice, number, log_date, if(user_id ISNULL, NULL, {key_of("user_id")}) AS user,
            sum(searches)::BIGINT AS searches
        FROM {_SLICED} JOIN (SELECT query, number FROM shown) USING (query) WHERE {days} GROUP BY ALL"""


_QUERY_DAYS = """SELECT log_date, segment, value, query, topic_id, searches, visits, searchers FROM (
    SELECT slice, number, log_date, sum(searches) AS searches, sum(if(user ISNULL, searches, 1)) AS visits
    FROM visits GROUP BY ALL
) JOIN common USING (slice, number) JOIN shown USING (number) JOIN slice_names USING (slice)
ORDER BY slice, number, log_date"""


@kernel()
def _count(
    parents: np.ndarray,
    slices: np.ndarray,
    users: np.ndarray,
    days: np.ndarray,
    nodes: np.ndarray,
    searches: np.ndarray,
) -> np.ndarray:
    """Rows of `_COUNTS`, from searches sorted by slice, user and day. A user of -1 is none.

    Each search climbs from its leaf. A node remembers its last visitor, and a bit for each recent day they came on.
    """
    visitor, last_day = np.full(len(parents), -1), np.zeros(len(parents), np.int64)
    recent = np.zeros(len(parents), np.int64)
    cells = 0
    for at in range(len(days)):
        node = nodes[at]
        while node >= 0:
            cells, node = cells + 1, parents[node]
    # There cannot be more rows than this, and those that stay unused take no memory.
    found = np.empty((cells + 1, 6), np.int64)
    first_day, span = (days.min(), days.max() - days.min() + 1) if len(days) else (0, 0)
    # Rows are numbered from 1. One that is no later than `of_other_slices` does not count.
    row_of = np.zeros((span, len(parents)), np.int32)
    person = rows = of_other_slices = 0
    for at in range(len(days)):
        if at and slices[at] != slices[at - 1]:
            person, of_other_slices = person + 1, rows
        elif at and users[at] != users[at - 1]:
            person += 1
        node, day = nodes[at], days[at]
        while node >= 0:
            if row_of[day - first_day, node] <= of_other_slices:
                rows += 1
                row_of[day - first_day, node] = rows
                found[rows] = slices[at], node, day, 0, 0, 0
            row = row_of[day - first_day, node]
            found[row, _SEARCHES] += searches[at]
            if users[at] < 0:
                found[row, _VISITS] += searches[at]
            elif visitor[node] != person:
                visitor[node], last_day[node], recent[node] = person, day, 1
                found[row, _VISITS] += 1
            elif last_day[node] != day:
                recent[node] = (recent[node] << min(day - last_day[node], REPEAT_DAYS + 1)) % (2 << REPEAT_DAYS) + 1
                last_day[node] = day
                found[row, _VISITS] += 1
                for ago in range(1, REPEAT_DAYS + 1):
                    found[row, _REPEATS] += (recent[node] >> ago) & 1
            node = parents[node]
    return found[1 : rows + 1].copy()
