"""The step that turns searches and supplied profiles into `user_attentions`, `attentions` and `baskets`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from attention_assets.engine.database import age_sql
from attention_assets.engine.shards import Shard, ShardedFrame, add_up, shards_for
from attention_assets.engine.step import Build, Step
from attention_assets.stages.attentions import weights
from attention_assets.stages.attentions.settings import Attentions
from attention_assets.stages.attentions.tables import ATTENTIONS, BASKETS, USER_ATTENTIONS
from attention_assets.stages.ingest.notes import unmatched_notes
from attention_assets.stages.ingest.supplied_profiles import supplied_in_window
from attention_assets.stages.ingest.tables import CLEANED_LOG, STAND_IN, SUPPLIED_PROFILES
from attention_assets.stages.keywords.tables import KEYWORDS, QUERY_KEYWORDS, SEARCHERS
from attention_assets.stages.profiles.searches import Searches, by_keyword, lacks_users, numbered_users_sql, renumbered
from attention_assets.stages.profiles.settings import Profiles
from attention_assets.text import lowered, lowered_sql

BYTES_PER_ROW = 300
"""The memory for one searched keyword or supplied row."""


def build_attentions(build: Build) -> None:
    supplied = _supplied_sql(build)
    catalogue = _Catalogue(build, supplied)
    users = _users_in_shards(build, supplied, catalogue)
    weighed = _write_weights(build, users, catalogue)
    filtered = _filter(build, users, weighed, catalogue)
    _write_baskets(build, users, filtered, catalogue)
    catalogue.write()


def _supplied_sql(build: Build) -> str:
    """SQL for the supplied rows in the window, without blocked keywords. It notes those that match no row."""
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
    return f"FROM ({supplied_in_window(build)}) ANTI JOIN blocked USING (attention)"


class _Catalogue:
    """The table `attentions` while it is being made. Each array has an entry for each attention_id."""

    def __init__(self, build: Build, supplied: str) -> None:
        self._build, self.table = build, "numbered_attentions"
        build.db.execute(
            f"""CREATE TEMP TABLE {self.table} AS
            SELECT (row_number() OVER (ORDER BY attention) - 1)::INTEGER AS attention_id, attention, keyword_id, synset,
                coalesce(searches, 0) AS searches
            FROM keywords FULL JOIN (SELECT DISTINCT attention FROM ({supplied})) USING (attention)
            ORDER BY attention_id"""
        )
        self.size = build.value(f"SELECT count(*) FROM {self.table}")
        self.users = np.zeros(self.size, np.int32)
        # Each attention's place in `_reasons`: the first filter that it failed, or 0.
        self._excluded, self._reasons = np.zeros(self.size, np.uint8), list[str | None]([None])

    @property
    def is_in(self) -> np.ndarray:
        """Whether each attention has passed every filter so far."""
        return self._excluded == 0

    def keep(self, passed: np.ndarray, reason: str) -> None:
        """Exclude the attentions that have not `passed`, for this reason, unless an earlier filter has done so."""
        failed = self.is_in & ~passed
        self._excluded[failed] = len(self._reasons)
        self._reasons.append(reason)
        if failed.any() and not self.is_in.any():
            self._build.notes.append(f"No attention enters the co-occurrence network. The last to go: {reason}.")

    def write(self) -> None:
        found = pl.DataFrame({"users": self.users, "reason": self._excluded})
        self._build.db.register("findings", found.to_arrow())
        self._build.insert(
            ATTENTIONS,
            f"""SELECT * EXCLUDE (reason), ($reasons::VARCHAR[])[reason + 1] AS excluded
            FROM {self.table} POSITIONAL JOIN findings""",
            reasons=self._reasons,
        )


@dataclass(frozen=True)
class _Users:
    """Everyone who has an attention, numbered in order of id and split into shards."""

    searches: Searches
    ids: ShardedFrame
    """`user_number` and `user_id`, in order."""
    supplied: ShardedFrame
    """`user_number`, `attention_id` and `score`."""
    already_scaled: bool
    """The supplied scores are whole numbers whose largest is 2,000, so they are weights as they stand."""
    of_searcher: np.ndarray
    """The user_number of each searcher_id, or -1."""
    of_keyword: np.ndarray
    """The attention_id of each keyword_id."""

    def searched(self, shard: Shard, columns: str) -> pl.DataFrame:
        """These columns of each searched keyword, with its user_number and attention_id."""
        rows = self.searches.keywords(shard, f"searcher_id, {columns}", self.of_keyword, "attention_id")
        return renumbered(rows, "searcher_id", self.of_searcher, "user_number")


def _users_in_shards(build: Build, supplied: str, catalogue: _Catalogue) -> _Users:
    numbered = numbered_users_sql(
        f"SELECT user_id, count(*) AS items FROM ({supplied}) GROUP BY 1",
        shuffled=False,
        searchers="FROM searchers WHERE keywords > 0",
    )
    build.db.execute(
        f"""CREATE TEMP TABLE numbered_users AS
        SELECT user_id, searcher_id, number AS user_number, coalesce(keywords, 0) + coalesce(items, 0) AS size
        FROM ({numbered}) ORDER BY number"""
    )
    users = build.frame("SELECT user_number, searcher_id, size FROM numbered_users")
    shards = shards_for(build, int(users["size"].sum()), BYTES_PER_ROW)
    bounds = shards.bounds(users["size"].to_numpy())

    user_numbers, searcher_ids, _ = (column.to_numpy() for column in users.drop_nulls())
    of_searcher = np.full(build.value("SELECT count(*) FROM searchers"), -1, np.int32)
    of_searcher[searcher_ids] = user_numbers
    # Both numberings follow the ids, so a run of users is a run of searchers.
    searcher_bounds = np.append(searcher_ids, len(of_searcher))[np.searchsorted(user_numbers, bounds)]

    ids = shards.send("SELECT user_number, user_id FROM numbered_users", "user_number", bounds)
    supplied_rows = shards.send(
        f"""SELECT user_number, attention_id, age, weight
        FROM ({supplied}) JOIN numbered_users USING (user_id) JOIN {catalogue.table} USING (attention)""",
        "user_number",
        bounds,
    )

    scored = shards.new_frame()

    def score(shard: Shard) -> tuple[float, bool]:
        scored[shard] = rows = weights.score_supplied(supplied_rows[shard], build.settings[Profiles].half_life_days)
        supplied_rows.drop(shard)
        scores = rows["score"].to_numpy()
        return scores.max(initial=0), bool((scores == np.floor(scores)).all())

    highest, are_whole = zip(*shards.map(score), strict=True)
    return _Users(
        Searches(shards, searcher_bounds),
        ids=ids,
        supplied=scored,
        already_scaled=max(highest) == weights.CORE_WEIGHT and all(are_whole),
        of_searcher=of_searcher,
        of_keyword=by_keyword(
            build, f"SELECT keyword_id, attention_id FROM {catalogue.table} WHERE keyword_id NOTNULL"
        ),
    )


def _write_weights(build: Build, users: _Users, catalogue: _Catalogue) -> ShardedFrame:
    """Fill `user_attentions` and count each attention's users. Returns the weights."""
    limit, half_life = build.settings[Attentions].max_per_user, build.settings[Profiles].half_life_days
    texts = build.frame(f"SELECT attention FROM {catalogue.table}").to_series().rechunk()
    weighed = users.searches.shards.new_frame()

    def weigh(shard: Shard) -> tuple[pl.DataFrame, np.ndarray, int]:
        searched = weights.score_searched(users.searched(shard, f"{age_sql(build.last_day)} AS age"), half_life)
        every = weights.combined_weights(searched, users.supplied[shard], users.already_scaled)
        weighed[shard] = kept = weights.heaviest(every, "user_number", limit)
        ids = users.ids[shard]
        user_id = ids["user_id"].gather(kept["user_number"] - (ids["user_number"].first() or 0))
        rows = kept.select("weight", user_id=user_id, attention=texts.gather(kept["attention_id"]))
        return (
            rows.filter(~pl.col("user_id").str.starts_with(STAND_IN)),
            kept["attention_id"].to_numpy(),
            every.height - kept.height,
        )

    dropped = 0
    for rows, attention_ids, surplus in users.searches.shards.map(weigh):
        build.insert(USER_ATTENTIONS, rows)
        np.add.at(catalogue.users, attention_ids, np.int32(1))
        dropped += surplus
    if dropped:
        build.notes.append(
            f"Some users have more attentions than attentions.max_per_user = {limit}; "
            f"their lightest, {dropped:,} in all, were set aside."
        )
    if not build.value("SELECT count(*) FROM user_attentions"):
        lacks_users(build, USER_ATTENTIONS)
    if not catalogue.size:
        build.notes.append("There are no attentions: the window holds no search with a keyword and no profile row.")
    catalogue.keep(
        catalogue.users > 0, f"among the lightest of a user with too many (attentions.max_per_user = {limit})"
    )
    return weighed


