"""Names without clicks: words that keep together, and words that are also typed as one."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from attention_assets.engine.shards import add_up
from attention_assets.language.stopwords import STOP_WORDS
from attention_assets.language.tokens import ADDRESS_END, expand
from attention_assets.numerics.hashing import LONGEST_PHRASE, Keys, hash_texts
from attention_assets.stages.keywords.corpus import Corpus, Finder, Shard
from attention_assets.stages.keywords.phrases import Phrases, hash_phrases
from attention_assets.stages.keywords.vocabulary import bounds

OPENERS = {"my", "you", "your", "the"}
"""The function words that names open with. `to ny` is not `tony`."""
COHESION = 0.5
"""Wherever a name is cut in two, this share of the users of the rarer part have the whole."""
EDGE_SHARE = 0.1
"""Less of a first or last word's users than this, and the word goes with anything, like `free` or `lyrics`."""
FIXED_SHARE, FIXED_USERS = 0.4, 8
"""With this share of the users of both its first and its last word, and so many, a phrase is a name of any shape."""
FORETOLD = 0.75
FRAGMENT = 0.9
INFLECTED = 0.1
"""An ordinary phrase is searched in both singular and plural, the rarer by at least this share. Names seldom are."""

Users = dict[int, np.ndarray]
"""By length, the users of the phrase that starts at each token."""


def collocations(corpus: Corpus) -> Finder:
    """The runs that keep together and do not behave as ordinary noun phrases.

    One popular title must not make its words look free: `dead` is rare outside `dead island`. So a second round counts
    each word's users outside the names of the first.
    """
    phrases = Phrases(corpus)

    def names(word_users: np.ndarray) -> np.ndarray:
        found, barred = zip(*corpus.map(partial(_keys_of_names, phrases, word_users)), strict=True)
        return np.setdiff1d(np.concatenate(found), np.concatenate(barred))

    first_round = names(corpus.word_users)
    outside = add_up(corpus.map(partial(_users_outside, Keys(first_round))), len(corpus.word_users))
    return partial(Shard.find_phrases, keys=Keys(np.union1d(first_round, names(outside))))


