"""The unique, readable text of each keyword: `bank`, or `bank (slope)` where `bank` alone would be unclear."""

import polars as pl

from attention_assets.wordnet.lexicon import Lexicon, load_lexicon

CLEAR_LEAD = 3
"""A keyword with so many times the users of any other of its spelling goes unqualified."""
KINDS = {"n": "noun", "v": "verb", "a": "adjective", "r": "adverb"}


def with_attentions(keywords: pl.DataFrame, min_users: int) -> pl.DataFrame:
    """From `text`, `synset` (a number, or -1) and `users`, add `attention`.

    A qualifier comes from WordNet alone, and a rare new sense renames nothing, so texts hold from build to build.
    """
    lexicon = load_lexicon()
    keywords = keywords.sort("users", "synset", descending=[True, False]).with_row_index("rank")
    shared = keywords.filter(pl.col("text").is_duplicated())
    rival = pl.col("users").shift(-1).over("text")
    leads = pl.col("text").is_first_distinct() & ((rival < min_users) | (pl.col("users") >= CLEAR_LEAD * rival))
    shared = shared.filter(~leads)
    texts = [qualified(lexicon, text, synset) for text, synset in shared.select("text", "synset").iter_rows()]
    shared = shared.with_columns(attention=pl.Series(texts, dtype=pl.String))
    # Two senses may have one parent too.
    exact = pl.format("{} ({})", "text", pl.lit(pl.Series(lexicon.names)).gather(pl.col("synset")))
    shared = shared.with_columns(
        attention=pl.when(pl.col("attention").is_first_distinct()).then("attention").otherwise(exact)
    )
    keywords = keywords.join(shared.select("rank", "attention"), on="rank", how="left")
    return keywords.with_columns(pl.col("attention").fill_null(pl.col("text"))).drop("rank")


def qualified(lexicon: Lexicon, text: str, synset: int) -> str:
    """
    >>> lexicon = load_lexicon()
    >>> [qualified(lexicon, "mouse", lexicon.index[name]) for name in ("mouse.n.01", "mouse.n.04", "mouse.v.02")]
    ['mouse (rodent)', 'mouse (electronic device)', 'mouse (verb)']
    """
    if synset < 0:
        return f"{text} (name)"
    kind = KINDS[lexicon.pos[synset]]
    nearby = [*lexicon.hypernyms.of(synset), synset] if kind == "noun" else []
    words = (lemma.lower() for near in nearby for lemma in lexicon.lemmas(near))
    return f"{text} ({next((word for word in words if word != text), kind)})"
