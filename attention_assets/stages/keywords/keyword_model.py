"""What was learnt from the log, and the one way to apply it to queries. The build and the API both read by it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.engine.settings import Overrides
from attention_assets.language.spelling import Respeller
from attention_assets.language.stopwords import UNITS
from attention_assets.language.tokens import (
    UNSPACED,
    Tokens,
    TypedTokens,
    Words,
    bounds,
    expand,
    runs_at,
    tokenise_as_typed,
)
from attention_assets.numerics.hashing import Keys, hash_runs, hash_texts
from attention_assets.stages.keywords.corrections import Corrections
from attention_assets.stages.keywords.sense_scores import SenseScores
from attention_assets.stages.keywords.senses import prior_scores, role_scores, roles, spans_of_kept_queries, tag_tokens
from attention_assets.stages.keywords.settings import Senses
from attention_assets.stages.keywords.spans import REASONS, Reason, SegmentedQueries, Vocabulary, resolve_overlaps
from attention_assets.stages.keywords.word_forms import segmenter_for
from attention_assets.stages.keywords.wordnet_forms import synset_names, synset_numbers

STICKINESS = 0.5
"""The margin that a query needs to move a word off its usual sense. A word scattered over senses helps no topic."""
SHORT_NUMBER = r"^(?:\d{1,4}|\d{0,3}[./]\d{1,3})$"
"""A number that can be a model or a size. Longer ones identify orders, phones and people."""


def read_keywords(frame: Callable[..., pl.DataFrame], queries: pl.Series, settings: Senses) -> pl.DataFrame:
    """The rows that `query_keywords` would hold for any normalised queries, in order. `frame` runs SQL on a build.

    The column `typed` is added. `keyword` and `keyword_id` are null for what the log does not have.
    """
    typed = tokenise_as_typed(queries)
    rows = query_rows(queries, read_spans(load_model(frame, typed.tokens.words.texts), settings, queries, typed))
    forms = frame("FROM keyword_forms WHERE key IN (SELECT unnest($keys::UBIGINT[]))", keys=[*rows["key"].unique()])
    rows = with_keywords(rows, forms).filter(pl.col("keyword_id").is_not_null() | ~pl.col("is_listed"))
    return rows.drop("key", "lemma", "is_listed")


def read_spans(
    model: "KeywordModel",
    settings: Senses,
    queries: pl.Series,
    typed: TypedTokens | None = None,
    corrections: Overrides | None = None,
) -> pl.DataFrame:
    """The `span_rows` of some queries, with each span's `key`, its text as `typed`, and its sense's `lemma`.

    The model has the corrections that its log called for. Given `corrections`, the others hold too.
    """
    typed = typed or tokenise_as_typed(queries)
    reader = KeywordReader(model, typed.tokens.words, settings, corrections)
    typed, spans = reader.read(typed, tag_tokens(typed.tokens, settings, reader.segmenter))
    lemma = reader.terms.senses["lemma"].extend_constant(None, 1).gather(spans["row"])
    return span_rows(typed.tokens, spans).with_columns(lemma, key=spans["item"], typed=typed.text(spans))


def with_keywords(spellings: pl.DataFrame, forms: pl.DataFrame) -> pl.DataFrame:
    """From `key` and `typed`, add `keyword` and `keyword_id`, and whether these rows of `keyword_forms` list it.

    A spelling that is not listed gets the keyword of the commonest spelling with the same key.
    """
    columns = ["keyword", "keyword_id"]
    usual = forms.drop_nulls().sort("users", "typed", descending=[True, False]).unique("key", keep="first")
    listed = forms.select("key", "typed", *columns, is_listed=True)
    unseen = spellings.select("key", "typed").unique().join(listed, on=["key", "typed"], how="anti")
    unseen = unseen.join(usual.select("key", *columns), on="key", how="left").with_columns(is_listed=False)
    return spellings.join(pl.concat([listed, unseen]), on=["key", "typed"], maintain_order="left")


class KeywordModel(NamedTuple):
    """Rows of the tables of these names, and whether the log is usable."""

    misspellings: pl.DataFrame
    name_phrases: pl.DataFrame
    word_senses: pl.DataFrame
    usable: bool


def load_model(frame: Callable[..., pl.DataFrame], words: pl.Series | None = None) -> KeywordModel:
    """`frame` runs SQL with named parameters. Given `words`, only the rows that start with one of them are read."""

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
    """The model, made ready for queries of the given words."""

    def __init__(
        self, model: KeywordModel, words: Words, settings: Senses, corrections: Overrides | None = None
    ) -> None:
        self._settings, self._respeller = settings, Respeller(words, model.misspellings)
        self.segmenter = segmenter_for(self._respeller.words, settings)
        self.terms, self._segment = self.segmenter if model.usable else self.segmenter.emptied()
        scores = SenseScores.from_rows(self.terms, model.word_senses)
        self._vocabulary = Vocabulary(self._respeller.words, scores, model.usable)
        self._chooser = _SenseChooser(scores, settings.method)
        phrases = model.name_phrases
        self._phrase_keys = Keys(hash_texts(phrases["phrase"] + " ").value)
        self._longest = int(phrases["phrase"].str.count_matches(" ").to_numpy().max(initial=0)) + 1
        self._phrases = pl.DataFrame(
            {
                "reason": phrases["reason"].replace_strict(REASONS, range(len(REASONS)), return_dtype=pl.UInt8),
                "key": name_keys(phrases["name"]),
                "synset": synset_numbers(phrases["synset"]),
                "users": phrases["users"],
            }
        )
        is_corrected = corrections and (corrections.senses or corrections.names)
        self._corrections = Corrections(self.terms, corrections) if corrections and is_corrected else None

    def read(self, typed: TypedTokens, query_senses: pl.DataFrame) -> tuple[TypedTokens, pl.DataFrame]:
        """The tokens with misspellings put right, and their keywords in order. `query_senses` is as `tag` gives it.

        A keyword has first, length, reason, synset (-1 for a name), its row of `terms.senses` or -1, and its `item`:
        the synset's number or the name's key.
        """
        typed = self._respeller.respell(typed)
        tokens, settings = typed.tokens, self._settings
        spans = spans_of_kept_queries(tokens, self._segment(tokens), settings)
        queries = SegmentedQueries(self._vocabulary, tokens, spans)
        listed = self._listed_runs(queries)
        runs = resolve_overlaps(queries, listed, settings.keep_unknown_words)
        runs = runs.join(listed, on=["first", "length", "reason"], how="left", maintain_order="left")
        runs = runs.with_columns(
            pl.col("synset").fill_null(-1), pl.col("key").fill_null(pl.Series(queries.keys(runs), dtype=pl.UInt64))
        )

        corrected = runs.filter(pl.col("synset") >= 0)
        row = self.terms.rows(queries.whole_term(corrected), corrected["synset"].to_numpy())
        senses = self._chooser.choose(tokens, runs.filter(pl.col("term") >= 0), query_senses)
        senses = senses.merge_sorted(corrected.with_columns(row=row).select(senses.columns), "first")

        names = runs.filter(pl.col("term") < 0, pl.col("synset") < 0)
        names = names.select("first", "length", "reason", "key").merge_sorted(_series_names(names, listed), "first")
        if settings.keep_unknown_words:
            keyed = senses.select("first", "length", key=queries.keys(senses))
            names = names.merge_sorted(_nested_names(tokens, names.drop("reason"), keyed), "first")
        none = pl.lit(-1, pl.Int32)
        names = names.select("first", "length", "reason", synset=none, row=none, item="key")
        return typed, senses.with_columns(item=pl.col("synset").cast(pl.UInt64)).merge_sorted(names, "first")

    def corrected(self, tokens: Tokens, keywords: pl.DataFrame) -> pl.DataFrame:
        """Of the keywords that `read` gave, each distinct `phrase` that a correction decided, and that `entry`."""
        runs = keywords.filter(pl.col("reason") == Reason.OVERRIDE)
        if not self._corrections:
            return pl.DataFrame(schema={"phrase": pl.String, "entry": pl.Int32})
        runs = runs.join(self._corrections.find(tokens), on=["first", "length"])
        return runs.select(phrase=tokens.phrases(runs), entry="entry").unique()

    def _listed_runs(self, queries: SegmentedQueries) -> pl.DataFrame:
        """The runs that are in `name_phrases`, with its columns. Only a correction may cut a WordNet phrase."""
        tokens = queries.tokens
        runs = self._phrase_keys.runs(tokens.words.spaced, tokens.word, tokens.room_up_to(self._longest))
        runs = runs.drop("row").hstack(self._phrases[runs["row"]])
        runs = runs.filter((pl.col("reason") == Reason.OVERRIDE) | queries.cuts_no_phrase(runs))
        if not self._corrections:
            return runs
        found = self._corrections.find(tokens).join(self._corrections.entries, on="entry")
        found = found.select("first", "length").with_columns(
            reason=pl.lit(Reason.OVERRIDE, pl.UInt8),
            key=name_keys(found["name"]),
            synset=synset_numbers(found["synset"]),
            users=pl.lit(0, pl.Int32),
        )
        runs = pl.concat([runs, found]).sort("first", "length", "reason", "users")
        return runs.unique(["first", "length"], keep="last", maintain_order=True)


class _SenseChooser:
    """Gives each span the word's usual sense in this log, unless the rest of its query supports another."""

    def __init__(self, scores: SenseScores, method: str) -> None:
        terms = self._terms = scores.terms
        self._method = method
        # Each of these arrays has a row for each role.
        self._scores, by_prior = scores.log_odds + role_scores(terms), prior_scores(terms) + role_scores(terms)
        self._scores[:, scores.usual] += STICKINESS
        self._best, usual = (np.array([terms.best(row) for row in rows], np.int32) for rows in (self._scores, by_prior))
        self._reasons = np.where(self._best == usual, Reason.USUAL_SENSE, Reason.USE_IN_THE_LOG).astype(np.uint8)

    def choose(self, tokens: Tokens, spans: pl.DataFrame, query_senses: pl.DataFrame) -> pl.DataFrame:
        """Returns first, length, reason, synset and row (of `terms.senses`) for each span."""
        terms, term = self._terms, spans["term"].to_numpy()
        at, query_row, support = self._query_choices(tokens, spans, query_senses)
        if self._method == "context":
            role = roles(tokens, spans)
            row, reason = self._best[role, term], self._reasons[role, term]
            moves = self._scores[role[at], query_row] + support > self._scores[role[at], row[at]]
            moves &= query_row != row[at]
            row[at[moves]], reason[at[moves]] = query_row[moves], Reason.REST_OF_THE_QUERY
        else:
            row = terms.starts[term]
            row[at] = query_row
            reason = np.full(len(row), Reason.SPANNING_TREE if self._method == "tree" else Reason.FIRST_SENSE, np.uint8)
        reason[(np.diff(terms.starts) == 1)[term]] = Reason.ONLY_SENSE
        return spans.select("first", "length").with_columns(
            reason=reason, synset=terms.senses["synset"].to_numpy()[row], row=row
        )

    def _query_choices(self, tokens: Tokens, spans: pl.DataFrame, senses: pl.DataFrame) -> tuple[np.ndarray, ...]:
        """The spans for which the query alone chose a sense: their index, that sense's row, and its support."""
        has_a_choice = np.bincount(senses["query"].to_numpy(), minlength=len(tokens.starts)) > 0
        at = np.flatnonzero(has_a_choice[tokens.query[spans["first"].to_numpy()]])
        first = spans["first"].to_numpy()[at]
        places = pl.DataFrame({"at": at, "query": tokens.query[first], "first_word": tokens.position[first]})
        found = places.join(senses, on=["query", "first_word"])
        row = self._terms.rows(spans["term"].gather(found["at"]).to_numpy(), found["synset"].to_numpy())
        found = found.with_columns(row=row).filter(row >= 0)
        # The tokens of a hyphenated word share their position, so several choices may match one span.
        found = found.sort("at", "support", "row").unique("at", keep="last", maintain_order=True)
        return tuple(found[name].to_numpy() for name in ("at", "row", "support"))


