"""Which WordNet senses a typed word or phrase can have, and how likely each is before any context."""

import numpy as np
import polars as pl

from attention_assets.language.stopwords import STOP_WORDS
from attention_assets.language.tokens import spaced
from attention_assets.stages.keywords.cache import cached_frame
from attention_assets.wordnet.lexicon import load_lexicon

PARTS = "nvar"
NOUN, VERB, ADJECTIVE, ADVERB = range(4)
SUFFIXES = {
    "n": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "v": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "a": "er: est: er:e est:e",
    "r": "",
}
"""WordNet's own rules, as ending:replacement."""

SHORTEST_BASE = 3
INFLECTED_SHARE = 0.25
"""How much of a lemma's use one inflected form stands for, against a lemma spelt exactly so."""


@cached_frame
def sense_table() -> pl.DataFrame:
    """A row for each lemma and synset, in WordNet's order."""
    lexicon = load_lexicon()
    synset = lexicon.word_senses.indices
    row = np.repeat(np.arange(len(lexicon.words)), np.diff(lexicon.word_senses.indptr))
    written = pl.Series(lexicon.written_lemmas).gather(synset)
    senses = pl.DataFrame(
        {
            "lemma": pl.Series(lexicon.words).gather(row),
            "synset": synset,
            "part": pl.Series(lexicon.pos).replace_strict(list(PARTS), range(4), return_dtype=pl.Int8).gather(synset),
            "uses": lexicon.sense_uses,
            "instance": lexicon.is_instance[synset],
            "lexname": pl.Series(lexicon.lexnames).gather(synset),
            "lemma_id": row.astype(np.int32),
        }
    )
    return senses.with_columns(
        base=spaced(pl.col("lemma")),
        rank=pl.int_range(1, pl.len() + 1).over("lemma_id", "part"),
        proper=~("\t" + pl.lit(written) + "\t").str.contains("\t" + pl.col("lemma") + "\t", literal=True),
    )


@cached_frame
def dictionary_words() -> pl.DataFrame:
    """Every word that WordNet itself uses, in a lemma, a definition or an example. Many have no sense: `hong`."""
    lexicon = load_lexicon()
    texts = pl.Series("word", [*lexicon.words, *lexicon.glosses, *lexicon.examples]).str.to_lowercase()
    return texts.str.extract_all("[a-z]{3,}").explode().drop_nulls().unique().sort().to_frame()


def base_forms(words: pl.Series) -> pl.DataFrame:
    """What each word could be an inflection of: form, base and part. Whether the base is a lemma is not checked."""
    form = pl.col("form")
    forms = words.to_frame("form").lazy()
    regular = [
        forms.filter(form.str.ends_with(ending)).with_columns(
            base=form.str.strip_suffix(ending) + replacement, part=pl.lit(PARTS.index(part), pl.Int8)
        )
        for part, rules in SUFFIXES.items()
        for ending, replacement in (rule.split(":") for rule in rules.split())
    ]
    irregular = _irregular().lazy().join(forms, on="form", how="semi", maintain_order="left")
    by_rule = pl.concat(regular).join(irregular, on=["form", "part"], how="anti", maintain_order="left")
    return pl.concat([irregular, by_rule]).collect()


def candidates(words: pl.Series) -> pl.DataFrame:
    """The senses of every word and phrase that these tokens can make: `sense_table` with form and prior."""
    senses = sense_table().filter(~pl.col("base").is_in(STOP_WORDS))
    words = words.filter(words.str.contains("^[a-z0-9/]+$"))
    inflected = _inflections(words)
    plain = words.to_frame("form").with_columns(base="form")
    # WordNet's abbreviations and symbols take no endings: `doses` is not a plural of DOS.
    inflecting = senses.filter(~pl.col("proper") | (pl.col("base").str.len_bytes() > 4) & ~pl.col("instance"))
    found = pl.concat(
        [
            plain.join(senses, on="base").with_columns(share=1.0),
            inflected.join(inflecting, on=["base", "part"]).with_columns(share=INFLECTED_SHARE),
            _phrase_senses(words, inflected),
        ],
        how="diagonal",
    )
    # Where SemCor has no count, WordNet's order and the capitals are all that tell the senses apart.
    unseen = pl.when(pl.col("proper") & (pl.col("lexname") == "noun.person")).then(0.2).otherwise(1.0) / pl.col("rank")
    return (
        found.with_columns(prior=(pl.col("uses") + unseen) * pl.col("share"))
        .sort("form", "prior", "lemma", descending=[False, True, False])
        .unique(["form", "synset"], keep="first", maintain_order=True)
        .sort("form", "part", -pl.col("share"), "lemma", "rank")
    )


