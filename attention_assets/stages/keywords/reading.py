"""Reading the window of the log out of the database and into parts, each with all the searches of some users.

A part gets these frames, besides its tokens:

    users           searcher_id and user_id, in order
    queries         the distinct texts; the other frames have their row numbers
    searches        log_date, searcher_id, session_id, search_id and query, sorted by searcher and search
    searchers       each distinct searcher_id and query, sorted by searcher
    clicks          each distinct query and site_id, with its users
    piece, pieces   the tokens as typed
    own             for each query, whether this is the first part that has it
    own_senses      what the queries alone say, as `tag` gives it
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from attention_assets.language.tokens import Words, tokenise_as_typed
from attention_assets.numerics.hashing import Keys, encoded, pair
from attention_assets.stages.keywords.log import load_tokens, store_tokens, store_typed
from attention_assets.stages.keywords.named_frames import Part, Parts
from attention_assets.stages.keywords.settings import Senses
from attention_assets.stages.keywords.tables import CLICKED_SITES, SEARCH_CLICKS
from attention_assets.stages.keywords.typed import Typed


class Window(NamedTuple):
    parts: Parts
    words: Words


def read_window(parts: Parts) -> Window:
    """Also writes `search_clicks` and `clicked_sites`."""
    build = parts.build
    _deal(parts)
    site_users = np.zeros(build.value("SELECT count(*) FROM sites"), np.int32)
    for clicks, visited in parts.map(_number):
        build.insert(SEARCH_CLICKS, clicks)
        np.add.at(site_users, visited, np.int32(1))
    build.db.register("site_users", pa.table({"users": site_users}))
    build.insert(CLICKED_SITES, "FROM sites POSITIONAL JOIN site_users")
    parts.collect("part_words", lambda part: part["words"])
    words = Words(build.frame("SELECT DISTINCT word FROM part_words").to_series().rechunk())
    parts.collect("part_queries", lambda part: part["queries"].with_row_index("number"))
    parts.send(
        "repeats",
        """SELECT part, number FROM part_queries
        JOIN (SELECT query, min(part) AS owner FROM part_queries GROUP BY 1 HAVING count(*) > 1) USING (query)
        WHERE part > owner""",
    )
    # Where the whole log is weighed, only the choices that a query's other words support.
    parts.send(
        "own_senses",
        f"""SELECT part, number::INTEGER AS query, first_word, s.synset, support
        FROM (SELECT DISTINCT query, first_word, synset, support FROM synset_map WHERE log_date IN (FROM model_days)
              AND support > {0 if build.settings[Senses].method == "context" else -1}) m
        JOIN synsets s ON s.name = m.synset JOIN part_queries USING (query)""",
    )
    parts.visit(lambda part: _join_the_others(part, words))
    return Window(parts, words)


def _deal(parts: Parts) -> None:
    parts.build.db.execute(
        """CREATE TEMP TABLE users AS
        SELECT (row_number() OVER (ORDER BY user_id) - 1)::INTEGER AS searcher_id, user_id, count(*) AS size
        FROM window_log GROUP BY user_id ORDER BY searcher_id;
        CREATE TEMP TABLE sites AS
        SELECT (row_number() OVER (ORDER BY site) - 1)::INTEGER AS site_id, site, count(*) AS clicks
        FROM window_log WHERE site NOTNULL GROUP BY site ORDER BY site_id"""
    )
    bounds = parts.bounds(parts.build.frame("SELECT size FROM users").to_series().to_numpy())
    parts.send("users", "SELECT searcher_id, user_id FROM users", "searcher_id", bounds)
    visits = """SELECT log_date, searcher_id, session_id, search_id, query, site_id
        FROM window_log JOIN users USING (user_id) LEFT JOIN sites USING (site)"""
    parts.send("visits", visits, "searcher_id", bounds)


def _number(part: Part) -> tuple[pl.DataFrame, np.ndarray]:
    """Returns its clicks, and each site once for each user who clicked it."""
    visits = part["visits"]
    query, queries = encoded(visits["query"])
    visits = visits.with_columns(query=query).sort("searcher_id", "search_id")
    searches = visits.filter(pl.col("search_id").diff().ne_missing(0)).drop("site_id")
    searchers = _distinct(searches, "searcher_id", "query")
    clicks = visits.drop_nulls("site_id")
    targets = Keys(pair(clicks["query"].to_numpy(), clicks["site_id"].to_numpy()))
    users = np.bincount(_distinct(clicks.with_columns(target=targets.numbers), "target", "searcher_id")["target"])
    part["searches"], part["searchers"], part["queries"] = searches, searchers, queries.to_frame()
    part["clicks"] = clicks.select("query", "site_id")[targets.firsts].with_columns(users=users.astype(np.int32))
    part.drop("visits")
    typed = Typed(*tokenise_as_typed(queries))
    store_typed(part, typed)
    part["words"] = typed.tokens.words.texts.to_frame("word")
    visited = _distinct(clicks, "site_id", "searcher_id")["site_id"].to_numpy()
    return clicks.drop("query"), visited


def _distinct(rows: pl.DataFrame, one: str, other: str) -> pl.DataFrame:
    return rows.select(one, other)[Keys(pair(rows[one].to_numpy(), rows[other].to_numpy())).firsts]


def _join_the_others(part: Part, words: Words) -> None:
    store_tokens(part, load_tokens(part, Words(part["words"].to_series())).over(words))
    own = np.ones(part["starts"].height - 1, bool)
    own[part["repeats"].to_series().to_numpy()] = False
    part["own"] = pl.DataFrame({"own": own})
