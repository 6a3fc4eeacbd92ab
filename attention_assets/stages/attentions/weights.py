"""Who has which attention, and how heavily: the table `user_attentions`."""

from functools import partial

import numpy as np
import polars as pl

from attention_assets.engine.shards import Shard, ShardedFrame
from attention_assets.numerics.hashing import Keys, pair
from attention_assets.stages.attentions.people import People
from attention_assets.stages.attentions.settings import Attentions
from attention_assets.stages.attentions.tables import USER_ATTENTIONS
from attention_assets.stages.profiles.settings import Profiles

CORE_WEIGHT = 2000
MOST_CORE_ATTENTIONS = 250

_PAIR = ["user_number", "attention_id"]


def weigh_attentions(people: People) -> ShardedFrame:
    """Returns user_number, attention_id, weight and is_supplied."""
    stored = people.shards.new_frame()
    build, attentions = people.shards.build, people.attentions
    limit, half_life = build.settings[Attentions].max_per_user, build.settings[Profiles].half_life_days
    tops, whole = zip(*people.shards.map(partial(_score_supplied, people, half_life)), strict=True)
    already_scaled, texts = max(tops) == CORE_WEIGHT and all(whole), attentions.column("attention")

    def weigh(shard: Shard) -> tuple[pl.DataFrame, np.ndarray, int]:
        searched = people.searched(shard, f"(DATE '{build.last_day}' - log_date)::INTEGER AS age")
        supplied = people.supplied[shard]
        given = supplied.select(*_PAIR, weight=pl.col("score").cast(pl.Int32)) if already_scaled else _scaled(supplied)
        weights = _combined(_scaled(_score_searched(searched, half_life)), given)
        stored[shard] = kept = heaviest(weights, "user_number", limit)
        users = people.users[shard]
        user_id = users["user_id"].gather(kept["user_number"] - (users["user_number"].first() or 0))
        rows = kept.select("weight", user_id=user_id, attention=texts.gather(kept["attention_id"]))
        return rows, kept["attention_id"].to_numpy(), weights.height - kept.height

    dropped = 0
    for rows, attention_ids, surplus in people.shards.map(weigh):
        build.insert(USER_ATTENTIONS, rows)
        np.add.at(attentions.users, attention_ids, np.int32(1))
        dropped += surplus
    if dropped:
        build.notes.append(
            f"Some users have more attentions than attentions.max_per_user = {limit}; "
            f"their lightest, {dropped:,} in all, were set aside."
        )
    return stored


def heaviest(rows: pl.DataFrame, group: str, most: int) -> pl.DataFrame:
    """In order of a column, and for each of its values at most so many rows, by weight and then attention_id."""
    rows = rows if rows[group].is_sorted() else rows.sort(group)
    if not (rows[group].rle().struct.field("len") > most).any():
        return rows
    ranked = rows.sort(group, -pl.col("weight"), "attention_id")
    return ranked.filter(pl.int_range(pl.len()).over(group) < most)


def pairs_of(rows: pl.DataFrame) -> np.ndarray:
    return pair(*(rows[name].to_numpy() for name in _PAIR))


def _score_supplied(people: People, half_life: float | None, shard: Shard) -> tuple[float, bool]:
    """Rows that repeat each other count once. Returns the highest score, and whether all are whole numbers."""
    rows = people.supplied[shard]
    pairs, days = _pairs_and_days(rows)
    weight = np.zeros(len(days))
    np.maximum.at(weight, days.numbers, rows["weight"].to_numpy())
    summed = np.bincount(pairs.numbers[days.firsts], weight * _decay(rows["age"].gather(days.firsts), half_life))
    # Single precision hides the order in which the rows were added.
    score = summed.clip(1e-30, 1e30).astype(np.float32)
    people.supplied[shard] = rows.select(_PAIR)[pairs.firsts].with_columns(score=score)
    return score.max(initial=0), bool((score == np.floor(score)).all())


def _score_searched(rows: pl.DataFrame, half_life: float | None) -> pl.DataFrame:
    """A day counts 1, and its repeats add less than another day would. Whole numbers add up the same in any order."""
    pairs, days = _pairs_and_days(rows)
    by_day = (2 - 1 / np.bincount(days.numbers)) * _decay(rows["age"].gather(days.firsts), half_life)
    score = np.zeros(len(pairs), np.int64)
    np.add.at(score, pairs.numbers[days.firsts], np.rint(by_day * 1e12).astype(np.int64))
    return rows.select(_PAIR)[pairs.firsts].with_columns(score=score.astype(np.float32))


def _pairs_and_days(rows: pl.DataFrame) -> tuple[Keys, Keys]:
    """The rows numbered by user and attention, and by those and the day."""
    pairs = Keys(pairs_of(rows))
    return pairs, Keys(pair(pairs.numbers, rows["age"].fill_null(-1).to_numpy()))


def _decay(ages: pl.Series, half_life: float | None) -> np.ndarray | float:
    """The floor keeps a very old interest above zero, so that a user's scores can always be compared."""
    return np.maximum(0.5 ** (ages.fill_null(0).to_numpy() / half_life), 1e-9) if half_life else 1.0


def _scaled(scores: pl.DataFrame) -> pl.DataFrame:
    """The heavier half of a user's attentions are core, and the rest are in proportion to the lightest of those."""
    ranked = scores.sort("user_number", "score", "attention_id", descending=[False, True, False])
    sizes = ranked["user_number"].rle().struct.field("len").to_numpy().astype(np.int64)
    starts, score = np.cumsum(sizes) - sizes, ranked["score"].to_numpy().astype(float)
    least_core = np.repeat(score[starts + np.minimum((sizes + 1) // 2, MOST_CORE_ATTENTIONS) - 1], sizes)
    is_core = (score >= least_core) & (np.arange(len(score)) - np.repeat(starts, sizes) < MOST_CORE_ATTENTIONS)
    lighter = np.floor(CORE_WEIGHT * score / least_core + 0.5).clip(1, CORE_WEIGHT - 1)
    return ranked.select(_PAIR).with_columns(weight=np.where(is_core, CORE_WEIGHT, lighter).astype(np.int32))


def _combined(searched: pl.DataFrame, supplied: pl.DataFrame) -> pl.DataFrame:
    """An attention that was both searched and supplied takes the heavier of its two weights."""
    both = pl.concat([searched.with_columns(is_supplied=False), supplied.with_columns(is_supplied=True)])
    return both.group_by(_PAIR).max() if searched.height and supplied.height else both
