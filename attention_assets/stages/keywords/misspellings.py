"""Learning which words are misspellings of others. A word that the dictionary has never is."""

import numpy as np
import polars as pl

from attention_assets.language.spelling import AT_ONCE, SpellingIndex
from attention_assets.language.tokens import Tokens
from attention_assets.stages.keywords.noisy_channel import LEAST_USERS, MOST_TARGETS, RATIO, likely_slips
from attention_assets.stages.keywords.reading import Window
from attention_assets.stages.keywords.vocabulary import single_tokens

# In scripts without an alphabet, one sign more or less makes another word.
_ALPHABETIC = r"^[\p{Latin}\p{Cyrillic}\p{Greek}]{4,30}$"
_WITH_A_NUMBER = r"^(?<stem>\p{L}{3,})(?<number>\d{1,4})$"


def learn_misspellings(window: Window, users: np.ndarray, is_known: np.ndarray) -> pl.DataFrame:
    """The rows of `misspellings`. For each of the window's words: its users, and whether it is right as it stands."""
    least = max(LEAST_USERS, window.parts.build.settings.min_users)
    words = pl.DataFrame({"text": window.words.texts, "users": users, "known": is_known}).with_row_index("id")
    pairs, wanted = _near_pairs(window, words, least), np.zeros(words.height, bool)
    wanted[pairs["wrong"].to_numpy()] = wanted[pairs["right"].to_numpy()] = True

    def find(tokens: Tokens) -> pl.DataFrame:
        found = wanted[tokens.word]
        return single_tokens(found).with_columns(row=tokens.word[found])

    slips = likely_slips(window, pairs, find)
    return pl.concat([slips, _without_a_space(words, slips, least)], how="diagonal").sort("spelling")


def _near_pairs(window: Window, words: pl.DataFrame, least: int) -> pl.DataFrame:
    text, is_alphabetic = pl.col("text"), pl.col("text").str.contains(_ALPHABETIC)
    targets = words.filter(is_alphabetic, pl.col("users") >= least).sort("users", "text", descending=True)
    targets = targets.head(MOST_TARGETS).select(right="id", word="text", word_users="users")
    # The letters before a number are judged here only if they are never typed alone.
    stem = text.str.extract(_WITH_A_NUMBER)
    stem = pl.when(~stem.is_in(words["text"].implode())).then(stem).otherwise(text)
    suspects = words.filter(~pl.col("known")).select("users", wrong="id", spelling="text", text=stem)
    suspects = suspects.filter(is_alphabetic)
    index = SpellingIndex(targets["word"], deletions=2)

    def pairs_of(start: int) -> pl.DataFrame:
        some = suspects.slice(start, AT_ONCE)
        near = index.near(some["text"])
        pairs = some[near["text"]].hstack(targets[near["target"]]).with_columns(near["edits"])
        return pairs.filter(pl.col("word_users") >= RATIO * pl.col("users")).with_columns(
            letters=pl.min_horizontal(text.str.len_chars(), pl.col("word").str.len_chars()),
            word=(pl.col("word") + " " + pl.col("spelling").str.strip_prefix(text)).str.strip_suffix(" "),
        )

    return pl.concat(window.parts.build.each(pairs_of, range(0, max(suspects.height, 1), AT_ONCE)))


def _without_a_space(words: pl.DataFrame, slips: pl.DataFrame, least: int) -> pl.DataFrame:
    """`pixel7` is `pixel 7` where `pixel` is the commoner."""
    joined = words.filter(~pl.col("known")).select("users", spelling="text")
    joined = joined.with_columns(parts=pl.col("spelling").str.extract_groups(_WITH_A_NUMBER)).unnest("parts")
    joined = joined.drop_nulls().join(slips.select("word", stem="spelling"), on="stem", how="left")
    joined = joined.with_columns(word=pl.coalesce("word", "stem"))
    joined = joined.join(words.select(word="text", word_users="users"), on="word")
    joined = joined.filter(pl.col("word_users") >= pl.max_horizontal("users", least))
    return joined.select("spelling", "users", word=pl.format("{} {}", "word", "number"))
