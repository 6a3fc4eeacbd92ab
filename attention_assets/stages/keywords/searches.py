"""All the fitted searches, as numbers in shards on disk, and the tables that have a row for each.

They are first split by query, so that each distinct query is read once. They then take their query's spellings along
to their user's shard, where counts of distinct users add up.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from attention_assets.engine.shards import Shard, ShardedFrame, Shards, add_up, shards_for
from attention_assets.engine.step import Build
from attention_assets.numerics.hashing import Keys, as_numbers, encoded, pair, prefixes
from attention_assets.numerics.kernels import kernel
from attention_assets.stages.keywords.tables import CLICKED_SITES, SEARCH_CLICKS, SEARCH_KEYWORDS, SEARCHERS

BYTES_PER_ROW = 450
"""The memory that one row of the log needs while its shard is worked on, which sets the number of shards."""


@dataclass(frozen=True)
class ByQuery:
    """The rows of the log, each in its query's shard."""

    shards: Shards
    queries: ShardedFrame
    """The distinct texts."""
    rows: ShardedFrame
    """log_date, searcher_id, session_id, search_id, searches, site_id, and `query`, which is a row of `queries`."""
    users: str
    """A table of searcher_id, user_id and `size`, their rows."""
    sites: str
    """A table of site_id, site and clicks, in order."""


def split_by_query(build: Build) -> ByQuery:
    build.db.execute(
        """CREATE TEMP TABLE users AS
        SELECT (row_number() OVER (ORDER BY user_id) - 1)::INTEGER AS searcher_id, user_id, count(*) AS size
        FROM window_log GROUP BY user_id ORDER BY searcher_id;
        CREATE TEMP TABLE sites AS
        SELECT (row_number() OVER (ORDER BY site) - 1)::INTEGER AS site_id, site, count(*) AS clicks
        FROM window_log WHERE site NOTNULL GROUP BY site ORDER BY site_id"""
    )
    shards = shards_for(build, build.value("SELECT coalesce(sum(size), 0) FROM users"), BYTES_PER_ROW)
    rows = shards.send(
        f"""SELECT log_date, searcher_id, session_id, search_id, searches, site_id, query, {shard_of_query(shards)}
        FROM window_log JOIN users USING (user_id) LEFT JOIN sites USING (site)"""
    )

    def number_queries(shard: Shard) -> pl.DataFrame:
        query, texts = encoded((found := rows[shard])["query"])
        # The database skips rows by their first eight bytes, so in this order it finds one query quickly.
        order = np.argsort(prefixes(texts))
        place = np.empty(len(order), np.int32)
        place[order] = np.arange(len(order))
        rows[shard] = found.with_columns(query=place[query])
        return texts.gather(order).to_frame()

    return ByQuery(shards, shards.store(number_queries), rows, "users", "sites")


def shard_of_query(shards: Shards) -> str:
    """SQL that selects the `shard` of a row's query."""
    return f"(hash(query) % {len(shards)})::INTEGER AS shard"


