"""The step that turns searches and supplied profiles into `user_attentions`, and before that fits `baskets`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from attention_assets.engine.database import age_sql
from attention_assets.engine.shards import Shard, ShardedFrame, add_up
from attention_assets.engine.step import Build, Fit, Step
from attention_assets.stages.attentions import weights
from attention_assets.stages.attentions.settings import Attentions
from attention_assets.stages.attentions.tables import (
    ATTENTION_TOTALS,
    ATTENTIONS,
    BASKETS,
    SUPPLIED_ATTENTIONS,
    USER_ATTENTIONS,
)
from attention_assets.stages.ingest.notes import unmatched_notes
from attention_assets.stages.ingest.supplied_profiles import supplied_in_window
from attention_assets.stages.ingest.tables import CLEANED_LOG, SUPPLIED_PROFILES
from attention_assets.stages.keywords.tables import KEYWORDS, QUERY_KEYWORDS, SEARCH_KEYWORDS, SEARCHERS
from attention_assets.stages.profiles.owners import Users, read_users, stale_users
from attention_assets.stages.profiles.searches import by_keyword, lacks_users
from attention_assets.stages.profiles.settings import Profiles
from attention_assets.text import lowered, lowered_sql


def fit_attentions(build: Build) -> None:
    supplied = _supplied_sql(build)
    catalogue = _Catalogue(build, supplied)
    scores = _read_scores(build, "true", supplied, catalogue.table)
    weighed = _count_users(build, scores, catalogue)
    filtered = _filter(build, scores.users, weighed, catalogue)
    _write_baskets(build, scores, filtered, catalogue)
    catalogue.write()


def build_user_attentions(build: Build) -> None:
    build.insert(
        ATTENTIONS,
        """SELECT (SELECT count(*) FROM attentions) + row_number() OVER (ORDER BY attention) - 1 AS attention_id,
            attention, keyword_id, synset, users, searches, 'new since the last fit' AS excluded
        FROM keywords ANTI JOIN attentions USING (attention) ORDER BY attention_id""",
    )
    scores = _read_scores(build, stale_users(build), _supplied_sql(build), ATTENTIONS.name)
    already_scaled = build.value("SELECT already_scaled FROM attention_totals")
    texts = build.frame("SELECT attention FROM attentions ORDER BY attention_id").to_series().rechunk()

    def rows_of(shard: Shard) -> pl.DataFrame:
        kept, _ = scores.weights(shard, already_scaled)
        return kept.select("weight", owner="user_number", attention=texts.gather(kept["attention_id"]))

    scores.users.write(USER_ATTENTIONS, rows_of)
    if not build.value("SELECT count(*) FROM user_attentions"):
        lacks_users(build, USER_ATTENTIONS)


def _supplied_sql(build: Build) -> str:
    """SQL for the supplied rows in the window, without blocked keywords. It notes those that match no row."""
    keywords = [lowered(keyword) for keyword in build.overrides.blocked_keywords]
    build.db.execute(
        f"""CREATE TEMP TABLE blocked AS SELECT attention, {lowered_sql("attention")} AS keyword
        FROM (SELECT DISTINCT attention FROM supplied_profiles WHERE len($keywords::VARCHAR[]) > 0)
        WHERE keyword IN (SELECT unnest($keywords::VARCHAR[]))""",
        {"keywords": keywords},
    )
    if build.is_fit and build.value("SELECT count(*) FROM supplied_profiles"):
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
class _Scores:
    """What some users' weights are made from."""

    users: Users
    supplied: ShardedFrame
    """`user_number`, `attention_id` and `score`."""
    of_keyword: np.ndarray
    """The attention_id of each keyword_id."""

    def searched(self, shard: Shard, columns: str) -> pl.DataFrame:
        """These columns of each searched keyword, with its user_number and attention_id."""
        return self.users.searches(self.of_keyword, columns)(shard).rename(
            {"owner": "user_number", "position": "attention_id"}
        )

    def weights(self, shard: Shard, already_scaled: bool) -> tuple[pl.DataFrame, int]:
        """The weights that the users keep, and the number of those past `attentions.max_per_user`."""
        build = self.users.shards.build
        rows = self.searched(shard, f"{age_sql(build.last_day)} AS age")
        searched = weights.score_searched(rows, build.settings[Profiles].half_life_days)
        every = weights.combined_weights(searched, self.supplied[shard], already_scaled)
        kept = weights.heaviest(every, "user_number", build.settings[Attentions].max_per_user)
        return kept, every.height - kept.height

    def are_weights(self) -> bool:
        """Whether the supplied scores are whole numbers whose largest is 2,000, and so are weights as they stand."""
        scores = [self.supplied[shard]["score"].to_numpy() for shard in self.users.shards]
        highest = max(some.max(initial=0) for some in scores)
        return bool(highest == weights.CORE_WEIGHT) and all((some == np.floor(some)).all() for some in scores)


