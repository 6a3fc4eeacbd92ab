"""A bounded sample of the log, cut into the words and short phrases that a search engine would see.

The keywords stage drops apostrophes and accents. An engine keeps them, so a rule has to have them as they were typed.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from attention_assets.engine.database import key_of
from attention_assets.engine.step import Build
from attention_assets.language.tokens import UNSPACED
from attention_assets.stages.ingest.tables import HAS_USER

MOST_ROWS = 300_000
"""A longer log is sampled by user, down to about so many rows."""
LONGEST_TERM, LONGEST_QUERY = 4, 10
"""In words. A longer query is pasted text."""

_TOKEN = r"""[^\s\-,"()!?:;]*[^\s\-,"()!?:;.]"""
# Engines disagree on how to cut `c++`, `at&t` or `a.com`, and may leave nothing of them, which makes a load fail.
_PLAIN = r"^[\p{L}0-9][\p{L}\p{M}0-9]{0,29}(?:'\p{L}+)?$"


@dataclass(frozen=True)
class Sample:
    """Queries, users and sites are numbers here. `users` is 1, or for a row of a report the searches it stands for."""

    queries: pl.DataFrame
    """`query`, its `text`, `users` and `searches`."""
    searches: pl.DataFrame
    """`query`, `user`, `users`, `session_id`, `search_id`."""
    clicks: pl.DataFrame
    """`query`, `site`, its `address`, `users`."""
    spans: pl.DataFrame
    """Each `phrase` of each `query`: its `length`, the words `before` and `after`, and the `frame`, which is a hash of
    the rest of the query, or 0 if there is none."""
    phrases: pl.DataFrame
    """Each distinct `phrase`, its `length`, its `letters`, and its `uses`: the sum of its queries' users."""
    one_in: int
    """The sample has one user in so many."""
    unit: str
    """What `users` counts: `users`, `searches` in a log without them, or `searchers` in one with both."""


def read_sample(build: Build, blocked: list[str]) -> Sample:
    one_in = max(-(-build.value("SELECT count(*) FROM window_log") // MOST_ROWS), 1)
    # A row of a report is the likelier to be drawn, the more searches it stands for.
    rows = build.frame(
        f"""SELECT query AS text, {key_of("user_id")} AS user, if({HAS_USER}, 1, searches) AS users, searches,
            session_id, search_id, site, {HAS_USER} AS has_user
        FROM window_log WHERE hash(user_id) % {one_in} < searches"""
    )
    texts = rows.select(pl.col("text").unique().sort())
    if blocked:
        entries = pl.select(_bare(pl.lit(pl.Series(blocked)))).to_series()
        entries = " " + pl.concat([entries, entries + "s", entries.str.replace_all(" ", "")]) + " "
        texts = texts.filter(~(" " + _bare(pl.col("text")) + " ").str.contains_any(entries.to_list()))
    texts = texts.with_row_index("query")
    rows = rows.join(texts, on="text").drop("text")
    searches = rows.unique("search_id").drop("site")
    counts = searches.group_by("query", "user").agg(pl.max("users"), pl.sum("searches"))
    queries = texts.join(counts.group_by("query").agg(pl.sum("users", "searches")), on="query").sort("query")
    clicks = rows.drop_nulls("site").unique(["query", "user", "site"])
    spans = _spans(queries)
    phrases = spans.group_by("phrase", "length").agg(uses=pl.sum("users"))
    return Sample(
        queries,
        searches.drop("searches"),
        clicks.group_by("query", address="site").agg(pl.sum("users")).with_columns(site=pl.col("address").hash()),
        spans,
        phrases.with_columns(letters=letters(pl.col("phrase"))),
        one_in,
        "users" if rows["has_user"].all() else "searchers" if rows["has_user"].any() else "searches",
    )


def words_of(text: pl.Expr) -> pl.Expr:
    return text.str.extract_all(_TOKEN)


def letters(text: pl.Expr) -> pl.Expr:
    """The text without spaces, apostrophes and the accents of Latin letters."""
    return _unaccented(text).str.replace_many([" ", "'"], [""])


def _unaccented(text: pl.Expr) -> pl.Expr:
    return text.str.normalize("NFD").str.replace_all(r"([a-z])\p{Mn}+", "$1")


def _bare(text: pl.Expr) -> pl.Expr:
    return _unaccented(text).str.replace_all("'", "").str.replace_all(r"[\W_]+", " ").str.strip_chars()


def _spans(queries: pl.DataFrame) -> pl.DataFrame:
    word = pl.col("word")
    cut = queries.select("query", "users", word=words_of(pl.col("text"))).with_columns(size=word.list.len())
    cut = cut.filter(pl.col("size").is_between(1, LONGEST_QUERY)).with_columns(at=pl.int_ranges("size"))
    tokens = cut.explode("word", "at").with_columns(left=pl.col("size") - pl.col("at") - 1)
    at, left = tokens["at"].to_numpy(), tokens["left"].to_numpy()
    # Each word is hashed with its distance from one end, so that a frame is the same around a phrase of any length.
    hashes, row = tokens["word"].hash().to_numpy(), np.arange(tokens.height)
    weights = np.random.default_rng(0).integers(1 << 63, size=(2, LONGEST_QUERY), dtype=np.uint64)
    forward, backward = (
        np.append(np.uint64(0), np.cumsum(hashes * weight[place], dtype=np.uint64))
        for weight, place in zip(weights, (at, left), strict=True)
    )
    tokens = tokens.with_columns(
        head=forward[row] - forward[row - at],
        tail=backward[row + left + 1] - backward[row + 1],
        plain=pl.when(word.str.contains(_PLAIN) & ~word.str.contains(UNSPACED)).then(word),
    )
    return pl.concat(
        tokens.select(
            "query",
            "users",
            phrase=pl.when(pl.col("left") >= last).then(
                pl.concat_str([pl.col("plain").shift(-n) for n in range(last + 1)], separator=" ")
            ),
            length=pl.lit(last + 1, pl.Int8),
            before=pl.when(pl.col("at") > 0).then(word.hash().shift(1)),
            after=pl.when(pl.col("left") > last).then(word.hash().shift(-last - 1)),
            frame=pl.col("head").xor(pl.col("tail").shift(-last)),
        ).drop_nulls("phrase")
        for last in range(LONGEST_TERM)
    )
