"""The evidence that a rare spelling is a slip for a commoner one, from the log's own counts.

    evidence = ln(users of the right one / users of the wrong one) + nearness of their letters + lift of their contexts

A context is the word before, the word after, or a clicked site. Its lift is ln(1 + P(context | right) / P(context)),
and is averaged over the wrong one's contexts.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from attention_assets.language.tokens import Tokens, Words, expand
from attention_assets.stages.keywords.log import load_tokens
from attention_assets.stages.keywords.named_frames import Part
from attention_assets.stages.keywords.reading import Window

RATIO = 4
"""The right spelling has at least so many times the users of the wrong one."""
LEAST_USERS = 5
MOST_TARGETS = 200_000
RIVALS = 4
"""For each spelling, the contexts of only so many likeliest words are compared."""
PER_LETTER, PER_EDIT, FIRST_LETTER = 0.8, 3.0, 1.5
"""Long words are seldom near each other by chance, and people seldom get a first letter wrong."""
SAME_LETTERS = 1.5
"""Letters that are only swapped, doubled or undoubled are the commonest slips."""
CONTEXT_WEIGHT = 2.0
ENOUGH_EVIDENCE = 7.0

Find = Callable[[Tokens], pl.DataFrame]
"""Gives first, length and `row`, the number of the spelling, for each place where one occurs."""


def likely_slips(window: Window, pairs: pl.DataFrame, find: Find) -> pl.DataFrame:
    """The best of the pairs for each `spelling`, where its `evidence` is enough.

    They have the texts `spelling` and `word`; their numbers `wrong` and `right`; their `users` and `word_users`;
    and the `edits` between them, in so many `letters`.
    """
    evidence = (pl.col("word_users") / pl.col("users")).log() + PER_LETTER * pl.col("letters")
    texts = pl.col("spelling"), pl.col("word")
    wrong_letters, right_letters = (text.str.split("").list.unique().list.sort() for text in texts)
    evidence += SAME_LETTERS * (wrong_letters == right_letters) - PER_EDIT * pl.col("edits")
    evidence -= FIRST_LETTER * (texts[0].str.head(1) != texts[1].str.head(1))
    pairs = _best(pairs.with_columns(evidence=evidence), RIVALS)
    pairs = pairs.join(_lifts(window, pairs, find), on=["wrong", "right"], how="left")
    pairs = pairs.with_columns((pl.col("evidence") + CONTEXT_WEIGHT * pl.col("lift").fill_null(0)).round(2))
    pairs = pairs.filter(pl.col("evidence") >= ENOUGH_EVIDENCE)
    # A misspelling is no word to join, however many make it. Those near it go on to its own word.
    onward = _best(pairs).select(word="spelling", onward="word")
    best = _best(pairs).join(onward, on="word", how="left").with_columns(word=pl.coalesce("onward", "word"))
    best = best.join(onward, on="word", how="anti")
    return best.select("spelling", "word", "users", "evidence").sort("spelling")


def _best(pairs: pl.DataFrame, most: int = 1) -> pl.DataFrame:
    ranked = pairs.sort("evidence", "word", descending=[True, False])
    return ranked.filter(pl.int_range(pl.len()).over("spelling") < most)


def _lifts(window: Window, pairs: pl.DataFrame, find: Find) -> pl.DataFrame:
    build = window.parts.build
    window.parts.collect("part_contexts", partial(_contexts, window.words, find))
    build.db.register("near_pairs", pairs.select("wrong", "right").to_arrow())
    # In separate statements: left to itself, the planner joins on the context first, which is quadratic.
    build.db.execute(
        """CREATE OR REPLACE TEMP TABLE contexts AS
        WITH counts AS MATERIALIZED (SELECT row, context, sum(uses)::BIGINT AS uses FROM part_contexts GROUP BY ALL)
        SELECT row, context, uses / total AS chance
        FROM counts JOIN (SELECT row, sum(uses)::BIGINT AS total FROM counts GROUP BY 1) USING (row);
        CREATE OR REPLACE TEMP TABLE pair_contexts AS
        SELECT wrong, "right", context, chance FROM near_pairs JOIN contexts ON row = wrong;
        CREATE OR REPLACE TEMP TABLE pair_contexts AS
        SELECT p.*, r.chance AS right_chance
        FROM pair_contexts p JOIN contexts r ON row = "right" AND r.context = p.context"""
    )
    return build.frame(
        """SELECT wrong, "right", sum((1e9 * p.chance * ln(1 + right_chance / anyone.chance))::BIGINT) / 1e9 AS lift
        FROM pair_contexts p JOIN (FROM contexts WHERE row = -1) anyone USING (context) GROUP BY ALL"""
    )


def _contexts(words: Words, find: Find, part: Part) -> pl.DataFrame:
    """The `uses` of each `row` in each `context`, once for each user and query. Row -1 is any word at all."""
    tokens, clicks = load_tokens(part, words), part["clicks"].sort("query")
    every = pl.DataFrame({"first": np.arange(len(tokens.word), dtype=np.int32)})
    runs = pl.concat([find(tokens), every.with_columns(length=pl.lit(1, pl.Int32), row=pl.lit(-1, pl.Int32))])
    first, length, row = (runs[name].to_numpy() for name in ("first", "length", "row"))
    query, word = tokens.query[first], np.append(tokens.word, -1)
    users = np.bincount(part["searchers"]["query"].to_numpy(), minlength=len(tokens.starts))[query]
    clicked = np.bincount(clicks["query"].to_numpy(), minlength=len(tokens.starts))
    run, click = expand((np.cumsum(clicked) - clicked)[query], clicked[query])
    # The start and the end of a query are contexts too.
    kinds = [
        (row, np.where(first > tokens.starts[query], word[first - 1], -1), users),
        (row, np.where(first + length < tokens.starts[query + 1], word[first + length], -1), users),
        (row[run], clicks["site_id"].to_numpy()[click], clicks["users"].to_numpy()[click]),
    ]
    return pl.concat(
        pl.DataFrame({"row": who, "context": other.astype(np.int64) * len(kinds) + kind, "uses": uses.astype(np.int64)})
        .group_by("row", "context")
        .agg(pl.sum("uses"))
        for kind, (who, other, uses) in enumerate(kinds)
    )