def _series_names(names: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """The listed names that open a longer one and have more users: `star wars` in `star wars republic commando`."""
    whole = names.filter(~pl.col("reason").is_in([Reason.READS_AS_A_PERSON, Reason.OVERRIDE]))
    whole = whole.select("first", whole_length="length", whole_users="users")
    found = listed.filter(pl.col("synset") < 0).join(whole, on="first")
    found = found.filter(pl.col("length") < pl.col("whole_length"), pl.col("users") > pl.col("whole_users"))
    return _as_names(found, Reason.PART_OF_A_NAME).sort("first", "length")


def _nested_names(tokens: Tokens, names: pl.DataFrame, senses: pl.DataFrame) -> pl.DataFrame:
    """The further names that overlap these keywords, which are runs with a `key`."""
    numbered = _as_names(_with_numbers(tokens, pl.concat([names, senses])), Reason.MODEL_NUMBER_OR_SIZE)
    words = _as_names(_unspaced_words(tokens, names), Reason.PART_OF_A_NAME)
    return pl.concat([numbered, words]).unique().sort("first", "length")


def _as_names(runs: pl.DataFrame, reason: Reason) -> pl.DataFrame:
    return runs.select("first", "length", reason=pl.lit(reason, pl.UInt8), key="key")


def _with_numbers(tokens: Tokens, keywords: pl.DataFrame) -> pl.DataFrame:
    """Join each number that is in no keyword to its unit, or else the keyword before it, or else the one after it.

    That keyword stays too, so `pixel 7` and `pixel 8` differ and still have `pixel` in common.
    """
    first, length = bounds(keywords)
    covered = np.bincount(expand(first, length)[1], minlength=len(tokens.word)) > 0
    is_number = tokens.words.matching(SHORT_NUMBER)[tokens.word]
    # Numbers in a row are a date or a phone number; in `gizmo 3 360` the first is still a model's.
    same_word = tokens.position == np.roll(tokens.position, -1)
    free = is_number & ~covered & ~tokens.after(is_number) & ~(tokens.before(is_number) & same_word)
    # These are the lengths of the longest keywords that end and start at each token.
    ending, starting = np.zeros((2, len(tokens.word)), np.int32)
    np.maximum.at(ending, first + length - 1, length)
    np.maximum.at(starting, first, length)

    at = np.flatnonzero(free).astype(np.int32)
    has_unit = tokens.before(tokens.among(UNITS))[at]
    back = np.where(tokens.after(ending > 0)[at] & ~has_unit, ending[at - 1], 0)
    ahead = np.where(tokens.before(starting > 0)[at] & (back == 0), np.roll(starting, -1)[at], 0)
    runs = runs_at(at - back, back + np.where(has_unit, 1, ahead) + 1)
    runs = runs.with_columns(back=back, number=tokens.word[at]).cast(pl.Int32).filter(pl.col("length") > 1)
    before = keywords.filter(pl.col("first").is_in(runs["first"].implode())).rename({"length": "back"})
    runs = runs.join(before, on=["first", "back"], how="left")
    # After a keyword, the key continues that keyword's key, so that it is the same however a name was spelt.
    value, shift = (column[runs["number"].to_numpy()] for column in tokens.words.joined)
    as_typed = hash_runs(tokens.words.joined, tokens.word, *bounds(runs))
    continued = runs["key"].fill_null(0).to_numpy() * shift + value
    return runs.with_columns(key=np.where(runs["back"].to_numpy() > 0, continued, as_typed))


def _unspaced_words(tokens: Tokens, names: pl.DataFrame) -> pl.DataFrame:
    """The words of each name in a script without spaces. It is mostly a compound, whose words other queries share."""
    _, token = expand(*bounds(names.filter(pl.col("length") > 1)))
    first = token[tokens.words.matching(UNSPACED)[tokens.word[token]] & tokens.is_content[token]]
    return runs_at(first).with_columns(key=tokens.words.joined.value[tokens.word[first]])


def name_keys(names: pl.Series) -> np.ndarray:
    """The key of each `name` of `name_phrases`."""
    return hash_texts(names.str.replace_all(" ", "")).value


def span_rows(tokens: Tokens, spans: pl.DataFrame) -> pl.DataFrame:
    """The query, first_word, last_word, synset and reason of each keyword from `KeywordReader.read`, as numbers."""
    first, length = bounds(spans)
    return spans.select("synset", "reason").with_columns(
        query=tokens.query[first], first_word=tokens.position[first], last_word=tokens.position[first + length - 1]
    )


def query_rows(queries: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    """The `span_rows` of these queries, with texts in place of numbers."""
    return rows.with_columns(
        query=queries.gather(rows["query"]), synset=synset_names(rows["synset"]), reason=REASONS.gather(rows["reason"])
    )
