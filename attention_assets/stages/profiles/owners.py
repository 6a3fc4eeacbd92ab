"""The users or sites whose rows a step is to write, in shards, and their searches as matrices.

A first build and a new day differ only in who is among them. So nothing made of an owner may depend on the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.database import age_sql
from attention_assets.engine.shards import Shard, ShardedFrame, Shards, shards_for
from attention_assets.engine.step import Build
from attention_assets.engine.table import Table
from attention_assets.numerics.hashing import Keys
from attention_assets.numerics.sparse_rows import summed
from attention_assets.stages.ingest.tables import HAS_USER
from attention_assets.stages.profiles.searches import decay, joins_for, renumbered
from attention_assets.stages.profiles.settings import Profiles

BYTES_PER_ROW = 400
"""The memory for one searched keyword or supplied row, and for all that is made of it."""
ROWS_PER_OWNER = 8
"""An owner's vector and results take as much memory as so many rows."""
SKIPPED_PER_ROW = 8
"""So many rows that are read only to be skipped take as much memory as one that is kept."""
KEYWORDS_PER_CLICK = 3
"""A click counts as so many rows when sites are split into shards."""

Searches = Callable[[Shard], pl.DataFrame]
"""Gives the `owner`, `age` and `position` of each searched keyword. The position is `of_keyword[keyword_id]`, and the
rows where that is -1 are left out."""