def _filter(build: Build, users: _Users, weighed: ShardedFrame, catalogue: _Catalogue) -> ShardedFrame:
    """Consume `weighed`, and return the weights that may enter a basket. The catalogue records each exclusion."""
    settings, min_users = build.settings[Attentions], build.settings.min_users

    def count_users(rows: Callable[[Shard], pl.DataFrame]) -> np.ndarray:
        ids = users.searches.shards.map(lambda shard: (rows(shard)["attention_id"].to_numpy(), 1))
        return add_up(ids, catalogue.size)

    heavy_users = count_users(lambda shard: weights.core_attentions(weighed[shard], settings.min_weight))
    catalogue.keep(heavy_users > 0, f"too light for every user (attentions.min_weight = {settings.min_weight})")
    catalogue.keep(is_common := heavy_users >= min_users, f"too few users (min_users = {min_users})")

    filtered = users.searches.shards.new_frame()

    def core(shard: Shard) -> pl.DataFrame:
        common = _among(weighed[shard], is_common)
        filtered[shard] = rows = weights.core_attentions(common, settings.min_weight, settings.min_per_user)
        weighed.drop(shard)
        return rows

    catalogue.keep(
        count_users(core) > 0, f"its users have too few attentions (attentions.min_per_user = {settings.min_per_user})"
    )
    return filtered


