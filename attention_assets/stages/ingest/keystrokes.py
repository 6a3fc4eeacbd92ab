"""A search box that searches as one types logs `ki`, `kit` and `kite`. Only the last is a search."""

import polars as pl


def is_keystroke(rows: pl.DataFrame, seconds: float) -> pl.Series:
    """For rows sorted by `user_day`, time and query: whether each has no click, and was soon typed on or cut back."""
    time, query = pl.col("searched_at"), pl.col("query")
    soon = ((pl.col("user_day").diff() == 0) & (time.diff() <= pl.duration(seconds=seconds))).fill_null(False)
    # Most rows of most logs have no other near them in time.
    near = rows.select("searched_at", "query", soon=soon, clicked=pl.col("site").is_not_null() | pl.col("blocked_site"))
    near = near.with_row_index().filter(pl.col("soon") | pl.col("soon").shift(-1))
    # A state of the box may be logged again, by its click or by a second export.
    near = near.with_columns(state=(~pl.col("soon") | query.ne_missing(query.shift())).cum_sum())
    states = near.group_by("state", maintain_order=True).agg(
        query.first(), time.first(), pl.col("soon").first(), pl.col("clicked").any()
    )

    following, goes_on = query.shift(-1), pl.col("soon").shift(-1)
    extended, cut_back = following.str.starts_with(query), query.str.starts_with(following) & (following != "")
    # A log that is stamped to the minute or the day cannot show haste, so there only a single letter counts.
    coarse = (time == time.shift(-1)) & (time == time.dt.truncate("1m"))
    one_letter = following.str.len_chars() == query.str.len_chars() + 1
    # What is left of a deleted query is no search either, if another is begun at once.
    remnant = query.shift().str.starts_with(query) & pl.col("soon")
    typing = goes_on & pl.when(coarse).then(extended & one_letter).otherwise(extended | cut_back | remnant)
    passing = states.filter(typing & ~pl.col("clicked"))["state"]
    at = near.filter(pl.col("state").is_in(passing.implode()))["index"]
    return pl.repeat(False, rows.height, eager=True).scatter(at, True)
