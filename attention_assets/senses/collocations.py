"""Names without clicks: words that keep together, and words that are also typed as one."""

import numpy as np
import polars as pl

from attention_assets.senses.hashing import LONGEST_PHRASE, hash_runs, hash_texts, number_hashes
from attention_assets.senses.scene import Scene, bounds
from attention_assets.senses.spans import numbers_in
from attention_assets.senses.stopwords import STOP_WORDS
from attention_assets.senses.tokens import ADDRESS_END

OPENERS = {"my", "you", "your", "the"}
"""The function words that names open with. `to ny` is not `tony`."""
COHESION = 0.5
"""Wherever a name is cut in two, this share of the users of the rarer part have the whole."""
EDGE_SHARE = 0.1
"""Less of a first or last word's users than this, and the word goes with anything, like `free` or `lyrics`."""
FORETOLD = 0.75
LIFT = 10
"""How many times more often than by chance the words must meet."""


def collocations(scene: Scene) -> pl.DataFrame:
    """The runs that keep together and do not behave as ordinary noun phrases."""
    tokens, levels = scene.tokens, _repeated(scene)
    found, addressed = [_towns(scene, levels)], tokens.before(tokens.among({ADDRESS_END}))
    for length, level in levels.items():
        phrases = _one_of_each(level, length)
        # Any one occurrence can stand for a phrase, as long as the words around it do not change its reading.
        start = level["first"].to_numpy()
        clear = ~scene.inside_phrase[start] & ~scene.inside_phrase[start + length] & ~addressed[start + length - 1]
        runs = _one_of_each(level.filter(clear), length)
        first, users = runs["first"].to_numpy(), runs["users"].to_numpy()
        opening, closing = tokens.word[first], tokens.word[first + length - 1]
        left, right = scene.word_users[opening], scene.word_users[closing]
        kept = users >= EDGE_SHARE * np.maximum(left, right)
        if length > 2:
            # A title may open and close with everyday words, as long as the rest of it foretells them.
            rest = (_users_at(scene, levels, start, length - 1) for start in (first, first + 1))
            unusual = ~(tokens.is_content & scene.word_trait("common"))
            title = unusual[tokens.word[first[:, None] + np.arange(length)]].any(axis=1)
            kept |= title & (users >= 3) & (users >= FORETOLD * np.maximum(*rest))
        kept &= tokens.is_content[opening] & tokens.is_content[closing] & ~scene.word_trait("verb")[opening]
        kept &= users * float(scene.log.searchers.height) >= LIFT * left.astype(float) * right
        for cut in range(1, length):
            parts = _users_at(scene, levels, first, cut), _users_at(scene, levels, first + cut, length - cut)
            kept &= users >= COHESION * np.minimum(*parts)
        if not kept.any():
            continue
        runs = scene.shapes(runs.filter(kept))
        ordinary = (pl.col("users") < 3) | pl.col("topical") | pl.lit(_inflects(scene, runs, phrases))
        ordinary |= pl.col("plain") & pl.col("plural") & (pl.col("length") == 2)
        runs = runs.filter(~pl.col("placed"), ~((pl.col("plain") | pl.col("plural")) & ordinary))
        found.append(scene.keys(runs))
    return scene.find_phrases(np.concatenate(found))


def run_together(scene: Scene) -> pl.DataFrame:
    """The runs that split a word outside WordNet, where users often type it whole: `my space`."""
    tokens = scene.tokens
    words = np.flatnonzero((scene.word_term < 0) & tokens.is_content & (scene.word_users >= 2))
    runs = scene.find(tokens.joined.value[words]).filter(pl.col("length") > 1)
    first, length = bounds(runs)
    function_word = tokens.among(STOP_WORDS - OPENERS)
    runs = runs.filter(~function_word[first] & ~function_word[first + length - 1])
    row = runs["row"].to_numpy()
    split_users = scene.log.users(runs["first"].to_numpy(), row, len(words))
    return runs.filter((2 * scene.word_users[words] >= split_users)[row] & (scene.whole_term(runs) < 0))


def _towns(scene: Scene, levels: dict[int, pl.DataFrame]) -> np.ndarray:
    """Two words that one state keeps following are a town, however free each of them is."""
    tokens, state = scene.tokens, levels[3]["first"].to_numpy() + 2
    runs = levels[3].filter(scene.beliefs.trait("state")[scene.term[state]] & ~scene.inside_phrase[state])
    runs = runs.with_columns(length=pl.lit(2, pl.Int32))
    first, users = runs["first"].to_numpy(), runs["users"].to_numpy()
    open_word = tokens.is_content & ~scene.word_trait("state")
    kept = (
        open_word[tokens.word[first]]
        & open_word[tokens.word[first + 1]]
        & ~scene.beliefs.trait("place")[scene.term[first + 1]]
    )
    kept &= (users >= 0.3 * _users_at(scene, levels, first, 2)) & (
        users >= COHESION * _users_at(scene, levels, first + 1, 2)
    )
    return scene.keys(runs.filter(kept & (users >= 3)))


def _repeated(scene: Scene) -> dict[int, pl.DataFrame]:
    """By length, each occurrence of a phrase of two or more users: first, phrase (a number) and users."""
    tokens, levels = scene.tokens, {}
    first = np.flatnonzero((scene.word_users >= 2)[tokens.word]).astype(np.int32)
    for length in range(2, LONGEST_PHRASE + 1):
        first = first[:-1][(np.diff(first) == 1) & (tokens.room[first[:-1]] >= length)]
        phrase, distinct = number_hashes(hash_runs(tokens.spaced, tokens.word, first, np.full_like(first, length)))
        users = scene.log.users(first, phrase, len(distinct))[phrase]
        levels[length] = pl.DataFrame({"first": first, "phrase": phrase, "users": users}).filter(users >= 2)
        first = levels[length]["first"].to_numpy()
    return levels


def _one_of_each(level: pl.DataFrame, length: int) -> pl.DataFrame:
    """An occurrence of each phrase. They stay in order, which makes looking them up several times faster."""
    return level.filter(pl.col("phrase").is_first_distinct()).with_columns(length=pl.lit(length, pl.Int32))


def _users_at(scene: Scene, levels: dict[int, pl.DataFrame], first: np.ndarray, length: int) -> np.ndarray:
    if length == 1:
        return scene.word_users[scene.tokens.word[first]]
    return levels[length]["users"].to_numpy()[np.searchsorted(levels[length]["first"].to_numpy(), first)]


def _inflects(scene: Scene, runs: pl.DataFrame, phrases: pl.DataFrame) -> np.ndarray:
    """Whether each run is also searched with its last word in the other number, as names seldom are."""
    tokens, (first, length) = scene.tokens, bounds(runs)
    last = tokens.word[first + length - 1]
    lemmas = scene.beliefs.traits["lemma"].gather(scene.word_term[last]).fill_null("")
    plural = scene.word_trait("plural")[last]
    other = hash_texts(lemmas.zip_with(pl.Series(plural), tokens.words.gather(last) + "s") + " ")
    wanted = hash_runs(tokens.spaced, tokens.word, first, length - 1) * other.shift + other.value
    row = numbers_in(pl.Series(hash_runs(tokens.spaced, tokens.word, *bounds(phrases))), pl.Series(wanted))
    return 10 * np.append(phrases["users"].to_numpy(), 0)[row] >= runs["users"].to_numpy()
