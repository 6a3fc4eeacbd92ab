"""The words that get a vector whatever the log, so that a query of words that it lacks can still be placed."""

import hashlib
from pathlib import Path

import numpy as np

from attention_assets.language.encoder import Encoder
from attention_assets.wordnet.lexicon import load_lexicon

WHOLE_WORDS = 24_000
NOUNS = 16_000
THINGS = {"animal", "artifact", "body", "food", "plant", "state", "substance"}
"""The kinds of noun that people search for by rare words."""


def general_words(encoder: Encoder) -> tuple[list[str], np.ndarray]:
    """The words that the encoder knows whole, then the nouns that it spells in the fewest pieces; and their vectors."""
    return encoder.remembered(f"words-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]}", _choose)


def _choose(encoder: Encoder) -> list[str]:
    pieces = list(dict.fromkeys(filter(_is_plain, (piece.removeprefix("▁") for piece in encoder.pieces()))))
    pieces, lexicon = pieces[: 2 * WHOLE_WORDS], load_lexicon()
    # A whole word is one token between the two that open and close a text.
    whole = [word for word, ids in zip(pieces, encoder.token_ids(pieces), strict=True) if len(ids) == 3][:WHOLE_WORDS]
    things = (number for number, name in enumerate(lexicon.lexnames) if name.removeprefix("noun.") in THINGS)
    nouns = sorted({word for number in things for word in lexicon.lemmas(number) if _is_plain(word)} - set(whole))
    ranked = sorted(zip(map(len, encoder.token_ids(nouns)), nouns, strict=True))
    return whole + [noun for _, noun in ranked[:NOUNS]]


def _is_plain(word: str) -> bool:
    return len(word) > 2 and word.isalpha() and word.islower()