@dataclass(frozen=True)
class Owners:
    """Users or sites, numbered from 0. Any thread may read a shard."""

    names: pl.Series
    """The `user_id` or the `site` of each."""
    table: str
    """A temporary table with each one's name, and its number as `owner`."""
    shards: Shards
    bounds: np.ndarray
    """The first owner of each shard, and the end of the last."""

    def numbers(self, shard: Shard) -> slice:
        return slice(*self.bounds[shard.number : shard.number + 2].tolist())

    def send(self, rows: str, columns: str) -> ShardedFrame:
        """These columns and the `owner`, for the owners' rows of a query that has their names."""
        numbered = f"SELECT owner, {columns} FROM ({rows}) JOIN {self.table} USING ({self.names.name})"
        return self.shards.send(numbered, "owner", self.bounds)

    def write(self, table: Table, rows_of: Callable[[Shard], pl.DataFrame]) -> None:
        """Write a table that `is_patched`. The rows have the `owner` in place of its first column, and no NULL.

        An update changes only the rows that differ, since a deleted row keeps its space until the next fit.
        """
        build, (name, *columns) = self.shards.build, table.column_names

        def named(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.select(columns).with_columns(self.names.gather(rows["owner"]))

        if not build.is_update:
            for rows in self.shards.map(lambda shard: named(rows_of(shard))):
                build.insert(table, rows)
            return
        with build.joins_as_written():
            stored = self.shards.send(
                f"""SELECT row, coalesce(owner, -1) AS owner, {", ".join(columns)}
                FROM (SELECT rowid AS row, * FROM {table.name} WHERE {build.stale(name)})
                LEFT JOIN (SELECT {name}, owner FROM {self.table}) USING ({name})""",
                "owner",
                self.bounds,
            )
        added = self.shards.new_frame()

        def compare(shard: Shard) -> pl.DataFrame:
            old = (was := stored[shard]).drop("row")
            new = rows_of(shard).select(old.columns).cast(old.schema)
            kept_as = Keys(new.hash_rows().to_numpy()).rows(old.hash_rows().to_numpy())
            added[shard] = new.filter(np.bincount(kept_as + 1, minlength=new.height + 1)[1:] == 0)
            return was.select("row").filter(kept_as < 0)

        build.db.execute(f"DELETE FROM {table.name} WHERE rowid IN (SELECT row FROM {self.shards.collect(compare)})")
        for rows in self.shards.map(lambda shard: named(added[shard])):
            build.insert(table, rows)

    def matrix(self, shard: Shard, cells: pl.DataFrame, values: np.ndarray, width: int) -> sparse.csr_array:
        """A row for each of a shard's owners. The values of one `owner` and `position` are added up."""
        numbers = self.numbers(shard)
        where = cells["owner"].to_numpy() - np.int32(numbers.start), cells["position"].to_numpy()
        return summed(*where, values, (numbers.stop - numbers.start, width))

    def counts(self, shard: Shard, searched: pl.DataFrame, width: int, floor: float) -> sparse.csr_array:
        """The matrix of the searches, from the rows that `Searches` gives."""
        if not (half_life := self.shards.build.settings[Profiles].half_life_days):
            return self.matrix(shard, searched, np.ones(searched.height), width)
        # Fractions add up to the same bits only in the same order.
        days = searched.group_by("owner", "position", "age").len().sort("owner", "position", "age")
        weights = days["len"].to_numpy() * decay(days["age"].to_numpy(), half_life, floor=floor)
        return self.matrix(shard, days, weights, width)


@dataclass(frozen=True)
class Users(Owners):
    searchers: np.ndarray
    """The searcher_id of each, rising. Those who have only a supplied profile come last and have none."""

    def read(self, shard: Shard, table: str, columns: str) -> pl.DataFrame:
        """These columns of `search_keywords` or `search_clicks`, and the `owner`, for a shard's users."""
        numbers = self.numbers(shard)
        searchers = self.searchers[numbers]
        first, last = (searchers[0], searchers[-1]) if len(searchers) else (0, -1)
        rows = self.shards.build.read(
            f"""SELECT (searcher_id - {first})::INTEGER AS place, {columns} FROM {table}
            WHERE searcher_id BETWEEN {first} AND {last}"""
        )
        of_place = np.full(last + 1 - first, -1, np.int32)
        of_place[searchers - first] = numbers.start + np.arange(len(searchers))
        return renumbered(rows, "place", of_place, "owner")

    def searches(self, of_keyword: np.ndarray, columns: str | None = None) -> Searches:
        """With these `columns` of `search_keywords` in place of the age."""
        columns = f"keyword_id, {columns or age_column(self.shards.build)}"
        return lambda shard: positioned(self.read(shard, "search_keywords", columns), of_keyword)


@dataclass(frozen=True)
class Sites(Owners):
    ids: np.ndarray
    users: np.ndarray
    clicks: np.ndarray

    def searches(self, of_keyword: np.ndarray) -> Searches:
        """Those that led to the sites. They are stored by user, so one pass first splits them by site."""
        clicks = f"(SELECT owner, searcher_id, search_id FROM search_clicks JOIN {self.table} USING (site_id))"
        rows = self.with_keywords(clicks, int(self.clicks.sum()), "search_id", age_column(self.shards.build))
        return lambda shard: positioned(rows[shard], of_keyword)

    def with_keywords(self, clicks: str, count: int, on: str, columns: str) -> ShardedFrame:
        """`owner`, `keyword_id` and these columns, from about so many `clicks` joined to `search_keywords`."""
        build = self.shards.build
        searchers = build.value("SELECT coalesce(max(searcher_id) + 1, 0) FROM search_clicks")
        ends = np.linspace(0, searchers, joins_for(build, count) + 1).astype(int)
        queries = [
            f"""SELECT owner, keyword_id, {columns} FROM (FROM search_keywords WHERE {users})
            JOIN (SELECT * EXCLUDE (searcher_id) FROM {clicks} WHERE {users}) USING ({on})"""
            for users in (f"searcher_id BETWEEN {first} AND {end - 1}" for first, end in pairwise(ends))
        ]
        with build.joins_as_written():
            return self.shards.send(queries, "owner", self.bounds)


def positioned(rows: pl.DataFrame, of_keyword: np.ndarray) -> pl.DataFrame:
    return renumbered(rows, "keyword_id", of_keyword, "position")


def read_users(build: Build, wanted: str, supplied: str | None = None, sample: int | None = None) -> Users:
    """The searchers, and the users of the query `supplied`, who meet a condition on their `user_id`.

    With `sample`, only so many of them, chosen by a hash of their ids.
    """
    build.db.execute(
        f"""CREATE TEMP TABLE numbered_users AS
        SELECT user_id, searcher_id, coalesce(keywords, 0) + coalesce(items, 0) + {ROWS_PER_OWNER} AS size,
            (row_number() OVER (ORDER BY searcher_id, user_id) - 1)::INTEGER AS owner
        FROM (
            FROM (FROM searchers WHERE {wanted}) FULL JOIN (
                SELECT user_id, count(*) AS items FROM ({supplied or "SELECT '' AS user_id LIMIT 0"})
                WHERE {wanted} GROUP BY 1) USING (user_id)
            {f"ORDER BY md5(user_id), user_id LIMIT {sample}" if sample else ""})
        ORDER BY owner"""
    )
    names, searchers, sizes = build.frame("SELECT user_id, searcher_id, size FROM numbered_users").rechunk()
    read = build.value("SELECT count(*) FROM search_keywords") // SKIPPED_PER_ROW
    shards = shards_for(build, max(int(sizes.sum()), read), BYTES_PER_ROW)
    return Users(names, "numbered_users", shards, shards.bounds(sizes.to_numpy()), searchers.drop_nulls().to_numpy())


def stale_users(build: Build) -> str:
    """An SQL condition on `user_id`: the real users whose rows a step is to write."""
    return f"{HAS_USER} AND {build.stale('user_id')}"


def read_sites(build: Build, most: int | None = None) -> Sites:
    """The sites whose rows a step is to write, or else the `most` used ones in that order."""
    order, wanted = "site_id", build.stale("site")
    if most:
        # The condition spares most sites their hash.
        order = "users DESC, md5(site), site"
        wanted = f"users >= (SELECT min(users) FROM (FROM clicked_sites ORDER BY users DESC LIMIT {most}))"
    build.db.execute(
        f"""CREATE TEMP TABLE numbered_sites AS
        SELECT site_id, site, users, clicks, (row_number() OVER (ORDER BY {order}) - 1)::INTEGER AS owner
        FROM clicked_sites WHERE {wanted} ORDER BY owner {f"LIMIT {most}" if most else ""}"""
    )
    names, ids, users, clicks = build.frame("SELECT site, site_id, users, clicks FROM numbered_sites").rechunk()
    sizes = KEYWORDS_PER_CLICK * clicks.to_numpy() + ROWS_PER_OWNER
    shards = shards_for(build, int(sizes.sum()), BYTES_PER_ROW)
    return Sites(
        names, "numbered_sites", shards, shards.bounds(sizes), ids.to_numpy(), users.to_numpy(), clicks.to_numpy()
    )


def age_column(build: Build) -> str:
    """SQL for the column `age`. Without a half-life it is 0, so that no day has to be read."""
    return f"{age_sql(build.last_day) if build.settings[Profiles].half_life_days else '0::TINYINT'} AS age"
