"""Reading the window of the log out of the database, as numbers."""

import polars as pl

from attention_assets.memory import database_held_to
from attention_assets.senses.log import Log
from attention_assets.senses.spans import numbers_in
from attention_assets.senses.tokens import tokenise
from attention_assets.step import Build

SAMPLED_SEARCHES = 1_000_000
"""What a word usually means is clear from so many searches, and more would only cost time."""


def read_log(build: Build) -> Log:
    """Also leaves the temporary tables `queries`, which numbers them, and `searches`."""
    build.db.execute(
        """CREATE TEMP TABLE queries AS
        SELECT (row_number() OVER () - 1)::INT AS number, query FROM (SELECT DISTINCT query FROM window_log);
        CREATE TEMP TABLE visits AS
        SELECT log_date, user_id, session_id, search_id, number, site FROM window_log JOIN queries USING (query);
        -- A search without a click has only one row. Sorted, the searches pack better and group faster in every step.
        CREATE TEMP TABLE searches AS
        SELECT * EXCLUDE (site) FROM visits WHERE site IS NULL
        UNION ALL SELECT DISTINCT * EXCLUDE (site) FROM visits WHERE site IS NOT NULL
        ORDER BY user_id, search_id"""
    )
    clicks = build.frame(
        """SELECT number AS query, site, count(*)::INT AS users
        FROM (SELECT DISTINCT number, site, user_id FROM visits WHERE site IS NOT NULL) GROUP BY 1, 2"""
    )
    sample = build.frame(
        """SELECT DISTINCT number AS query, session_id AS session, site FROM visits
        WHERE hash(user_id) % 10000 < 10000 * $wanted / (SELECT count(*) FROM searches)""",
        wanted=float(SAMPLED_SEARCHES),
    )
    build.db.execute("DROP TABLE visits")
    searchers = build.frame("SELECT DISTINCT hash(user_id) AS user, number AS query FROM searches ORDER BY 1")
    searchers = searchers.with_columns(pl.col("user").rle_id().cast(pl.Int32)).rechunk()
    sites = clicks["site"].unique()
    with database_held_to(build, 0.25):
        tokens = tokenise(read_queries(build))
    return Log(
        tokens=tokens,
        searchers=searchers,
        clicks=clicks.with_columns(site=numbers_in(sites, clicks["site"])),
        sites=sites,
        sample=sample.with_columns(pl.col("session", "site").rank("dense").cast(pl.Int32)),
    )


def read_queries(build: Build, first: int = 0, last: int = 2**31 - 1) -> pl.Series:
    """The texts stay in the database, which can spill them."""
    found = build.frame("FROM queries WHERE number BETWEEN $first AND $last", first=first, last=last)
    return found.sort("number")["query"]


def read_own_senses(build: Build) -> pl.DataFrame:
    """What the queries alone say. Where the whole log is weighed, only the choices that their other words support."""
    return build.frame(
        """SELECT DISTINCT number AS query, first_word, s.synset, support
        FROM synset_map m JOIN queries USING (query) JOIN synsets s ON s.name = m.synset
        WHERE log_date IN (FROM model_days) AND support > $least""",
        least=0 if build.settings.senses.method == "context" else -1,
    )