def _inflections(words: pl.Series) -> pl.DataFrame:
    # `childrens` is `children's` without its apostrophe.
    owners = _irregular().filter(pl.col("part") == NOUN).with_columns(pl.col("form") + "s")
    men = words.filter(words.str.ends_with("mens")).to_frame("form")
    men = men.with_columns(base=pl.col("form").str.replace("ens$", "an"), part=pl.lit(NOUN, pl.Int8))
    found = pl.concat([base_forms(words), owners.filter(pl.col("form").is_in(words.implode())), men])
    return found.filter(pl.col("base").str.len_bytes() >= SHORTEST_BASE, pl.col("base") != pl.col("form"))


def _phrase_senses(words: pl.Series, inflected: pl.DataFrame) -> pl.DataFrame:
    phrases = _phrases()
    known = words.implode()
    typed = phrases.filter(pl.col("opening").is_in(known))
    plurals = inflected.filter(pl.col("part") == NOUN).select(last="base", plural="form")
    return pl.concat(
        [
            typed.filter(pl.col("last").is_in(known)).with_columns(form="base", share=1.0),
            typed.filter(pl.col("part") == NOUN)
            .join(plurals, on="last")
            .with_columns(
                form=pl.col("base").str.strip_suffix(pl.col("last")) + pl.col("plural"), share=INFLECTED_SHARE
            )
            .drop("plural"),
            phrases.filter(pl.col("joined").is_in(known)).with_columns(form="joined", share=INFLECTED_SHARE),
        ]
    ).drop("opening", "last", "joined")


@cached_frame
def _phrases() -> pl.DataFrame:
    """Nouns and adjectives only: in a query, `look up` or `in time` is mostly two words that happen to meet."""
    base = pl.col("base")
    phrases = sense_table().filter(base.str.contains(" "), pl.col("part").is_in([NOUN, ADJECTIVE]))
    phrases = pl.concat([phrases, _opened_compounds().join(phrases, on="base", how="anti")])
    joined = base.str.replace_all(" ", "")
    return phrases.with_columns(
        opening=base.str.extract(r"^(\S+)"),
        last=base.str.extract(r"(\S+)$"),
        joined=pl.when(~joined.is_in(sense_table()["base"].implode())).then(joined),
    ).filter(~pl.col("opening").is_in(STOP_WORDS), ~pl.col("last").is_in(STOP_WORDS - {"a", "i"}))


def _opened_compounds() -> pl.DataFrame:
    """`house plant` for `houseplant`, where the definition has one of the halves; so not `car pet`."""
    base, left, right = pl.col("base"), pl.col("left"), pl.col("right")
    nouns = sense_table().filter(pl.col("part") == NOUN, ~pl.col("proper"), ~base.str.contains(" "))
    halves = nouns.filter(base.str.len_bytes() >= SHORTEST_BASE)["base"].unique().implode()
    cuts = [
        nouns.lazy().with_columns(left=base.str.head(cut), right=base.str.slice(cut)).filter(left.is_in(halves))
        for cut in range(SHORTEST_BASE, 8)
    ]
    found = pl.concat(cuts).filter(right.is_in(halves)).collect()
    defined_by = pl.lit(pl.Series(load_lexicon().glosses).gather(found["synset"])).str.split(" ")
    found = found.filter(
        defined_by.list.contains(left) | defined_by.list.contains(right) | defined_by.list.contains(right + "s")
    )
    return found.with_columns(base=left + " " + right).drop("left", "right")


@cached_frame
def _irregular() -> pl.DataFrame:
    exceptions = load_lexicon().exceptions
    rows = [
        (form, base, PARTS.index(part))
        for part in PARTS
        for form in exceptions[part]
        for base in exceptions[part][form]
    ]
    return pl.DataFrame(rows, {"form": pl.String, "base": pl.String, "part": pl.Int8}, orient="row")
