"""The sets within which attentions co-occur: a search session, a supplied profile, or all that a user has."""

import numpy as np
import polars as pl

from attention_assets.engine.shards import Shard, ShardedFrame
from attention_assets.numerics.hashing import Keys, pair
from attention_assets.stages.attentions.people import People
from attention_assets.stages.attentions.settings import Attentions
from attention_assets.stages.attentions.tables import BASKETS
from attention_assets.stages.attentions.weights import heaviest, pairs_of


def fill_baskets(people: People, stored: ShardedFrame) -> None:
    build, is_in = people.shards.build, people.attentions.is_in
    settings = build.settings[Attentions]

    def admitted(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(is_in[rows["attention_id"].to_numpy()])

    def baskets_of(shard: Shard) -> pl.DataFrame:
        weights = admitted(stored[shard])
        items = weights.with_columns(basket=pair(weights["user_number"].to_numpy(), np.array(0)))
        if settings.basket == "session":
            sessions = _sessions(admitted(people.searched(shard, "session_id")), weights)
            items = pl.concat([items.filter("is_supplied"), sessions])
        items = heaviest(items, "basket", settings.max_per_basket)
        return items.select("user_number", "attention_id", basket_id=pl.col("basket").rle_id().cast(pl.Int64))

    used, count = np.zeros(len(is_in), bool), 0
    for rows in people.shards.map(baskets_of):
        build.insert(BASKETS, rows.with_columns(pl.col("basket_id") + count))
        used[rows["attention_id"].to_numpy()] = True
        count += rows["basket_id"][-1] + 1 if rows.height else 0
    people.attentions.keep(
        used, f"among the lightest of every basket it is in (attentions.max_per_basket = {settings.max_per_basket})"
    )


def _sessions(searched: pl.DataFrame, weights: pl.DataFrame) -> pl.DataFrame:
    """Each session's distinct attentions that have a weight. Its `basket` sorts after the user's profile."""
    session, row = searched["session_id"].rle_id().to_numpy() + 1, Keys(pairs_of(weights)).rows(pairs_of(searched))
    kept = Keys(pair(session, row)).firsts
    kept = kept[row[kept] >= 0]
    return weights[row[kept]].with_columns(basket=pair(searched["user_number"].to_numpy()[kept], session[kept]))