def _write_baskets(build: Build, users: _Users, filtered: ShardedFrame, catalogue: _Catalogue) -> None:
    settings, is_in = build.settings[Attentions], catalogue.is_in

    def baskets(shard: Shard) -> pl.DataFrame:
        searched = _among(users.searched(shard, "session_id"), is_in) if settings.basket == "session" else None
        return weights.baskets_of(filtered[shard], searched, settings.max_per_basket)

    used, count = np.zeros(catalogue.size, bool), 0
    for rows in users.searches.shards.map(baskets):
        build.insert(BASKETS, rows.with_columns(pl.col("basket_id") + count))
        used[rows["attention_id"].to_numpy()] = True
        count += rows["basket_id"][-1] + 1 if rows.height else 0
    catalogue.keep(
        used, f"among the lightest of every basket it is in (attentions.max_per_basket = {settings.max_per_basket})"
    )


def _among(rows: pl.DataFrame, is_wanted: np.ndarray) -> pl.DataFrame:
    return rows.filter(is_wanted[rows["attention_id"].to_numpy()])


STEPS = [
    Step(
        assets=[USER_ATTENTIONS],
        companions=[ATTENTIONS, BASKETS],
        build=build_attentions,
        group="network",
        needs=[QUERY_KEYWORDS, CLEANED_LOG, SUPPLIED_PROFILES, KEYWORDS, SEARCHERS],
        settings=[Attentions, "min_users", Profiles, "window"],
        overrides=["blocked_keywords"],
    )
]
