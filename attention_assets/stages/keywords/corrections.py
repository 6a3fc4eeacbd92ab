"""Finding the user's corrections in the log. They are tokenised as queries are, and so match any punctuation."""

from collections.abc import Container
from itertools import chain

import numpy as np
import polars as pl

from attention_assets.engine.settings import Overrides
from attention_assets.errors import UserError
from attention_assets.language.tokens import ADDRESS_END, Tokens, join_runs, room_for, tokenise
from attention_assets.numerics.hashing import Keys, hash_texts
from attention_assets.stages.keywords.spans import Terms
from attention_assets.text import normalise
from attention_assets.wordnet.lexicon import load_lexicon

LONGEST_CORRECTION = 12


class Declared:
    """The user's `senses` and then `names`, as numbered entries."""

    def __init__(self, terms: Terms, overrides: Overrides) -> None:
        self._terms, self._senses = terms, len(overrides.senses)
        self._synsets = np.concatenate([_pinned_synsets(overrides.senses), np.full(len(overrides.names), -1, np.int32)])
        letters = letters_of([*overrides.senses, *overrides.names])
        self._keys = hash_texts(letters).value
        synsets = pl.Series([*load_lexicon().names, None]).gather(self._synsets)
        self.entries = (
            pl.DataFrame({"name": letters, "synset": synsets}).with_row_index("entry").cast({"entry": pl.Int32})
        )
        others = [(entry, text) for entry, texts in enumerate(overrides.names.values(), self._senses) for text in texts]
        others += self._other_forms()
        self._spellings = Keys(np.concatenate([self._keys, keys_of([text for _, text in others])]))
        entries = np.array([*range(len(self._keys)), *(entry for entry, _ in others)], np.int32)
        self._entries = entries[self._spellings.firsts]

    def places(self, tokens: Tokens) -> pl.DataFrame:
        """The runs that spell an entry, with the first `entry` that each spells."""
        room = room_for(tokens.starts, tokens.query, LONGEST_CORRECTION if len(self._keys) else 0)
        runs = self._spellings.runs(tokens.words.joined, tokens.word, room)
        return runs.with_columns(entry=self._entries[runs["row"].to_numpy()]).drop("row")

    def unmatched(self, matched: np.ndarray) -> list[str]:
        senses, names = self._senses, len(self._keys) - self._senses
        return unmatched("senses", senses, matched) + unmatched("names", names, matched - senses)

    def _other_forms(self) -> list[tuple[int, str]]:
        """A sense pinned to `mouse` holds for `mice` too."""
        found = []
        for entry in range(self._senses):
            having = self._terms.senses.filter(pl.col("synset") == self._synsets[entry])
            forms = having.filter(keys_of(having["lemma"].to_list()) == self._keys[entry])["form"]
            found += [(entry, form) for form in forms]
        return found


def declared_words(overrides: Overrides) -> set[str]:
    """The tokens of the corrections, which are spelt as the user means them."""
    texts = [*overrides.senses, *overrides.names, *chain(*overrides.names.values()), *overrides.blocked_keywords]
    return set(tokenise(pl.Series([normalise(text) for text in texts], dtype=pl.String)).words.texts)


def letters_of(texts: list[str]) -> pl.Series:
    """Each text as the letters and digits of a name: the same for `my space`, `MySpace` and `www.myspace.com`."""
    tokens = tokenise(pl.Series([normalise(text) for text in texts], dtype=pl.String))
    named = ~(tokens.among({ADDRESS_END}) & (tokens.room == 1))
    lengths = np.bincount(tokens.query[named], minlength=len(texts))
    return join_runs(tokens.words.texts.gather(tokens.word[named]), lengths)


def keys_of(texts: list[str]) -> np.ndarray:
    return hash_texts(letters_of(texts)).value


def unmatched(section: str, count: int, matched: Container[int]) -> list[str]:
    """The note, if any, for the entries of a section that matched nothing. It gives their places, not their text."""
    missed = [str(number + 1) for number in range(count) if number not in matched]
    entries = "entry" if len(missed) == 1 else "entries"
    return (
        [f"In overrides.toml, {entries} {', '.join(missed)} of `{section}` matched nothing in logs/."] if missed else []
    )


def _pinned_synsets(senses: dict[str, str]) -> np.ndarray:
    index = load_lexicon().index
    for number, synset in enumerate(senses.values(), 1):
        if synset.strip().lower() not in index:
            raise UserError(
                f"overrides.toml, entry {number} of [senses]: WordNet 3.0 has no such synset; write one like"
                " `dog.n.01`, as `attention explain` lists them."
            )
    return np.array([index[synset.strip().lower()] for synset in senses.values()], np.int32)
