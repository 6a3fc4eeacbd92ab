"""Word forms: which words and phrases of a query WordNet has, and which senses each of them can take."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, wraps
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from attention_assets.engine.code import digest, logic_of
from attention_assets.language.stopwords import STOP_WORDS
from attention_assets.language.tokens import Tokens, Words, bounds, runs_at, spaced, without_overlaps
from attention_assets.numerics.hashing import Keys, hash_texts, pair
from attention_assets.stages.keywords.settings import Senses
from attention_assets.wordnet.cache import cached_bytes
from attention_assets.wordnet.lexicon import CACHE_NAME, PARTS_OF_SPEECH, load_lexicon

NOUN, VERB, ADJECTIVE, ADVERB = range(4)
SUFFIXES = {
    NOUN: "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    VERB: "s: ies:y es:e es: ed:e ed: ing:e ing:",
    ADJECTIVE: "er: est: er:e est:e",
}
"""WordNet's own rules for base forms, as ending:replacement."""

SHORTEST_BASE = 3
"""A base form, or half of a compound, has at least so many letters: `us` is no plural of `u`."""
LONGEST_FIRST_HALF = 7
"""A compound is split only within so many letters of its start."""
LONGEST_ABBREVIATION = 4
"""A capitalised lemma of up to so many letters takes no endings: `doses` is no plural of DOS."""
INFLECTED_SHARE = 0.25
"""The weight of a sense that is reached through an inflected form, against one whose lemma is spelt as typed."""
PERSON_PSEUDOCOUNT = 0.2
"""A sense's SemCor count is smoothed by 1 / rank. For a named person, it is smoothed by this / rank."""

SMOOTHED_USES = pl.col("uses") + 1 / pl.col("rank")
"""The prior of a row of `sense_table` whose lemma is given."""


@dataclass(frozen=True)
class Terms:
    """The distinct words and phrases, numbered in text order, and the senses that each can have."""

    senses: pl.DataFrame
    """Rows of `sense_table`, with the typed `form` and its `prior`. They are sorted by form, then as in WordNet."""

    def __len__(self) -> int:
        return len(self.forms)

    @cached_property
    def term(self) -> np.ndarray:
        """The term of each row of `senses`."""
        return self.senses["form"].rle_id().to_numpy().astype(np.int32)

    @cached_property
    def starts(self) -> np.ndarray:
        """Each term's first row of `senses`, and the end of the last term's rows."""
        return np.flatnonzero(np.diff(self.term, prepend=-1, append=-2)[: len(self.term) + 1]).astype(np.int32)

    @cached_property
    def forms(self) -> pl.Series:
        return self.senses["form"].gather(self.starts[:-1])

    @cached_property
    def lemma(self) -> np.ndarray:
        """Each term's likeliest base form, as a row of the lexicon's `words`."""
        return self.senses["lemma_id"].to_numpy()[self.best(self.senses["prior"].to_numpy())]

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Each term's row of `senses` with the highest score; the earlier one in a tie."""
        top = np.flatnonzero(scores == np.maximum.reduceat(scores, self.starts[:-1])[self.term])
        return top[np.searchsorted(top, self.starts[:-1])]

    def softmax(self, scores: np.ndarray) -> np.ndarray:
        """Log scores of `senses` as probabilities, which add up to 1 for each term."""
        weights = np.exp(scores)
        return weights / np.bincount(self.term, weights)[self.term]

    def numbers(self, forms: pl.Series) -> np.ndarray:
        """The term with each of these forms, or -1."""
        return Keys(hash_texts(self.forms).value).rows(hash_texts(forms).value)

    def rows(self, term: np.ndarray, synset: np.ndarray) -> np.ndarray:
        """The row of `senses` with each term and synset, or -1."""
        return self._pairs.rows(pair(term, synset))

    @cached_property
    def _pairs(self) -> Keys:
        return Keys(pair(self.term, self.senses["synset"].to_numpy()))