class ByUser:
    """The searches, each in its user's shard and with the numbers of its spellings. It writes the clicks at once."""

    def __init__(self, log: ByQuery, spellings_of_queries: Callable[[Shard], pl.Series]) -> None:
        self._log, self._shards, self._build = log, log.shards, log.shards.build

        def with_spellings(shard: Shard) -> pl.DataFrame:
            rows = log.rows[shard]
            log.rows.drop(shard)
            return rows.drop("query").with_columns(spellings=spellings_of_queries(shard).gather(rows["query"]))

        self._bounds = self._shards.bounds(self._build.frame(f"SELECT size FROM {log.users}").to_series().to_numpy())
        self._searches = self._shards.regroup(with_spellings, "searcher_id", self._bounds)
        site_users = np.zeros(self._build.value(f"SELECT count(*) FROM {log.sites}"), np.int32)
        for clicks, visited in self._shards.map(self._part_from_clicks):
            self._build.insert(SEARCH_CLICKS, clicks)
            np.add.at(site_users, visited, np.int32(1))
        self._build.db.register("site_users", pa.table({"users": site_users}))
        self._build.insert(CLICKED_SITES, f"FROM {log.sites} POSITIONAL JOIN site_users")

    def count_users(self, item_of: np.ndarray) -> np.ndarray:
        """The distinct users of each item, given each spelling's item or -1. There are no more items than spellings."""

        def count(shard: Shard) -> tuple[np.ndarray, int]:
            search, item = _items(searches := self._searches[shard], item_of)
            return item.take(Keys(pair(searches["searcher_id"].to_numpy().take(search), item)).firsts), 1

        return add_up(self._shards.map(count), len(item_of)).astype(np.int32)

    def write(self, keyword_of: np.ndarray) -> np.ndarray:
        """Write `search_keywords` and `searchers`, given each spelling's keyword_id or -1.

        Returns the searches of each keyword.
        """
        users = self._shards.send(f"SELECT searcher_id, user_id FROM {self._log.users}", "searcher_id", self._bounds)

        def rows_of(shard: Shard) -> tuple[pl.DataFrame, pl.DataFrame]:
            search, keyword = _items(searches := self._searches[shard], keyword_of)
            user = searches["searcher_id"].to_numpy() - self._bounds[shard.number]
            searched = np.bincount(user)
            return (
                searches.drop("spellings")[search].with_columns(keyword_id=keyword),
                users[shard].with_columns(
                    searches=searched, keywords=np.bincount(user.take(search), minlength=len(searched))
                ),
            )

        totals = np.zeros(keyword_of.max(initial=-1) + 1, np.int64)
        for rows, searchers in self._shards.map(rows_of):
            self._build.insert(SEARCH_KEYWORDS, rows.drop("searches"))
            self._build.insert(SEARCHERS, searchers)
            np.add.at(totals, rows["keyword_id"].to_numpy(), rows["searches"].to_numpy())
        return totals

    def _part_from_clicks(self, shard: Shard) -> tuple[pl.DataFrame, np.ndarray]:
        """Keep a row for each search. Returns the rows of `search_clicks`, and each site once for each of its users."""
        # In this order the ids take half the space that they do in order of user.
        rows = self._searches[shard]
        rows = rows[np.argsort(rows["search_id"].to_numpy())]
        self._searches[shard] = rows.drop("site_id").filter(pl.col("search_id").diff().ne_missing(0))
        clicks = rows.drop("spellings", "searches").drop_nulls("site_id")
        return clicks, distinct_pairs(clicks, "site_id", "searcher_id")["site_id"].to_numpy()


def distinct_pairs(rows: pl.DataFrame, one: str, other: str) -> pl.DataFrame:
    """Of two integer columns, in order of first appearance."""
    return rows.select(one, other)[Keys(pair(rows[one].to_numpy(), rows[other].to_numpy())).firsts]


def _items(searches: pl.DataFrame, item_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct item among a search's spellings: the search's row, and that item."""
    spellings = searches["spellings"].to_arrow()
    return _distinct_items(*map(as_numbers, (spellings.offsets.to_numpy(), spellings.values.to_numpy(), item_of)))


@kernel()
def _distinct_items(starts: np.ndarray, spellings: np.ndarray, item_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    searches, items, count = np.empty(len(spellings), np.int32), np.empty(len(spellings), np.int32), 0
    # Looked up apart from the branches below, many are fetched at once.
    found = item_of[spellings]
    for search in range(len(starts) - 1):
        first = count
        for at in range(starts[search], starts[search + 1]):
            is_new = found[at] >= 0
            for earlier in range(first, count):
                is_new &= items[earlier] != found[at]
            searches[count], items[count] = search, found[at]
            count += is_new
    return searches[:count], items[:count]
