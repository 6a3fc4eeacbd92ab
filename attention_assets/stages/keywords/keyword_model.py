"""What the log taught of keywords, and the one way to apply it to queries. The build and the API both read by it."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import polars as pl

from attention_assets.language.tokens import Tokens, Words, room_for, tokenise_as_typed
from attention_assets.numerics.hashing import Keys, hash_texts
from attention_assets.stages.keywords.choosing import Chooser
from attention_assets.stages.keywords.layout import REASONS, Reason, lay_out
from attention_assets.stages.keywords.nested import nested_names, series_names
from attention_assets.stages.keywords.scores import SenseScores
from attention_assets.stages.keywords.settings import Senses
from attention_assets.stages.keywords.spans import Terms
from attention_assets.stages.keywords.tagging import cutter_for, kept_spans, tag
from attention_assets.stages.keywords.typed import Respeller, Typed
from attention_assets.stages.keywords.vocabulary import CutQueries, Vocabulary, bounds
from attention_assets.wordnet.lexicon import load_lexicon


class KeywordModel(NamedTuple):
    """Rows of the tables of these names."""

    misspellings: pl.DataFrame
    name_phrases: pl.DataFrame
    word_senses: pl.DataFrame
    usable: bool


def load_model(frame: Callable[..., pl.DataFrame], words: pl.Series | None = None) -> KeywordModel:
    """`frame` runs SQL with named parameters. Given some tokens, only what bears on them is read."""

    def rows(columns: str, table: str, text: str, among: pl.Series | None) -> pl.DataFrame:
        sql = f"SELECT {columns} FROM {table}"
        if among is None:
            return frame(sql)
        return frame(f"{sql} WHERE split_part({text}, ' ', 1) IN (SELECT unnest($words::TEXT[]))", words=[*among])

    misspellings = rows("spelling, word", "misspellings", "spelling", words)
    if words is not None:
        words = pl.concat([words, misspellings["word"].str.split(" ").explode().drop_nulls()])
    return KeywordModel(
        misspellings,
        rows("phrase, name, synset, reason, users", "name_phrases", "phrase", words),
        rows("word, synset, fit, evidence", "word_senses", "word", words),
        frame("SELECT coalesce(bool_or(usable), false) FROM log_usability").item(),
    )


class KeywordReader:
    """The model, made ready for queries of these words."""

    def __init__(self, model: KeywordModel, words: Words, settings: Senses) -> None:
        self._settings, self._respeller = settings, Respeller(words, model.misspellings)
        self.cutter = cutter_for(self._respeller.words, settings)
        self.terms = self.cutter.terms if model.usable else Terms(self.cutter.terms.senses.clear())
        scores = SenseScores.from_rows(self.terms, model.word_senses)
        self._vocabulary = Vocabulary(self._respeller.words, scores, model.usable)
        self._chooser = Chooser(scores, settings.method)
        phrases = model.name_phrases
        self._phrase_keys = Keys(hash_texts(phrases["phrase"] + " ").value)
        self._longest = int(phrases["phrase"].str.count_matches(" ").to_numpy().max(initial=0)) + 1
        self._phrases = pl.DataFrame(
            {
                "reason": phrases["reason"].replace_strict(REASONS, range(len(REASONS)), return_dtype=pl.UInt8),
                "key": hash_texts(phrases["name"].str.replace_all(" ", "")).value,
                "synset": load_lexicon().numbers(phrases["synset"]),
                "users": phrases["users"],
            }
        )

    def read(self, typed: Typed, own_senses: pl.DataFrame) -> tuple[Typed, pl.DataFrame]:
        """The tokens with misspellings put right, and their keywords in order. `own_senses` is as `tag` gives it.

        A keyword has first, length, reason, synset (-1 for a name), its row of `terms.senses` or -1, and its `item`:
        the synset's number or the name's key.
        """
        typed = self._respeller.respell(typed)
        tokens, settings = typed.tokens, self._settings
        spans = kept_spans(tokens, self.cutter.cut(tokens), settings)
        queries = CutQueries(self._vocabulary, tokens, spans if self._vocabulary.usable else spans.clear())
        listed = self._listed_runs(queries)
        runs = lay_out(queries, listed, settings.keep_unknown_words)
        runs = runs.join(listed, on=["first", "length", "reason"], how="left", maintain_order="left")
        runs = runs.with_columns(
            pl.col("synset").fill_null(-1), pl.col("key").fill_null(pl.Series(queries.keys(runs), dtype=pl.UInt64))
        )
        names = runs.filter(pl.col("term") < 0, pl.col("synset") < 0)
        pinned = runs.filter(pl.col("synset") >= 0)
        pinned = pinned.with_columns(row=self.terms.rows(queries.whole_term(pinned), pinned["synset"].to_numpy()))
        senses = self._chooser.choose(tokens, runs.filter(pl.col("term") >= 0), own_senses)
        senses = senses.merge_sorted(pinned.select(senses.columns), "first")
        names = names.select("first", "length", "reason", "key").merge_sorted(series_names(names, listed), "first")
        if settings.keep_unknown_words:
            keyed = senses.select("first", "length", key=queries.keys(senses))
            names = names.merge_sorted(nested_names(tokens, names.drop("reason"), keyed), "first")
        none = pl.lit(-1, pl.Int32)
        names = names.select("first", "length", "reason", synset=none, row=none, item="key")
        return typed, senses.with_columns(item=pl.col("synset").cast(pl.UInt64)).merge_sorted(names, "first")

    def _listed_runs(self, queries: CutQueries) -> pl.DataFrame:
        """The runs that are in `name_phrases`, with its columns. Only a correction may cut a WordNet phrase."""
        tokens = queries.tokens
        room = room_for(tokens.starts, tokens.query, self._longest)
        runs = self._phrase_keys.runs(tokens.words.spaced, tokens.word, room)
        runs = runs.drop("row").hstack(self._phrases[runs["row"]])
        return runs.filter((pl.col("reason") == Reason.OVERRIDE) | queries.cut_no_phrase(runs))


def read_keywords(frame: Callable[..., pl.DataFrame], queries: pl.Series, settings: Senses) -> pl.DataFrame:
    """What `query_keywords` would hold for any normalised queries, from a build's tables, in order.

    `typed` is added. `keyword` and `keyword_id` are null for what the log does not have.
    """
    typed = Typed(*tokenise_as_typed(queries))
    reader = KeywordReader(load_model(frame, typed.tokens.words.texts), typed.tokens.words, settings)
    typed, spans = reader.read(typed, tag(queries, settings, reader.cutter))
    rows = query_rows(queries, typed.tokens, spans).with_columns(key=spans["item"], typed=typed.text(spans))
    forms = frame("FROM keyword_forms WHERE key IN (SELECT unnest($keys::UBIGINT[]))", keys=[*rows["key"].unique()])
    # A new way to type a keyword is that keyword still.
    usual = forms.drop_nulls().sort("users", "typed", descending=[True, False]).unique("key", keep="first")
    unseen = rows.select("key", "typed").unique().join(forms, on=["key", "typed"], how="anti")
    unseen = unseen.join(usual.drop("typed"), on="key", how="left")
    forms = pl.concat([forms.drop_nulls(), unseen], how="diagonal")
    return rows.join(forms, on=["key", "typed"], maintain_order="left").drop("key", "users")


def query_rows(queries: pl.Series, tokens: Tokens, spans: pl.DataFrame) -> pl.DataFrame:
    """query, first_word, last_word, synset and reason for each of the keywords that `read` gave."""
    first, length = bounds(spans)
    return pl.DataFrame(
        {
            "query": queries.gather(tokens.query[first]),
            "first_word": tokens.position[first],
            "last_word": tokens.position[first + length - 1],
            "synset": _synset_names().gather(spans["synset"]),
            "reason": REASONS.gather(spans["reason"]),
        }
    )


@cache
def _synset_names() -> pl.Series:
    return pl.Series([*load_lexicon().names, None])