class Segmenter(NamedTuple):
    """The terms that some words can make, and the function that finds them among tokens of those words."""

    terms: Terms
    segment: Callable[[Tokens], pl.DataFrame]
    """Returns `first`, `length` and `term` of each span, in order and without overlaps."""

    def emptied(self) -> "Segmenter":
        """A segmenter without terms, for a log that is not usable."""
        return Segmenter(Terms(self.terms.senses.clear()), lambda tokens: self.segment(tokens).clear())


def segmenter_for(words: Words, settings: Senses) -> Segmenter:
    return phrase_segmenter(words) if settings.word_forms == "phrases" else stem_segmenter(words)


def phrase_segmenter(words: Words) -> Segmenter:
    """The default: the longest WordNet phrase from the left, else a single word; never the name in a web address."""
    terms = Terms(candidates(words.texts))
    keys = Keys(hash_texts(terms.forms + " ").value)

    def segment(tokens: Tokens) -> pl.DataFrame:
        runs = keys.runs(tokens.words.spaced, tokens.word, tokens.room).rename({"row": "term"})
        first, length = bounds(runs)
        is_keyword = ((length > 1) | tokens.is_content[first]) & ~tokens.names_an_address()[first + length - 1]
        return without_overlaps(runs.filter(is_keyword))

    return Segmenter(terms, segment)


def stem_segmenter(words: Words) -> Segmenter:
    """The published method: each word that has a lemma is a span, and `stems_or_lemmas` picks its form."""
    from nltk.stem.porter import PorterStemmer

    lemmas = _lemmas(words.texts.filter(words.is_content))
    stem = PorterStemmer().stem
    lemmas = lemmas.with_columns(stem=pl.Series([stem(word) for word in lemmas["form"]], dtype=pl.String))
    senses = sense_table().filter(pl.col("lemma").is_in(pl.concat([lemmas["base"], lemmas["stem"]]).implode()))
    terms = Terms(senses.with_columns(form="lemma", prior=SMOOTHED_USES))
    forms = Keys(hash_texts(lemmas["form"]).value)
    lemma_term, stem_term = terms.numbers(lemmas["base"]), terms.numbers(lemmas["stem"])

    def segment(tokens: Tokens) -> pl.DataFrame:
        form = forms.rows(tokens.words.joined.value[tokens.word])
        first = np.flatnonzero(form >= 0)
        term = stems_or_lemmas(tokens.query[first], stem_term[form[first]], lemma_term[form[first]])
        return runs_at(first).with_columns(term=term)

    return Segmenter(terms, segment)


def stems_or_lemmas(query: np.ndarray, stem: np.ndarray, lemma: np.ndarray) -> np.ndarray:
    """Thesis, Algorithm 5.3: use a query's Porter stems if all of them are in WordNet, and otherwise its lemmas.

    For each word, the arguments give its query, the term of its stem (-1 if WordNet lacks it) and that of its lemma.

    >>> stems_or_lemmas(np.array([0, 0, 1, 1]), np.array([1, 2, 3, -1]), np.array([5, 6, 7, 8])).tolist()
    [1, 2, 7, 8]
    """
    lacks_a_stem = np.bincount(query, stem < 0) > 0
    return np.where(lacks_a_stem[query], lemma, stem)


def candidates(words: pl.Series) -> pl.DataFrame:
    """The senses of every word and phrase that these tokens can make, as `Terms` holds them."""
    senses = sense_table().filter(~pl.col("base").is_in(STOP_WORDS))
    words = words.filter(words.str.contains("^[a-z0-9/]+$"))
    as_typed, inflected = words.to_frame("form").with_columns(base="form"), _inflections(words)
    inflects = ~pl.col("proper") | (pl.col("base").str.len_bytes() > LONGEST_ABBREVIATION) & ~pl.col("instance")
    found = pl.concat(
        [
            as_typed.join(senses, on="base").with_columns(share=1.0),
            inflected.join(senses.filter(inflects), on=["base", "pos"]).with_columns(share=INFLECTED_SHARE),
            _phrase_senses(words, inflected),
        ],
        how="diagonal",
    )
    is_person = pl.col("proper") & (pl.col("lexname") == "noun.person")
    pseudocount = pl.when(is_person).then(PERSON_PSEUDOCOUNT).otherwise(1.0) / pl.col("rank")
    return (
        found.with_columns(prior=(pl.col("uses") + pseudocount) * pl.col("share"))
        .sort("form", "prior", "lemma", descending=[False, True, False])
        .unique(["form", "synset"], keep="first", maintain_order=True)
        .sort("form", "pos", -pl.col("share"), "lemma", "rank")
    )


