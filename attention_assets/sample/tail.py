"""The long tail of a large log: topics, queries, words and sites without end.

A query is a topic and a rank, both drawn from power laws, and its words and sites follow from those two numbers.
So nothing is stored, and a larger log reaches further into the same vocabulary. benchmarks/long_tail.py
checks the constants against a real log.
"""

from itertools import product

import numpy as np
import polars as pl

from attention_assets.sample.draws import Integers, power_law, uniform
from attention_assets.wordnet.lexicon import load_lexicon

SYLLABLES = pl.Series(["", *map("".join, product("bdfgklmnprstvz", "aeiou", ["", "l", "n", "r", "sk", "x"]))])
COMMON_WORDS = 300
WORDS_PER_TOPIC = 12
MOST_WORDS = 6


def invented_words(numbers: Integers) -> pl.Series:
    """A pronounceable word for each number, of two syllables or more."""
    base = len(SYLLABLES) - 1
    words, rest = pl.Series([""] * len(numbers), dtype=pl.String), numbers + base + 1
    while rest.any():
        words += SYLLABLES.gather(np.where(rest > 0, (rest - 1) % base + 1, 0))
        rest = np.maximum(rest - 1, 0) // base
    return words


class TailSearches:
    """Draws searches as `PlantedSearches` does, from generated topics."""

    def __init__(self, seed: int) -> None:
        lexicon = load_lexicon()
        uses = np.add.reduceat(lexicon.sense_uses, lexicon.word_senses.indptr[:-1])
        words = pl.DataFrame({"word": lexicon.words, "uses": uses, "chance": uniform(np.arange(len(uses)))})
        plain = words.filter(pl.col("word").str.contains("^[a-z]{2,}( [a-z]+)?$"))
        self.dictionary = plain.sort("uses", "chance", descending=True)["word"]
        self.seed = seed

    def topics(self, users: Integers, progress: float, rng: np.random.Generator) -> Integers:
        taste = rng.geometric(0.2, len(users))
        return power_law(uniform(self.seed, users, taste, 2), 2200, 1.5)

    def searches(self, topics: Integers, rng: np.random.Generator) -> pl.DataFrame:
        """Topics stray within their family of 8, and more rarely of 64, which nests them."""
        stray = rng.random(len(topics))
        family = np.select([stray < 0.05, stray < 0.2], [64, 8], 1)
        topics = topics // family * family + rng.integers(family)
        rank = power_law(rng.random(len(topics)), 1, 0.14)
        length = 1 + np.minimum(np.log2(1 + rank), 1 + 4.5 * uniform(topics, rank) ** 1.6).astype(np.int64)
        numbers = np.full((MOST_WORDS, len(topics)), -1)
        for place in range(MOST_WORDS):
            numbers[place, length > place] = _word_numbers(topics[length > place], rank[length > place], place)
            numbers[place, (numbers[:place] == numbers[place]).any(axis=0)] = -1
        words = [self._words(at_place) for at_place in numbers]
        query = pl.select(pl.concat_str(words, separator=" ", ignore_nulls=True)).to_series()
        named = uniform(topics, rank, 7) < np.where(length <= 2, 0.3, 0.04)
        own_site = query.str.replace_all(" ", "", literal=True) + ".example"
        as_address = pl.Series(named & (rng.random(len(topics)) < 0.4))
        meant = own_site.zip_with(as_address, query)
        cut = pl.Series(rng.integers(1, 9, len(topics)))
        loses_a_letter = pl.Series(rng.random(len(topics)) < 0.014)
        click_rate = np.where(named, 0.6, 0.3 + 0.3 * uniform(topics, 8))
        return pl.DataFrame(
            {
                "topic": topics,
                "rank": rank,
                "query": (meant.str.head(cut) + meant.str.slice(cut + 1)).zip_with(loses_a_letter, meant),
                "meant": meant,
                "own_site": own_site,
                "named": named,
                "click_rate": np.where(loses_a_letter, 0.2, click_rate),
            }
        )

    def clicked(self, searches: pl.DataFrame, place: Integers, rng: np.random.Generator) -> pl.Series:
        """Each query has its list of results: its topic's sites, and some that everyone visits."""
        topics, rank = searches["topic"].to_numpy(), searches["rank"].to_numpy()
        result = place + rng.geometric(0.7, len(place))
        chance = uniform(topics, rank, result, 9)
        general = uniform(topics, rank, result, 10) < 0.3
        number = np.where(general, power_law(chance, 10, 0.5), topics * 997 + power_law(chance, 3, 1.1))
        own = searches["named"] & pl.Series(place == 0)
        return searches["own_site"].zip_with(own, invented_words(number) + ".example")

    def _words(self, numbers: Integers) -> pl.Series:
        """NULL for -1. Every sixth word is a name, and names are all that is left once the dictionary runs out."""
        present = numbers >= 0
        number = numbers[present]
        entry = number - number // 6
        real = (number % 6 < 5) & (entry < len(self.dictionary))
        words = self.dictionary.gather(np.where(real, entry, 0)).zip_with(pl.Series(real), invented_words(number))
        return words.gather(pl.Series(np.cumsum(present) - 1).set(pl.Series(~present), None))


def _word_numbers(topics: Integers, rank: Integers, place: int) -> Integers:
    """The word at this place of each query: one of its topic's own, one it borrows, or one in general use."""
    chance = uniform(topics, rank, place, 1)
    slot = power_law(chance, 6, 1.8)
    own = COMMON_WORDS + topics * WORDS_PER_TOPIC + slot
    borrowed = COMMON_WORDS + power_law(uniform(topics, slot, 3), 6000, 0.6)
    general = (place > 0) & (uniform(topics, rank, place, 2) < 0.45)
    return np.select([general, slot < WORDS_PER_TOPIC], [power_law(chance, 60, 0.55), own], borrowed)
