"""The sets within which attentions co-occur: a search session, a supplied profile, or all that a user has."""

import numpy as np
import polars as pl

from attention_assets.interests.people import People
from attention_assets.interests.weights import heaviest
from attention_assets.parts import Part
from attention_assets.tables.attentions import BASKETS

_BASKET = ["user_number", "session_id"]


def fill_baskets(people: People) -> None:
    build, is_in = people.parts.build, people.attentions.is_in
    settings = build.settings.attentions

    def admitted(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(is_in[rows["attention_id"].to_numpy()])

    def baskets_of(part: Part) -> pl.DataFrame:
        weights = admitted(part["weights"])
        items = weights.with_columns(session_id=pl.lit(-1, pl.Int64))
        if settings.basket == "session":
            sessions = admitted(people.searched(part, "session_id")).unique()
            sessions = sessions.join(weights, on=["user_number", "attention_id"])
            items = pl.concat([items.filter("is_supplied"), sessions], how="diagonal")
        items = heaviest(items, _BASKET, settings.max_per_basket).sort(_BASKET)
        opens = pl.any_horizontal(pl.col(_BASKET).diff().ne_missing(0))
        return items.select("user_number", "attention_id", basket_id=opens.cast(pl.Int64).cum_sum() - 1)

    used, count = np.zeros(len(is_in), bool), 0
    for rows in people.parts.map(baskets_of):
        build.insert(BASKETS, rows.with_columns(pl.col("basket_id") + count))
        used[rows["attention_id"].to_numpy()] = True
        count += rows["basket_id"][-1] + 1 if rows.height else 0
    people.attentions.keep(
        used, f"among the lightest of every basket it is in (attentions.max_per_basket = {settings.max_per_basket})"
    )
