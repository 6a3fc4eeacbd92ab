"""The filters between users' attentions and the network. Each records itself in `attentions.excluded`."""

import numpy as np
import polars as pl

from attention_assets.engine.shards import Shard, ShardedFrame, add_up
from attention_assets.stages.attentions.people import People
from attention_assets.stages.attentions.settings import Attentions


def apply_filters(people: People, stored: ShardedFrame) -> None:
    """Leaves in the `stored` weights only what may enter a basket."""
    shards, attentions = people.shards, people.attentions
    settings, min_users = shards.build.settings[Attentions], shards.build.settings.min_users
    if not attentions.size:
        shards.build.notes.append(
            "There are no attentions: the window holds no search with a keyword and no profile row."
        )
    attentions.keep(
        attentions.users > 0,
        f"among the lightest of a user with too many (attentions.max_per_user = {settings.max_per_user})",
    )
    is_heavy = pl.col("weight") >= settings.min_weight
    heavy = shards.map(lambda shard: (stored[shard].filter(is_heavy)["attention_id"].to_numpy(), 1))
    heavy_users = add_up(heavy, attentions.size)
    attentions.keep(heavy_users > 0, f"too light for every user (attentions.min_weight = {settings.min_weight})")
    attentions.keep(is_common := heavy_users >= min_users, f"too few users (min_users = {min_users})")

    def sift(shard: Shard) -> tuple[np.ndarray, int]:
        weights = stored[shard]
        weights = weights.filter(is_heavy, is_common[weights["attention_id"].to_numpy()])
        stored[shard] = weights = weights.filter(pl.len().over("user_number") >= settings.min_per_user)
        return weights["attention_id"].to_numpy(), 1

    attentions.keep(
        add_up(shards.map(sift), attentions.size) > 0,
        f"its users have too few attentions (attentions.min_per_user = {settings.min_per_user})",
    )
