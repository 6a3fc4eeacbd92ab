"""The formulas for attention weights and baskets. Each takes and returns the rows of one shard of users.

Every frame here has the columns `user_number` and `attention_id`; the docstrings name only the others.
"""

import numpy as np
import polars as pl

from attention_assets.numerics.hashing import Keys, pair
from attention_assets.stages.profiles.searches import decay

CORE_WEIGHT = 2000
"""The largest weight, which marks a core attention."""
MOST_CORE_ATTENTIONS = 250
"""No user has more core attentions than this."""
DECAY_FLOOR = 1e-9
"""The least that an old day counts. It keeps every score above zero, so that a user's scores can be compared."""
FIXED_POINT = 1e12
"""Searched scores are summed as whole multiples of 1 / this, so that the order of the sum does not matter."""
SCORE_RANGE = 1e-30, 1e30
"""Supplied scores are clipped to this range, which single precision can hold."""

_PAIR = ["user_number", "attention_id"]
_UNDATED = 2**30


def attention_weights(scores: pl.DataFrame) -> pl.DataFrame:
    """Each attention's `weight` from 1 to 2,000, from its `score`. Paper, section III A; the scaling is ours.

    The heavier half of a user's attentions are core, ties included and MOST_CORE_ATTENTIONS at most.
    The rows must be in order of user and attention.

        weight = 2000 for a core attention, else round(2000 * score / the least core score), within 1 to 1999

    >>> scores = pl.DataFrame({"user_number": 0, "attention_id": [0, 1, 2], "score": [9.0, 4.0, 1.0]})
    >>> attention_weights(scores)["weight"].to_list()
    [2000, 2000, 500]
    """
    user, score = scores["user_number"].to_numpy(), scores["score"].to_numpy().astype(np.float32)
    starts = _starts(user)
    sizes = np.diff(starts, append=len(user))
    # Positive floats sort as their bits do, so one sort of whole numbers ranks every user's scores.
    ranked = np.sort(pair(user, score.view(np.int32))).astype(np.int32).view(np.float32)
    least_core = np.repeat(ranked[starts + sizes - np.minimum((sizes + 1) // 2, MOST_CORE_ATTENTIONS)], sizes)
    is_core, score = score >= least_core, score.astype(float)
    for busy in np.flatnonzero(sizes > MOST_CORE_ATTENTIONS):
        own = slice(starts[busy], starts[busy] + sizes[busy])
        is_core[own][np.argsort(-score[own], kind="stable")[MOST_CORE_ATTENTIONS:]] = False
    lighter = np.floor(CORE_WEIGHT * score / least_core + 0.5).clip(1, CORE_WEIGHT - 1)
    return scores.select(_PAIR).with_columns(weight=np.where(is_core, CORE_WEIGHT, lighter).astype(np.int32))


def core_attentions(weights: pl.DataFrame, min_weight: int, min_per_user: int = 1) -> pl.DataFrame:
    """The core-attention filter. Paper, section III A, where `min_weight` is 2,000 and `min_per_user` is 10.

    It keeps the rows with weight >= min_weight, of the users who have at least `min_per_user` such rows.

    >>> weights = pl.DataFrame({"user_number": [0, 0, 1, 1], "weight": [2000, 2000, 2000, 5]})
    >>> core_attentions(weights, 2000, min_per_user=2).rows()
    [(0, 2000), (0, 2000)]
    """
    heavy = weights.filter(pl.col("weight") >= min_weight)
    return heavy.filter(pl.len().over("user_number") >= min_per_user) if min_per_user > 1 else heavy


def score_searched(rows: pl.DataFrame, half_life: float | None) -> pl.DataFrame:
    """Each attention's `score`, from a row with the `age` of each search. Another day adds more than any repeats do.

    score = sum over the days it was searched of (2 - 1 / that day's searches) * decay(age)
    """
    days = _Days(rows, half_life)
    starts = _starts(keys := np.sort(days.keys))
    searches, keys = np.diff(starts, append=len(keys)), keys.take(starts)
    by_day = (2 - 1 / searches) * days.recency(keys)
    return days.scores(keys, np.rint(by_day * FIXED_POINT).astype(np.int64))


def score_supplied(rows: pl.DataFrame, half_life: float | None) -> pl.DataFrame:
    """Each attention's `score`, from profile rows with a `weight` and an `age`. Rows without a date share one day.

    score = sum over its days of that day's largest weight * decay(age)
    """
    days = _Days(rows, half_life)
    starts = _starts(keys := days.keys[order := np.argsort(days.keys)])
    weight = np.maximum.reduceat(rows["weight"].to_numpy()[order].astype(float), starts)
    return days.scores(keys[starts], weight * days.recency(keys[starts]))


def combined_weights(searched: pl.DataFrame, supplied: pl.DataFrame, already_scaled: bool) -> pl.DataFrame:
    """`weight` and `is_supplied`, from the two kinds of `score`. An attention with both takes the heavier weight.

    With `already_scaled`, the supplied scores are taken as weights.
    """
    as_given = pl.col("score").cast(pl.Int32)
    given = supplied.select(*_PAIR, weight=as_given) if already_scaled else attention_weights(supplied)
    both = pl.concat(
        [attention_weights(searched).with_columns(is_supplied=False), given.with_columns(is_supplied=True)]
    )
    return both.group_by(_PAIR).max() if searched.height and supplied.height else both


def baskets_of(weights: pl.DataFrame, searched: pl.DataFrame | None, most: int) -> pl.DataFrame:
    """The `most` heaviest attentions of each basket, in order of `basket_id`, which counts from 0.

    Given `searched` rows with a `session_id`, each session is a basket, and so is each supplied profile.
    Otherwise all of a user's attentions are one basket.
    """
    # A basket's key is its user and a session number, which is 0 for a whole profile.
    items = weights.with_columns(basket=pair(weights["user_number"].to_numpy(), np.array(0)))
    if searched is not None:
        session = searched["session_id"].rle_id().to_numpy() + 1
        row = Keys(_pair_keys(weights)).rows(_pair_keys(searched))
        distinct = Keys(pair(session, row)).firsts
        distinct = distinct[row[distinct] >= 0]
        basket = pair(searched["user_number"].to_numpy()[distinct], session[distinct])
        items = pl.concat([items.filter("is_supplied"), weights[row[distinct]].with_columns(basket=basket)])
    return heaviest(items, "basket", most).select(*_PAIR, basket_id=pl.col("basket").rle_id().cast(pl.Int64))


def heaviest(rows: pl.DataFrame, group: str, most: int) -> pl.DataFrame:
    """The `most` heaviest rows for each value of the column `group`, sorted by it. Ties go by attention_id."""
    # The rows come in long sorted runs, which numpy's stable sort makes use of.
    rows = rows if rows[group].is_sorted() else rows[np.argsort(rows[group].to_numpy(), kind="stable")]
    if not (rows[group].rle().struct.field("len") > most).any():
        return rows
    ranked = rows.sort(group, -pl.col("weight"), "attention_id")
    return ranked.filter(pl.int_range(pl.len()).over(group) < most)


def _pair_keys(rows: pl.DataFrame) -> np.ndarray:
    return pair(*(rows[name].to_numpy() for name in _PAIR))


class _Days:
    """A key for each row, which sorts by user, attention and day. numpy sorts these faster than it can hash them."""

    def __init__(self, rows: pl.DataFrame, half_life: float | None) -> None:
        ages = rows["age"].unique().sort()
        self._recency = np.ones(len(ages)) * decay(ages.fill_null(0).to_numpy(), half_life, floor=DECAY_FLOOR)
        day = Keys(ages.fill_null(_UNDATED).to_numpy()).rows(rows["age"].fill_null(_UNDATED).to_numpy())
        user, attention = (rows[name].to_numpy() for name in _PAIR)
        self._first = user.min() if len(user) else np.int32(0)
        self._day_bits, self._attention_bits = len(ages).bit_length(), int(attention.max(initial=0)).bit_length()
        self.keys = ((user - self._first).astype(np.int64) << self._attention_bits | attention) << self._day_bits | day

    def recency(self, keys: np.ndarray) -> np.ndarray:
        return self._recency.take(keys & (1 << self._day_bits) - 1)

    def scores(self, keys: np.ndarray, amounts: np.ndarray) -> pl.DataFrame:
        """The sum of the days' amounts for each user and attention, from sorted keys."""
        starts = _starts(pairs := keys >> self._day_bits)
        pairs = pairs.take(starts)
        user, attention = pairs >> self._attention_bits, pairs & (1 << self._attention_bits) - 1
        score = np.add.reduceat(amounts, starts).astype(float).clip(*SCORE_RANGE).astype(np.float32)
        ids = {"user_number": user.astype(np.int32) + np.int32(self._first), "attention_id": attention.astype(np.int32)}
        return pl.DataFrame(ids | {"score": score})


def _starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]])[: len(values)])