def _read_scores(build: Build, wanted: str, supplied: str, attentions: str) -> _Scores:
    """For the users who meet the condition `wanted`. The table `attentions` gives the ids."""
    users = read_users(build, wanted, supplied)
    rows = users.send(f"FROM ({supplied}) JOIN {attentions} USING (attention)", "attention_id, age, weight")
    half_life = build.settings[Profiles].half_life_days
    return _Scores(
        users,
        users.shards.store(
            lambda shard: weights.score_supplied(rows[shard].rename({"owner": "user_number"}), half_life)
        ),
        by_keyword(build, f"SELECT k.keyword_id, attention_id FROM keywords k JOIN {attentions} USING (attention)"),
    )


def _count_users(build: Build, scores: _Scores, catalogue: _Catalogue) -> ShardedFrame:
    """Count each attention's users, and fill `attention_totals` and `supplied_attentions`. Returns the weights."""
    limit, already_scaled = build.settings[Attentions].max_per_user, scores.are_weights()
    weighed = scores.users.shards.new_frame()

    def weigh(shard: Shard) -> tuple[pl.DataFrame, int]:
        kept, surplus = scores.weights(shard, already_scaled)
        weighed[shard] = kept
        return kept, surplus

    everyone = dropped = 0
    for kept, surplus in scores.users.shards.map(weigh):
        np.add.at(catalogue.users, kept["attention_id"].to_numpy(), np.int32(1))
        everyone += kept["user_number"].n_unique()
        dropped += surplus
        supplied = kept.filter("is_supplied")
        names = scores.users.names.gather(supplied["user_number"])
        build.insert(SUPPLIED_ATTENTIONS, supplied.select("attention_id", "weight", user_id=names))
    build.insert(ATTENTION_TOTALS, pl.DataFrame({"users": [everyone], "already_scaled": already_scaled}))
    if dropped:
        build.notes.append(
            f"Some users have more attentions than attentions.max_per_user = {limit}; "
            f"their lightest, {dropped:,} in all, were set aside."
        )
    if not catalogue.size:
        build.notes.append("There are no attentions: the window holds no search with a keyword and no profile row.")
    catalogue.keep(
        catalogue.users > 0, f"among the lightest of a user with too many (attentions.max_per_user = {limit})"
    )
    return weighed


def _filter(build: Build, users: Users, weighed: ShardedFrame, catalogue: _Catalogue) -> ShardedFrame:
    """Consume `weighed`, and return the weights that may enter a basket. The catalogue records each exclusion."""
    settings, min_users = build.settings[Attentions], build.settings.min_users

    def count_users(rows: Callable[[Shard], pl.DataFrame]) -> np.ndarray:
        ids = users.shards.map(lambda shard: (rows(shard)["attention_id"].to_numpy(), 1))
        return add_up(ids, catalogue.size)

    heavy_users = count_users(lambda shard: weights.core_attentions(weighed[shard], settings.min_weight))
    catalogue.keep(heavy_users > 0, f"too light for every user (attentions.min_weight = {settings.min_weight})")
    catalogue.keep(is_common := heavy_users >= min_users, f"too few users (min_users = {min_users})")

    filtered = users.shards.new_frame()

    def core(shard: Shard) -> pl.DataFrame:
        common = _among(weighed[shard], is_common)
        filtered[shard] = rows = weights.core_attentions(common, settings.min_weight, settings.min_per_user)
        weighed.drop(shard)
        return rows

    catalogue.keep(
        count_users(core) > 0, f"its users have too few attentions (attentions.min_per_user = {settings.min_per_user})"
    )
    return filtered


def _write_baskets(build: Build, scores: _Scores, filtered: ShardedFrame, catalogue: _Catalogue) -> None:
    settings, is_in = build.settings[Attentions], catalogue.is_in

    def baskets(shard: Shard) -> pl.DataFrame:
        searched = _among(scores.searched(shard, "session_id"), is_in) if settings.basket == "session" else None
        return weights.baskets_of(filtered[shard], searched, settings.max_per_basket)

    used, count = np.zeros(catalogue.size, bool), 0
    for rows in scores.users.shards.map(baskets):
        build.insert(BASKETS, rows.with_columns(pl.col("basket_id") + count))
        used[rows["attention_id"].to_numpy()] = True
        count += rows["basket_id"][-1] + 1 if rows.height else 0
    catalogue.keep(
        used, f"among the lightest of every basket it is in (attentions.max_per_basket = {settings.max_per_basket})"
    )


def _among(rows: pl.DataFrame, is_wanted: np.ndarray) -> pl.DataFrame:
    return rows.filter(is_wanted[rows["attention_id"].to_numpy()])


_FITTED = [ATTENTIONS, ATTENTION_TOTALS, SUPPLIED_ATTENTIONS, BASKETS]

STEPS = [
    Step(
        assets=[USER_ATTENTIONS],
        companions=_FITTED,
        build=build_user_attentions,
        group="network",
        fit=Fit(
            fit_attentions,
            _FITTED,
            needs=[QUERY_KEYWORDS, CLEANED_LOG, SUPPLIED_PROFILES, KEYWORDS, SEARCH_KEYWORDS, SEARCHERS],
        ),
        by="user_id",
        settings=[Attentions, "min_users", Profiles, "window"],
        overrides=["blocked_keywords"],
    )
]
