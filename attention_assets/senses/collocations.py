"""Names without clicks: words that keep together, and words that are also typed as one."""

from functools import partial

import numpy as np
import polars as pl

from attention_assets.language.stopwords import STOP_WORDS
from attention_assets.language.tokens import ADDRESS_END
from attention_assets.numerics.hashing import LONGEST_PHRASE, Keys, hash_texts
from attention_assets.parts import add_up
from attention_assets.senses.phrases import Phrases, hash_phrases
from attention_assets.senses.scene import Finder, Scene, Survey, bounds

OPENERS = {"my", "you", "your", "the"}
"""The function words that names open with. `to ny` is not `tony`."""
COHESION = 0.5
"""Wherever a name is cut in two, this share of the users of the rarer part have the whole."""
EDGE_SHARE = 0.1
"""Less of a first or last word's users than this, and the word goes with anything, like `free` or `lyrics`."""
FORETOLD = 0.75
LIFT = 10
"""How many times more often than by chance the words must meet."""

Users = dict[int, np.ndarray]
"""By length, the users of the phrase that starts at each token."""


def collocations(survey: Survey) -> Finder:
    """The runs that keep together and do not behave as ordinary noun phrases."""
    found = survey.map(partial(_keys_of_names, Phrases(survey)))
    return partial(Scene.find_phrases, keys=Keys(np.unique(np.concatenate([*found]))))


def run_together(survey: Survey) -> Finder:
    """The runs that split a word outside WordNet, where users often type it whole: `my space`."""
    words = np.flatnonzero((survey.word_term < 0) & survey.words.is_content & (survey.word_users >= 2))
    keys = Keys(survey.words.joined.value[words])

    def count(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        runs = scene.find(keys).filter(pl.col("length") > 1)
        first, length = bounds(runs)
        function_word = scene.tokens.among(STOP_WORDS - OPENERS)
        scene.part["splits"] = runs = runs.filter(~function_word[first] & ~function_word[first + length - 1])
        return scene.users_of(runs["first"].to_numpy(), runs["row"].to_numpy())

    often_whole = 2 * survey.word_users[words] >= add_up(survey.map(count), len(words))

    def find(scene: Scene) -> pl.DataFrame:
        runs = scene.part["splits"]
        return runs.filter(often_whole[runs["row"].to_numpy()] & (scene.whole_term(runs) < 0))

    return find


def _keys_of_names(phrases: Phrases, scene: Scene) -> np.ndarray:
    tokens = scene.tokens
    users = {length: phrases.users_from(tokens, length) for length in range(1, LONGEST_PHRASE + 1)}
    found, addressed = [_towns(scene, users)], tokens.before(tokens.among({ADDRESS_END}))
    for length in range(2, LONGEST_PHRASE + 1):
        # An occurrence speaks for its phrase only if the words around it do not change its reading.
        first = np.flatnonzero(users[length])
        end = first + length
        first = first[~scene.inside_phrase[first] & ~scene.inside_phrase[end] & ~addressed[end - 1]]
        first = first[_keep_together(scene, users, first, length)]
        runs = scene.shapes(_runs(first, length).with_columns(users=users[length][first]))
        ordinary = (pl.col("users") < 3) | pl.col("topical") | pl.lit(_inflects(scene, phrases, runs, length))
        ordinary |= pl.col("plain") & pl.col("plural") & (pl.col("length") == 2)
        found.append(scene.keys(runs.filter(~pl.col("placed"), ~((pl.col("plain") | pl.col("plural")) & ordinary))))
    return Keys(np.concatenate(found)).distinct.copy()


def _keep_together(scene: Scene, users: Users, first: np.ndarray, length: int) -> np.ndarray:
    survey, word, is_content = scene.survey, scene.tokens.word, scene.tokens.words.is_content
    together, last = users[length][first], first + length - 1
    left, right = users[1][first], users[1][last]
    kept = together >= EDGE_SHARE * np.maximum(left, right)
    if length > 2:
        # A title may open and close with everyday words, as long as the rest of it foretells them.
        rest = np.maximum(users[length - 1][first], users[length - 1][first + 1])
        words = word[first[:, None] + np.arange(length)]
        title = ~(is_content[words] & survey.word_trait("common")[words]).all(axis=1)
        kept |= title & (together >= 3) & (together >= FORETOLD * rest)
    kept &= is_content[word[first]] & is_content[word[last]] & ~survey.word_trait("verb")[word[first]]
    kept &= together * float(survey.window.searchers) >= LIFT * left.astype(float) * right
    for cut in range(1, length):
        kept &= together >= COHESION * np.minimum(users[cut][first], users[length - cut][first + cut])
    return kept


def _towns(scene: Scene, users: Users) -> np.ndarray:
    """Two words that one state keeps following are a town, however free each of them is."""
    first = np.flatnonzero(users[3] >= 3)
    first = first[scene.trait("state")[scene.term[first + 2]] & ~scene.inside_phrase[first + 2]]
    words = scene.tokens.word[[first, first + 1]]
    kept = (scene.tokens.words.is_content[words] & ~scene.survey.word_trait("state")[words]).all(axis=0)
    kept &= ~scene.trait("place")[scene.term[first + 1]]
    kept &= (users[3][first] >= 0.3 * users[2][first]) & (users[3][first] >= COHESION * users[2][first + 1])
    return scene.keys(_runs(first[kept], 2))


def _inflects(scene: Scene, phrases: Phrases, runs: pl.DataFrame, length: int) -> np.ndarray:
    """Whether each run is also searched with its last word in the other number, as names seldom are."""
    survey, tokens, first = scene.survey, scene.tokens, runs["first"].to_numpy()
    last = tokens.word[first + length - 1]
    lemmas = survey.beliefs.traits["lemma"].gather(survey.word_term[last]).fill_null("")
    plural = survey.word_trait("plural")[last]
    other = hash_texts(lemmas.zip_with(pl.Series(plural), tokens.words.texts.gather(last) + "s") + " ")
    wanted = hash_phrases(tokens, first, length - 1) * other.shift + other.value
    return 10 * phrases.users(wanted, length) >= runs["users"].to_numpy()


def _runs(first: np.ndarray, length: int) -> pl.DataFrame:
    return pl.DataFrame({"first": first.astype(np.int32), "length": np.full(len(first), length, np.int32)})