def _lemmas(words: pl.Series) -> pl.DataFrame:
    """Each `form` with its lemma as `base`. As in WordNet's morphy, nouns come first, and a word before its bases."""
    known = sense_table().filter(pl.col("rank") == 1).select(base="lemma", pos="pos")
    itself = known.filter(pl.col("base").is_in(words.implode())).select(form="base", base="base", pos="pos")
    bases = _base_forms(words).join(known, on=["base", "pos"], how="semi", maintain_order="left")
    return pl.concat([itself, bases]).sort("pos", maintain_order=True).unique("form", keep="first").drop("pos")


def _base_forms(words: pl.Series) -> pl.DataFrame:
    """What each word could be an inflection of: form, base and pos. Whether the base is a lemma is not checked."""
    form, forms = pl.col("form"), words.to_frame("form").lazy()
    regular = [
        forms.filter(form.str.ends_with(ending)).with_columns(
            base=form.str.strip_suffix(ending) + replacement, pos=pl.lit(pos, pl.Int8)
        )
        for pos, rules in SUFFIXES.items()
        for ending, replacement in (rule.split(":") for rule in rules.split())
    ]
    irregular = _irregular().lazy().join(forms, on="form", how="semi", maintain_order="left")
    by_rule = pl.concat(regular).join(irregular, on=["form", "pos"], how="anti", maintain_order="left")
    return pl.concat([irregular, by_rule]).collect()


def _inflections(words: pl.Series) -> pl.DataFrame:
    """`_base_forms`, and the possessives that have lost their apostrophe: `childrens`, `womens`."""
    possessives = _irregular().filter(pl.col("pos") == NOUN).with_columns(pl.col("form") + "s")
    men = words.filter(words.str.ends_with("mens")).to_frame("form")
    men = men.with_columns(base=pl.col("form").str.replace("ens$", "an"), pos=pl.lit(NOUN, pl.Int8))
    found = pl.concat([_base_forms(words), possessives.filter(pl.col("form").is_in(words.implode())), men])
    return found.filter(pl.col("base").str.len_bytes() >= SHORTEST_BASE, pl.col("base") != pl.col("form"))


def _phrase_senses(words: pl.Series, inflected: pl.DataFrame) -> pl.DataFrame:
    """The phrases that these words could spell: as WordNet has them, in the plural, or without their spaces."""
    known = words.implode()
    opened = _phrases().filter(pl.col("opening").is_in(known))
    as_listed = opened.filter(pl.col("last").is_in(known)).with_columns(form="base", share=1.0)
    endings = inflected.filter(pl.col("pos") == NOUN).select(last="base", plural="form")
    plurals = opened.filter(pl.col("pos") == NOUN).join(endings, on="last")
    plural_form = pl.col("base").str.strip_suffix(pl.col("last")) + pl.col("plural")
    plurals = plurals.with_columns(form=plural_form, share=INFLECTED_SHARE).drop("plural")
    joined = _phrases().filter(pl.col("joined").is_in(known)).with_columns(form="joined", share=INFLECTED_SHARE)
    return pl.concat([as_listed, plurals, joined]).drop("opening", "last", "joined")


def cache_name(make: Callable[[], Any]) -> str:
    """The name in the user's cache for what a function makes from WordNet alone. It changes with the code."""
    return f"{make.__name__.lstrip('_')}-{digest([logic_of(make), CACHE_NAME])}"


def cached_frame(make: Callable[[], pl.DataFrame]) -> Callable[[], pl.DataFrame]:
    """Decorates a function of WordNet alone, so that it runs once on a machine."""

    @cache
    @wraps(make)
    def load() -> pl.DataFrame:
        stored = cached_bytes(cache_name(make), lambda: make().write_ipc(None).getvalue())
        return pl.read_ipc(stored).rechunk()

    return load


