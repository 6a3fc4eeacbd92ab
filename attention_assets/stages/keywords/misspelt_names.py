"""Names that are misspelt with real words or stray spaces, which no single word gives away: `lord of the ring`."""

from functools import partial

import numpy as np
import polars as pl

from attention_assets.engine.shards import add_up
from attention_assets.language.spelling import SpellingIndex
from attention_assets.language.tokens import UNSPACED, Tokens
from attention_assets.numerics.hashing import LONGEST_PHRASE, Keys, hash_texts
from attention_assets.stages.keywords.corpus import Corpus, Shard
from attention_assets.stages.keywords.layout import Reason
from attention_assets.stages.keywords.noisy_channel import LEAST_USERS, MOST_TARGETS, RATIO, likely_slips

SHORTEST_NAME = 6
LETTERS = 6
"""A slip is in one word, so a long name is no surer than a word of so many letters."""

# These tell the members of a series apart, so they are never taken for slips.
_MARK = r"(?:\S*\d\S*|\S|[ivx]+)"


def with_misspelt_names(corpus: Corpus, names: pl.DataFrame) -> pl.DataFrame:
    """Candidates are whole queries, less a number at the end. What is learnt from them holds in longer ones too."""
    targets = _targets(corpus, names)
    corpus.collect("part_misspelt", partial(_near_names, SpellingIndex(targets["joined"], deletions=1)))
    pairs = corpus.build.frame("SELECT DISTINCT spelling, target, edits FROM part_misspelt")
    pairs = pairs.hstack(targets[pairs["target"]].select(word="name", word_users="users"))
    spelling, word = pl.col("spelling"), pl.col("word")
    pairs = pairs.filter(
        spelling.str.replace_all(r"\D", "") == word.str.replace_all(r"\D", ""),
        # A short word more or less is no slip.
        ~(" " + spelling + " ").str.contains(" " + word + " ", literal=True),
        ~(" " + word + " ").str.contains(" " + spelling + " ", literal=True),
    )
    meant = names.filter(pl.col("reason") >= Reason.SPELLS_ITS_SITE)
    pairs = pairs.join(meant, left_on="spelling", right_on="phrase", how="anti")
    keys = Keys(hash_texts(pl.concat([pairs["spelling"], pairs["word"]]) + " ").value)

    def find(tokens: Tokens) -> pl.DataFrame:
        return keys.runs(tokens.words.spaced, tokens.word, tokens.room)

    def count(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        runs = find(shard.tokens)
        return shard.users_of(runs["first"].to_numpy(), runs["row"].to_numpy())

    (wrong, right), users = np.split(keys.numbers, 2), add_up(corpus.map(count), len(keys)).astype(np.int32)
    pairs = pairs.with_columns(wrong=wrong, right=right, users=users[wrong], letters=pl.lit(LETTERS))
    slips = likely_slips(corpus.window, pairs.filter(pl.col("word_users") >= RATIO * pl.col("users")), find)
    found = slips.select("users", phrase="spelling", name="word", reason=pl.lit(Reason.MISSPELT_NAME, pl.UInt8))
    return pl.concat([names.join(found, on="phrase", how="anti"), found], how="diagonal").sort("phrase")


def _targets(corpus: Corpus, names: pl.DataFrame) -> pl.DataFrame:
    """The names of many users: those that were learnt, and the words that WordNet lacks."""
    vocabulary, name = corpus.vocabulary, pl.col("name")
    words = pl.DataFrame({"name": vocabulary.words.texts, "users": corpus.word_users})
    words = words.filter((vocabulary.word_term < 0) & vocabulary.words.is_content)
    names = names.filter(pl.col("synset").is_null(), name == pl.col("phrase")).select("name", "users")
    targets = pl.concat([names, words]).filter(pl.col("users") >= max(LEAST_USERS, corpus.build.settings.min_users))
    targets = targets.filter(
        name.str.len_chars() >= SHORTEST_NAME, ~name.str.contains(rf"(?:^| ){_MARK}$"), ~name.str.contains(UNSPACED)
    )
    targets = targets.with_columns(joined=name.str.replace_all(" ", "")).sort("users", "name", descending=True)
    return targets.unique("joined", keep="first", maintain_order=True).head(MOST_TARGETS)


def _near_names(index: SpellingIndex, shard: Shard) -> pl.DataFrame:
    tokens = shard.tokens
    first, length = tokens.starts[:-1], np.diff(tokens.starts)
    runs = pl.DataFrame({"first": first, "length": length}).filter(
        shard.own & (length > 0) & (length <= LONGEST_PHRASE)
    )
    phrases = shard.phrases(runs).str.replace(rf"(?: {_MARK})+$", "")
    runs = runs.with_columns(phrase=phrases, length=(phrases.str.count_matches(" ") + 1).cast(pl.Int32))
    # What WordNet has whole is spelt right.
    phrases = runs.filter(shard.whole_term(runs) < 0)["phrase"].unique()
    near = index.near(phrases.str.replace_all(" ", ""))
    return near.select("target", "edits", spelling=phrases.gather(near["text"]))
