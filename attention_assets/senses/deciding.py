"""Deciding, from the whole log, which words of each query are names and which sense the others have."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import polars as pl

from attention_assets.overrides import Overrides
from attention_assets.senses.beliefs import unweighed, weigh
from attention_assets.senses.choosing import choose_senses
from attention_assets.senses.corrections import keys_of, occurrences, pinned_synsets, unmatched
from attention_assets.senses.hashing import number_hashes
from attention_assets.senses.kinds import kinds, literal_words
from attention_assets.senses.layout import Layout, Reason
from attention_assets.senses.log import Log
from attention_assets.senses.names import offer_learnt_names, single_tokens
from attention_assets.senses.scene import Scene
from attention_assets.senses.spans import Terms
from attention_assets.senses.tagging import find_spans, understood
from attention_assets.settings.senses import Names, Senses

LONGEST_CORRECTION = 12


@dataclass(frozen=True)
class Decided:
    scene: Scene
    senses: pl.DataFrame
    """first, length, reason, synset, and row (of `terms.senses`; -1 for a sense that only a correction gives)."""
    names: pl.DataFrame
    """first, length, reason, name (a number) and users (of that name)."""
    name_keys: np.ndarray
    name_kinds: np.ndarray
    understood: int
    usable: bool
    notes: list[str]


def decide(log: Log, own: pl.DataFrame, senses: Senses, names: Names, overrides: Overrides, pool: Executor) -> Decided:
    """`own` is what the queries alone say, as `tag` gives it."""
    tokens = log.tokens
    terms, spans = find_spans(tokens, senses)
    known = understood(tokens, spans, senses)
    usable = bool(known.sum() > names.understood_queries * len(known))
    if not usable:
        terms, spans = Terms(terms.senses.clear()), spans.clear()
    elif not senses.keep_unknown_words:
        spans = spans.filter(known[tokens.query[spans["first"].to_numpy()]])
    weighed = usable and (names.learn or senses.method == "context")
    scene = Scene(log, weigh(log, terms, spans, pool) if weighed else unweighed(terms), spans)

    declared = _Declared(scene, overrides)
    runs = _lay_out(scene, declared.runs, senses, names, usable, pool)
    corrected, matched = declared.apply(runs.filter(pl.col("reason") == Reason.OVERRIDE))
    named = runs.filter(pl.col("reason") != Reason.OVERRIDE, pl.col("term") < 0).drop("term")
    runs = runs.filter(pl.col("reason") != Reason.OVERRIDE, pl.col("term") >= 0)
    named = named.with_columns(key=scene.keys(named))
    named = pl.concat([named, corrected.filter(pl.col("synset") < 0).select(named.columns)]).sort("first")
    name, keys = number_hashes(named["key"].to_numpy(writable=True))
    count = len(keys)
    named = named.drop("key").with_columns(name=name, users=log.users(named["first"].to_numpy(), name, count)[name])
    literal = literal_words(scene, named)
    within = literal.select("first", "length", "term", reason=pl.lit(Reason.PART_OF_A_NAME, pl.UInt8))
    runs = runs.merge_sorted(within, "first")
    chosen = choose_senses(scene, runs, own, senses.method)
    pinned = corrected.filter(pl.col("synset") >= 0).select(chosen.columns)
    return Decided(
        scene=scene,
        senses=chosen.merge_sorted(pinned, "first"),
        names=named,
        name_keys=keys,
        name_kinds=kinds(scene, named, literal, count),
        understood=int(known.sum()),
        usable=usable,
        notes=matched,
    )


def _lay_out(
    scene: Scene, declared: pl.DataFrame, senses: Senses, names: Names, usable: bool, pool: Executor
) -> pl.DataFrame:
    """The runs that stand, once every rule has made its offers."""
    tokens, spans = scene.tokens, scene.spans
    layout = Layout(len(tokens.word))
    layout.reserve(declared.filter(pl.col("length") > 1), Reason.OVERRIDE)
    if senses.keep_unknown_words or not usable:
        reason = Reason.NOT_IN_WORDNET if usable else Reason.LOG_NOT_UNDERSTOOD
        layout.offer(single_tokens(tokens.is_content[tokens.word]), reason)
        # Where a name takes part of a phrase, the phrase's other words stand alone.
        alone = single_tokens((scene.inside_phrase[:-1] | scene.inside_phrase[1:]) & tokens.is_content[tokens.word])
        layout.offer(alone, reason, scene.word_term[tokens.word[alone["first"].to_numpy()]])
    layout.offer(spans, Reason.USUAL_SENSE, spans["term"].to_numpy())
    if names.learn:
        offer_learnt_names(layout, scene, pool)
    layout.offer(declared.filter(pl.col("length") == 1), Reason.OVERRIDE)
    return layout.settle()


class _Declared:
    """The places where the user's `senses` and `names` apply."""

    def __init__(self, scene: Scene, overrides: Overrides) -> None:
        self._scene, self._sizes = scene, (len(overrides.senses), len(overrides.names))
        self._synsets = np.concatenate([pinned_synsets(overrides.senses), np.full(len(overrides.names), -1, np.int32)])
        self._keys = keys_of([*overrides.senses, *overrides.names])
        others = [
            (entry, text) for entry, texts in enumerate(overrides.names.values(), self._sizes[0]) for text in texts
        ]
        forms = self._other_forms()
        entries = np.array([*range(len(self._keys)), *(entry for entry, _ in others + forms)], np.int32)
        keys = np.concatenate([self._keys, keys_of([text for _, text in others + forms])])
        runs = occurrences(scene.tokens, keys, LONGEST_CORRECTION)
        self.runs = runs.with_columns(entry=entries[runs["row"].to_numpy()]).drop("row")

    def apply(self, runs: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
        """The runs that stood, each with its synset or its name's key, and notes on the entries that had none."""
        runs = runs.join(self.runs, on=["first", "length"], maintain_order="left")
        entry = runs["entry"].to_numpy()
        runs = runs.with_columns(key=self._keys[entry], synset=self._synsets[entry], term=self._scene.whole_term(runs))
        terms = self._scene.beliefs.terms
        rows = pl.DataFrame(
            {"term": terms.term, "synset": terms.senses["synset"], "row": np.arange(len(terms.term), dtype=np.int32)}
        )
        runs = runs.join(rows, on=["term", "synset"], how="left", maintain_order="left").with_columns(
            pl.col("row").fill_null(-1)
        )
        matched = np.bincount(entry, minlength=len(self._keys)) > 0
        return runs, unmatched("senses", matched[: self._sizes[0]]) + unmatched("names", matched[self._sizes[0] :])

    def _other_forms(self) -> list[tuple[int, str]]:
        """A sense pinned to `mouse` holds for `mice` too."""
        senses, found = self._scene.beliefs.terms.senses, []
        for entry in range(self._sizes[0]):
            having = senses.filter(pl.col("synset") == self._synsets[entry])
            found += [
                (entry, form) for form in having.filter(keys_of(having["lemma"].to_list()) == self._keys[entry])["form"]
            ]
        return found
