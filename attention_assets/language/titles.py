"""Attentions as words for a heading."""

import re
from collections.abc import Mapping
from itertools import compress

from attention_assets.wordnet.lexicon import load_lexicon

NAME_PARTS = 3
NAME_LENGTH = 48
PLURAL_SHARE = 0.4
_ABBREVIATION = r"[b-df-hj-np-tv-xz]{2,5}|[b-df-hjlmnpqrvwz][b-dfgjkmpqtv-xz][a-z]{1,2}|[ivx]+|[a-z]{0,3}\d[a-z\d]{0,3}"
"""A short word that cannot be spoken, a Roman numeral, or a model number."""
_SMALL_WORDS = {"a", "an", "and", "at", "by", "for", "in", "of", "on", "or", "the", "to", "vs", "with"}


def compose(attentions: list[str]) -> str:
    """The first few attentions that fit and add a word.

    >>> compose(["tide", "tide tables", "bank (river)", "canoe"])
    'tide, bank, canoe'
    """
    parts: list[str] = []
    said: set[str] = set()
    for attention in attentions:
        text = plain(attention)
        words = set(text.casefold().split())
        name = ", ".join([*parts, text])
        if not parts or not (words & said or len(name) > NAME_LENGTH):
            parts.append(text)
            said |= words
        if len(parts) == NAME_PARTS:
            break
    return ", ".join(parts)


def plain(attention: str) -> str:
    """Without the bracket that tells senses apart: in a name, the neighbours do that."""
    return re.sub(r"(?<=.) \([^()]*\)$", "", attention)


def in_a_title(attention: str, synset: str | None, word_users: Mapping[str, int]) -> str:
    """A name with capitals, or a sense as WordNet writes it: in the plural if many of its users type that.

    >>> in_a_title("lord of the dunes hd", None, {}), in_a_title("ohio", "ohio.n.01", {})
    ('Lord of the Dunes HD', 'Ohio')
    >>> in_a_title("tent", "tent.n.01", {"tent": 9, "tents": 5})
    'tents'
    """
    text = plain(attention)
    if synset is None:
        if re.fullmatch("[a-z]{2,3}", text) and not load_lexicon().senses(text):
            return text.upper()
        words = text.split(" ")
        return " ".join(word if at and word in _SMALL_WORDS else _capitalised(word) for at, word in enumerate(words))
    lexicon, last = load_lexicon(), text.split(" ")[-1]
    written = next((lemma for lemma in lexicon.lemmas(lexicon.index[synset]) if lemma.lower() == text), text)
    endings = ("s", "es") if ".n." in synset and written == text else ()
    is_usual = (word_users.get(last + ending, 0) > PLURAL_SHARE * word_users.get(last, 0) for ending in endings)
    return written + next(compress(endings, is_usual), "")


def as_title(text: str) -> str:
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def joined(one: str, other: str) -> str | None:
    """Two names as one title, unless they share a word or it would be too long.

    >>> joined("tents", "canoes"), joined("food and drink", "travel"), joined("tents", "Tents 2")
    ('Tents and canoes', 'Food and drink, travel', None)
    """
    ones, others = (set(text.casefold().split()) for text in (one, other))
    name = as_title(f"{one}{', ' if 'and' in ones | others else ' and '}{other}")
    return None if ones & others - _SMALL_WORDS or len(name) > NAME_LENGTH else name


def _capitalised(word: str) -> str:
    return word.upper() if re.fullmatch(_ABBREVIATION, word) else as_title(word)
