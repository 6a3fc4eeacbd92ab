"""Attentions, and the titles of a catalogue, as words for a heading."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import NamedTuple

from attention_assets.language.stopwords import STOP_WORDS, UNITS
from attention_assets.wordnet.lexicon import load_lexicon

NAME_PARTS = 3
NAME_LENGTH = 48
PLURAL_SHARE = 0.4
_ABBREVIATION = r"[b-df-hj-np-tv-xz]{2,5}|[b-df-hjlmnpqrvwz][b-dfgjkmpqtv-xz][a-z]{1,2}|[ivx]+|[a-z]{0,3}\d[a-z\d]{0,3}"
"""A short word that cannot be spoken, a Roman numeral, or a model number."""
_SMALL_WORDS = {"a", "an", "and", "at", "by", "for", "in", "of", "on", "or", "the", "to", "vs", "with"}
CODE = r"^\S*\d\S*$"
"""A supplied item that matches this is taken for an id, where a catalogue has titles for others."""
PHRASE_WORDS = 6
"""A part of a title has at most so many words."""
_CLAUSE_END = r"[:,;]\s|\s[-–—/·•]+\s|[|()\[\]{}：，（）【】]"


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


class Phrase(NamedTuple):
    text: str
    is_whole: bool
    """Whether it is the item's whole name: the title's first clause, with or without the numbers at its end."""
    is_guessed: bool
    """Whether its capitals are ours, since the title has nothing else or none."""
    beside: str
    """The word of its clause at which it is cut off; empty if that leaves out nothing but numbers."""


def phrases_of(title: str) -> Iterator[Phrase]:
    """The runs of words that open or close a clause of a title. Brands and series open one, and nouns close it.

    >>> [phrase.text for phrase in phrases_of("Crown of Ashes 2: Gold") if phrase.is_whole]
    ['Crown of Ashes', 'Crown of Ashes 2']
    >>> [phrase.text for phrase in phrases_of("ORVIO DOME TENT")]
    ['Orvio', 'Orvio Dome', 'Orvio Dome Tent', 'Dome Tent', 'Tent']
    """
    title = re.sub("[™®©]", "", title)
    # A short word in capitals is more likely an abbreviation than shouting.
    if is_guessed := title.islower() or bool(title.isupper() and re.search(r"[^\W\d]{5}", title)):
        title = in_a_title(" ".join(title.lower().split()), None, {})
    for number, words in enumerate(filter(None, map(str.split, re.split(_CLAUSE_END, title)))):
        stem = len(words)
        while stem > 1 and (is_number(words[stem - 1]) or _is_unit(words, stem - 1)):
            stem -= 1
        opening = {(0, end) for end in [*range(1, min(len(words), PHRASE_WORDS)), stem, len(words)]}
        closing = {(start, stem) for start in range(max(stem - PHRASE_WORDS, 1), stem)}
        for start, end in sorted(opening | closing):
            text, is_whole = " ".join(words[start:end]), not number and not start and end >= stem
            ends_well = _is_content(words[end - 1]) and not words[end - 1].endswith(("'s", "’s"))
            stands_alone = ends_well and (not start or _is_content(words[start]))
            if (is_whole or stands_alone) and len(text) <= NAME_LENGTH and re.search(r"[^\W\d]", text):
                beside = words[start - 1] if start else words[end] if end < stem else ""
                yield Phrase(text, is_whole, is_guessed, beside.casefold())


def content_words(phrase: str) -> list[str]:
    """The words that tell something, as `word_vectors` spells them.

    >>> content_words("Zoë's Crown of Sea-Glass 2")
    ['zoes', 'crown', 'sea', 'glass']
    """
    return [letters_of(word) for word in re.split("[ /-]", phrase) if _is_content(word) and not is_number(word)]


def is_number(word: str) -> bool:
    """Whether a word of a title tells a sequel, a year or a size."""
    return bool(re.fullmatch(r"\W*\d\S*|[IVX]+(?:-\d)?", word))


def _is_unit(words: list[str], at: int) -> bool:
    return words[at].lower() in UNITS and words[at - 1][-1].isdigit()


def _is_content(word: str) -> bool:
    return bool(letters := letters_of(word)) and letters not in STOP_WORDS


def letters_of(text: str) -> str:
    """A key under which the spellings of one name meet.

    >>> letters_of("Zoë's Sky-Park"), letters_of("C++")
    ('zoesskypark', 'c++')
    """
    return re.sub(r"[\u0300-\u036f\s_.,:;!?'’\"&/-]", "", unicodedata.normalize("NFKD", text.casefold()))


def shortened(title: str) -> str:
    """A title that fits a heading: all of it, or else its first clause or first words.

    >>> shortened("Orvio Dome Tent for Four, with Porch and Groundsheet, Green")
    'Orvio Dome Tent for Four'
    """
    if len(title) <= NAME_LENGTH:
        return title
    clause = next(filter(str.strip, re.split(_CLAUSE_END, title)), title).strip()
    return clause if len(clause) <= NAME_LENGTH else textwrap.wrap(clause, NAME_LENGTH - 1)[0] + "…"