@cached_frame
def sense_table() -> pl.DataFrame:
    """A row for each lemma and synset, in WordNet's order.

    `base` is the lemma as its tokens, `uses` is SemCor's count, `rank` is WordNet's sense number within the part of
    speech `pos`, and `proper` says that WordNet writes the lemma with a capital.
    """
    lexicon = load_lexicon()
    synset = lexicon.word_senses.indices
    row = np.repeat(np.arange(len(lexicon.words)), np.diff(lexicon.word_senses.indptr))
    written = pl.Series(lexicon.written_lemmas).gather(synset)
    pos = pl.Series(lexicon.pos).replace_strict(list(PARTS_OF_SPEECH), range(4), return_dtype=pl.Int8)
    senses = pl.DataFrame(
        {
            "lemma": pl.Series(lexicon.words).gather(row),
            "synset": synset,
            "pos": pos.gather(synset),
            "uses": lexicon.sense_uses,
            "instance": lexicon.is_instance[synset],
            "lexname": pl.Series(lexicon.lexnames).gather(synset),
            "lemma_id": row.astype(np.int32),
        }
    )
    return senses.with_columns(
        base=spaced(pl.col("lemma")),
        rank=pl.int_range(1, pl.len() + 1).over("lemma_id", "pos"),
        proper=~("\t" + pl.lit(written) + "\t").str.contains("\t" + pl.col("lemma") + "\t", literal=True),
    )


@cached_frame
def dictionary_words() -> pl.DataFrame:
    """Every word that WordNet itself uses, in a lemma, a definition or an example. Many have no sense: `hong`."""
    lexicon = load_lexicon()
    texts = pl.Series("word", [*lexicon.words, *lexicon.glosses, *lexicon.examples]).str.to_lowercase()
    return texts.str.extract_all("[a-z]{3,}").explode().drop_nulls().unique().sort().to_frame()


@cached_frame
def _phrases() -> pl.DataFrame:
    """WordNet's noun and adjective phrases. In a query, `look up` or `in time` is mostly two unrelated words."""
    base = pl.col("base")
    phrases = sense_table().filter(base.str.contains(" "), pl.col("pos").is_in([NOUN, ADJECTIVE]))
    phrases = pl.concat([phrases, _split_compounds().join(phrases, on="base", how="anti")])
    joined = base.str.replace_all(" ", "")
    return phrases.with_columns(
        opening=base.str.extract(r"^(\S+)"),
        last=base.str.extract(r"(\S+)$"),
        joined=pl.when(~joined.is_in(sense_table()["base"].implode())).then(joined),
    ).filter(~pl.col("opening").is_in(STOP_WORDS), ~pl.col("last").is_in(STOP_WORDS - {"a", "i"}))


def _split_compounds() -> pl.DataFrame:
    """`house plant` for `houseplant`. The definition must have one of the halves, which rules out `car pet`."""
    base, left, right = pl.col("base"), pl.col("left"), pl.col("right")
    nouns = sense_table().filter(pl.col("pos") == NOUN, ~pl.col("proper"), ~base.str.contains(" "))
    halves = nouns.filter(base.str.len_bytes() >= SHORTEST_BASE)["base"].unique().implode()
    cuts = [
        nouns.lazy().with_columns(left=base.str.head(cut), right=base.str.slice(cut)).filter(left.is_in(halves))
        for cut in range(SHORTEST_BASE, LONGEST_FIRST_HALF + 1)
    ]
    found = pl.concat(cuts).filter(right.is_in(halves)).collect()
    gloss = pl.lit(pl.Series(load_lexicon().glosses).gather(found["synset"])).str.split(" ")
    found = found.filter(gloss.list.contains(left) | gloss.list.contains(right) | gloss.list.contains(right + "s"))
    return found.with_columns(base=left + " " + right).drop("left", "right")


@cached_frame
def _irregular() -> pl.DataFrame:
    """WordNet's lists of irregular forms."""
    rows = [
        (form, base, pos)
        for pos, letter in enumerate(PARTS_OF_SPEECH)
        for form, bases in load_lexicon().exceptions[letter].items()
        for base in bases
    ]
    return pl.DataFrame(rows, {"form": pl.String, "base": pl.String, "pos": pl.Int8}, orient="row")
