"""What Dagster shows of this stage's assets."""

from itertools import accumulate
from operator import sub
from typing import cast

from attention_assets.engine import charts
from attention_assets.engine.page import Grid, Page, Source, on_last_day
from attention_assets.engine.samples import last_days
from attention_assets.stages.ingest.views import (
    KEPT_LINES,
    TOP_QUERIES_OF_A_DAY,
    each_search_once,
    unit_of,
)

_SET_ASIDE = """
    SELECT reason, sum(rows)::BIGINT AS rows, min_by(file || ':' || line, file) AS "for example"
    FROM (SELECT reason, file, count(*) AS rows, min(line) AS line FROM {rows} GROUP BY ALL)
    GROUP BY 1 ORDER BY 2 DESC, 1"""


def source_files(source: Source) -> Page:
    return {
        **source.figures('SELECT min(log_date) AS "first day", max(log_date) AS "last day" FROM source_days'),
        "preview: the last files": source.grid("SELECT * FROM source_files ORDER BY file DESC LIMIT 15"),
        "rows without a day": source.grid(_SET_ASIDE.format(rows="rejected_rows WHERE log_date IS NULL")),
    }


def raw_log(source: Source) -> Page:
    by_day = source.columns("SELECT log_date, sum(rows) FROM source_days GROUP BY 1 ORDER BY 1")
    return {
        "rows by day": charts.bars(by_day, "", "rows"),
        "preview: without users and their text": source.grid(
            """SELECT file, line, length(query) AS "query length", click NOTNULL OR coalesce(clicks, 0) > 0 AS clicked
               FROM raw_log LIMIT 5"""
        ),
    }


def cleaned_log(source: Source) -> Page:
    days, last_day = last_days(source, "source_days"), on_last_day(source, "cleaned_log")
    tables = ", ".join(f"{name} AS (FROM main.{name} WHERE {days.sql})" for name in ("cleaned_log", "rejected_rows"))
    set_aside = source.rows(f"WITH {tables} {_SET_ASIDE.format(rows='rejected_rows')}")
    [(kept,)] = source.columns(f"WITH {tables} {KEPT_LINES}")
    searches = each_search_once(f"cleaned_log WHERE {last_day}")
    lost = [cast(int, row["rows"]) for row in set_aside]
    stages = ["read", *(f"without: {row['reason']}" for row in set_aside)]
    return {
        **source.figures(
            f"""SELECT sum(searches * (NOT clicked)::INT) / sum(searches) AS "the last day's share without a click"
                FROM {searches} WHERE clicked NOTNULL"""
        ),
        f"cleaning funnel{days.caption}": charts.funnel([stages, [*accumulate(lost, sub, initial=kept + sum(lost))]]),
        f"set aside{days.caption}": Grid(set_aside),
        "preview: the last day's most common queries": source.grid(
            f"""SELECT query, {unit_of(source.db).users()}, searches, "for example"
                FROM ({TOP_QUERIES_OF_A_DAY.format(last_day=last_day)}) top
                JOIN (SELECT query, sum(searches) AS searches FROM {searches} GROUP BY 1) USING (query)
                JOIN (SELECT query, min(file || ':' || line) AS "for example" FROM cleaned_log WHERE {last_day}
                      GROUP BY 1) USING (query)
                ORDER BY top.users DESC, query"""
        ),
    }


def supplied_profiles(source: Source) -> Page:
    return {
        "preview: the most common items": source.grid(
            """SELECT attention, count(DISTINCT user_id) AS users FROM supplied_profiles
               GROUP BY 1 HAVING users >= $min_users ORDER BY users DESC, attention LIMIT 15"""
        )
    }


def knowledge_base(source: Source) -> Page:
    return {
        "preview: the widest concepts": source.grid(
            """SELECT parent AS concept, count(*) AS children FROM knowledge_base
               WHERE parent NOT IN (SELECT attention FROM supplied_profiles
                                    GROUP BY 1 HAVING count(DISTINCT user_id) < $min_users)
               GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 15"""
        )
    }
