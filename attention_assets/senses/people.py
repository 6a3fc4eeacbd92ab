"""People's names: a given name, and then a word that could be a surname.

WordNet's people supply the first given names and surnames, and the log adds the given names that precede those.
"""

from functools import cache

import numpy as np
import polars as pl

from attention_assets.senses.forms import sense_table
from attention_assets.senses.scene import Scene

EVERYDAY_USES = 10
"""With so many uses in SemCor, a word is first of all a word."""


def people(scene: Scene) -> pl.DataFrame:
    tokens, size = scene.tokens, len(scene.tokens.words)
    word, alone = tokens.word, ~scene.inside_phrase[:-1] & ~scene.inside_phrase[1:]
    common, place = scene.word_trait("common"), scene.word_trait("place")
    everyday = common & (scene.word_trait("all_uses") >= EVERYDAY_USES)
    wordnet_given, wordnet_surname = (tokens.words.is_in(names.implode()).to_numpy() for names in _wordnet_people())
    spelt = tokens.is_content & tokens.words.str.contains(r"^\p{Latin}{2,}$").to_numpy()
    first = np.flatnonzero(alone & spelt[word] & tokens.before(alone & spelt[word])).astype(np.int32)
    pairs = pl.DataFrame({"left": word[first], "right": word[first + 1]}).unique()
    left, right = pairs["left"].to_numpy(), pairs["right"].to_numpy()

    def share(of: np.ndarray, marked: np.ndarray) -> np.ndarray:
        """For each word, the share of its distinct partners that are marked, as if it had two more that are not."""
        return np.bincount(of, marked, minlength=size) / (np.bincount(of, minlength=size) + 2)

    surname_like = ~place & (~common | wordnet_surname & ~everyday)
    before_surnames = share(left, (wordnet_surname & ~everyday & ~place)[right])
    before_names = share(left, surname_like[right])
    given = ~place & np.where(
        common,
        (wordnet_given & (before_names >= 0.3)) | (before_surnames >= 0.25),
        wordnet_given | (before_surnames >= 0.15) & (before_names >= 0.3),
    )
    after_given = share(right, given[left])
    # A word that follows all sorts of words, as `lyrics` does, is no surname.
    partners = np.bincount(right, minlength=size)
    surname = (after_given >= np.where(common, 0.3, 0.1)) | surname_like & (partners < 20) | wordnet_surname & ~place
    likely = (
        given[word[first]]
        & surname[word[first + 1]]
        & ~(common[word[first]] & everyday[word[first + 1]] & ~wordnet_surname[word[first + 1]])
    )
    first = first[likely]
    middle_name = np.diff(first, append=-1) == 1
    return pl.DataFrame({"first": first, "length": (2 + middle_name).astype(np.int32)})


@cache
def _wordnet_people() -> tuple[pl.Series, pl.Series]:
    people = sense_table().filter("instance", pl.col("lexname") == "noun.person")
    parts = people["base"].str.split(" ")
    parts = parts.filter(parts.list.len().is_between(2, 3))
    return parts.list.first().unique(), parts.list.last().unique()
