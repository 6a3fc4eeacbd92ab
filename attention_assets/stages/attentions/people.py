"""Everyone who has an attention, numbered in order of id and dealt to shards with what they searched and supplied."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from attention_assets.engine.shards import Shard, ShardedFrame, Shards, shards_for
from attention_assets.engine.step import Build
from attention_assets.stages.attentions.catalogue import Catalogue
from attention_assets.stages.ingest.notes import unmatched_notes
from attention_assets.stages.ingest.supplied_profiles import supplied_in_window
from attention_assets.stages.profiles.searches import Searches, translated
from attention_assets.text import lowered, lowered_sql

BYTES_PER_ROW = 300


@dataclass(frozen=True)
class People:
    shards: Shards
    attentions: Catalogue
    searches: Searches
    of_searcher: np.ndarray
    """Each searcher's user_number, or -1."""
    users: ShardedFrame
    """user_number and user_id, in order."""
    supplied: ShardedFrame

    def searched(self, shard: Shard, columns: str) -> pl.DataFrame:
        """These columns of each searched keyword, with its user_number and attention_id."""
        rows = self.searches.keywords(shard, f"searcher_id, keyword_id, {columns}")
        rows = translated(rows, "keyword_id", self.attentions.of_keyword, "attention_id")
        return translated(rows, "searcher_id", self.of_searcher, "user_number")


def people_in_parts(build: Build) -> People:
    _select_supplied(build)
    attentions = Catalogue(build)
    build.db.execute(
        """CREATE TEMP TABLE numbered_users AS
        SELECT user_id, searcher_id, (row_number() OVER (ORDER BY user_id) - 1)::INTEGER AS user_number,
            coalesce(keywords, 0) + coalesce(items, 0) AS size
        FROM (FROM searchers WHERE keywords > 0)
        FULL JOIN (SELECT user_id, count(*) AS items FROM supplied GROUP BY 1) USING (user_id) ORDER BY user_number"""
    )
    users = build.frame("SELECT user_number, searcher_id, size FROM numbered_users")
    searchers, count = users.drop_nulls(), build.value("SELECT count(*) FROM searchers")
    of_searcher = np.full(count, -1, np.int32)
    of_searcher[searchers["searcher_id"].to_numpy()] = searchers["user_number"].to_numpy()
    shards = shards_for(build, int(users["size"].sum()), BYTES_PER_ROW)
    bounds = shards.bounds(users["size"].to_numpy())
    # Both numberings follow the ids, so a run of users is a run of searchers.
    first_searchers = np.searchsorted(searchers["user_number"].to_numpy(), bounds)
    searches = Searches(shards, np.append(searchers["searcher_id"].to_numpy(), count)[first_searchers])
    numbered = shards.send("SELECT user_number, user_id FROM numbered_users", "user_number", bounds)
    supplied = shards.send(
        """SELECT user_number, attention_id, age, weight
        FROM supplied JOIN numbered_users USING (user_id) JOIN numbered_attentions USING (attention)""",
        "user_number",
        bounds,
    )
    return People(shards, attentions, searches, of_searcher, numbered, supplied)


def _select_supplied(build: Build) -> None:
    """The view `supplied`."""
    _find_blocked(build)
    build.db.execute(
        f"CREATE TEMP VIEW supplied AS FROM ({supplied_in_window(build)}) ANTI JOIN blocked USING (attention)"
    )


def _find_blocked(build: Build) -> None:
    keywords = [lowered(keyword) for keyword in build.overrides.blocked_keywords]
    build.db.execute(
        f"""CREATE TEMP TABLE blocked AS SELECT attention, {lowered_sql("attention")} AS keyword
        FROM (SELECT DISTINCT attention FROM supplied_profiles WHERE len($keywords::VARCHAR[]) > 0)
        WHERE keyword IN (SELECT unnest($keywords::VARCHAR[]))""",
        {"keywords": keywords},
    )
    if build.value("SELECT count(*) FROM supplied_profiles"):
        found = set(build.frame("SELECT keyword FROM blocked").to_series())
        build.notes += unmatched_notes("blocked_keywords", [keyword in found for keyword in keywords], "profiles/")
