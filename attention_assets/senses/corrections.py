"""Finding the user's corrections in the log. They are tokenised as queries are, and so match any punctuation."""

import numpy as np
import polars as pl

from attention_assets.errors import UserError
from attention_assets.senses.hashing import find_runs, hash_runs
from attention_assets.senses.tokens import ADDRESS_END, Tokens, tokenise
from attention_assets.text import normalise
from attention_assets.wordnet.lexicon import load_lexicon


def keys_of(texts: list[str]) -> np.ndarray:
    """The key of each text as a name: the same for `my space`, `MySpace` and `www.myspace.com`."""
    tokens = tokenise(pl.Series([normalise(text) for text in texts], dtype=pl.String))
    addressed = tokens.among({ADDRESS_END}) & (tokens.room == 1)
    length = np.diff(tokens.starts) - np.bincount(tokens.query[addressed], minlength=len(texts))
    return hash_runs(tokens.joined, tokens.word, tokens.starts[:-1], length)


def occurrences(tokens: Tokens, keys: np.ndarray, longest: int) -> pl.DataFrame:
    """The runs that spell these keys, with the `row` of the first key that each spells."""
    distinct, row = np.unique(keys, return_index=True)
    runs = find_runs(tokens.joined, tokens.word, tokens.room_for(longest if len(keys) else 0), distinct)
    return runs.with_columns(row=row[runs["row"].to_numpy()])


def pinned_synsets(senses: dict[str, str]) -> np.ndarray:
    index = load_lexicon().index
    for number, synset in enumerate(senses.values(), 1):
        if synset.strip().lower() not in index:
            raise UserError(
                f"overrides.toml, entry {number} of [senses]: WordNet 3.0 has no such synset; write one like"
                " `dog.n.01`, as `attention explain` lists them."
            )
    return np.array([index[synset.strip().lower()] for synset in senses.values()], np.int32)


def unmatched(section: str, matched: np.ndarray) -> list[str]:
    """The note, if any, for the entries of a section that matched nothing. It gives their places, not their text."""
    missed = [str(number) for number in np.flatnonzero(~matched) + 1]
    entries = "entry" if len(missed) == 1 else "entries"
    return (
        [f"In overrides.toml, {entries} {', '.join(missed)} of `{section}` matched nothing in logs/."] if missed else []
    )