def run_together(corpus: Corpus) -> Finder:
    """The runs that split a word outside WordNet, where users often type it whole: `my space`."""
    words = np.flatnonzero(
        (corpus.vocabulary.word_term < 0) & corpus.vocabulary.words.is_content & (corpus.word_users >= 2)
    )
    keys = Keys(corpus.vocabulary.words.joined.value[words])

    def count(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        runs = shard.find(keys).filter(pl.col("length") > 1)
        first, length = bounds(runs)
        function_word = shard.tokens.among(STOP_WORDS - OPENERS)
        shard.part["splits"] = runs = runs.filter(~function_word[first] & ~function_word[first + length - 1])
        return shard.users_of(runs["first"].to_numpy(), runs["row"].to_numpy())

    often_whole = 2 * corpus.word_users[words] >= add_up(corpus.map(count), len(words))

    def find(shard: Shard) -> pl.DataFrame:
        runs = shard.part["splits"]
        return runs.filter(often_whole[runs["row"].to_numpy()] & (shard.whole_term(runs) < 0))

    return find


def _users_outside(names: Keys, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
    outside = np.ones(len(shard.tokens.word), bool)
    outside[expand(*bounds(shard.find_phrases(names)))[1]] = False
    return shard.users_of(np.flatnonzero(outside), shard.tokens.word[outside])


def _keys_of_names(phrases: Phrases, word_users: np.ndarray, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
    """Also the keys that are no names, however else they are spaced."""
    tokens = shard.tokens
    users = {length: phrases.users_from(tokens, length) for length in range(1, LONGEST_PHRASE + 1)}
    addressed = tokens.before(tokens.among({ADDRESS_END}))
    found: list[np.ndarray] = []
    barred: list[np.ndarray] = []
    for length in range(2, LONGEST_PHRASE + 1):
        # An occurrence speaks for its phrase only if the words around it do not change its reading.
        first = np.flatnonzero(users[length])
        end = first + length
        first = first[~shard.inside_phrase[first] & ~shard.inside_phrase[end] & ~addressed[end - 1]]
        together, edges = users[length][first], word_users[tokens.word[[first, first + length - 1]]]
        fixed = (together >= FIXED_USERS) & (together >= FIXED_SHARE * edges.max(axis=0)) & (edges.min(axis=0) > 0)
        kept = _keep_together(shard, users, first, length, edges, fixed)
        runs = shard.shapes(_runs(first[kept], length).with_columns(users=together[kept], fixed=fixed[kept]))
        ordinary = (pl.col("users") < 3) | pl.col("topical") | pl.col("plain") & pl.col("plural") & (length == 2)
        other_number = pl.lit(_users_in_other_number(shard, phrases, runs, length)) / pl.col("users")
        ordinary = (other_number >= 3 * INFLECTED) | ~pl.col("fixed") & (ordinary | (other_number >= INFLECTED))
        runs = runs.filter(~pl.col("placed"), ~((pl.col("plain") | pl.col("plural")) & ordinary))
        found.append(shard.keys(runs))
        barred.append(shard.keys(_past_a_sequel(shard, users, first, length)))
        barred += [shard.keys(part) for part in _fragments(users, runs["first"].to_numpy(), length)]
    return np.unique(np.concatenate(found)), np.unique(np.concatenate(barred))


def _fragments(users: Users, first: np.ndarray, length: int) -> Iterator[pl.DataFrame]:
    """The beginnings and ends of these names that are hardly searched without the rest: `lord of the`."""
    for size in range(2, length):
        for start in (first, first + length - size):
            yield _runs(start[users[length][first] >= FRAGMENT * users[size][start]], size)


def _past_a_sequel(shard: Shard, users: Users, first: np.ndarray, length: int) -> pl.DataFrame:
    """The runs that go on after a title's number, with an edition or an accessory."""
    found = np.zeros(len(first), bool)
    for cut in range(2, length):
        is_number = shard.vocabulary.is_number[shard.tokens.word[first + cut - 1]]
        found |= is_number & (users[length][first] < COHESION * users[cut][first])
    return _runs(first[found], length)


def _keep_together(
    shard: Shard, users: Users, first: np.ndarray, length: int, edges: np.ndarray, fixed: np.ndarray
) -> np.ndarray:
    """`edges` has the users of each run's first word, and of its last."""
    vocabulary, word, is_content = shard.vocabulary, shard.tokens.word, shard.tokens.words.is_content
    together, last = users[length][first], first + length - 1
    kept = together >= EDGE_SHARE * edges.max(axis=0)
    if length > 2:
        # A title may open and close with everyday words, as long as the rest of it foretells them.
        rest = np.maximum(users[length - 1][first], users[length - 1][first + 1])
        words = word[first[:, None] + np.arange(length)]
        title = ~(is_content[words] & vocabulary.word_trait("common")[words]).all(axis=1)
        kept |= title & (together >= 3) & (together >= FORETOLD * rest)
    kept &= is_content[word[last]] & (fixed | is_content[word[first]] & ~vocabulary.word_trait("verb")[word[first]])
    for cut in range(1, length):
        kept &= together >= COHESION * np.minimum(users[cut][first], users[length - cut][first + cut])
    return kept


def _users_in_other_number(shard: Shard, phrases: Phrases, runs: pl.DataFrame, length: int) -> np.ndarray:
    """The users of each run with its last word in the other grammatical number."""
    corpus, tokens, first = shard.corpus, shard.tokens, runs["first"].to_numpy()
    last = tokens.word[first + length - 1]
    lemmas = corpus.vocabulary.scores.traits["lemma"].gather(corpus.vocabulary.word_term[last]).fill_null("")
    plural = corpus.vocabulary.word_trait("plural")[last]
    other = hash_texts(lemmas.zip_with(pl.Series(plural), tokens.words.texts.gather(last) + "s") + " ")
    wanted = hash_phrases(tokens, first, length - 1) * other.shift + other.value
    return phrases.users(wanted, length)


def _runs(first: np.ndarray, length: int) -> pl.DataFrame:
    return pl.DataFrame({"first": first.astype(np.int32), "length": np.full(len(first), length, np.int32)})
