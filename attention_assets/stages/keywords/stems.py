"""Word forms as published (Algorithm 5.3): Porter stems if all of a query's are in WordNet, else lemmas."""

import numpy as np
import polars as pl

from attention_assets.language.tokens import Tokens, Words
from attention_assets.numerics.hashing import Keys, hash_texts
from attention_assets.stages.keywords.forms import base_forms, sense_table
from attention_assets.stages.keywords.spans import Cutter, Terms


def stem_cutter(words: Words) -> Cutter:
    from nltk.stem.porter import PorterStemmer

    lemmas = _lemmas(words.texts.filter(words.is_content))
    stem = PorterStemmer().stem
    lemmas = lemmas.with_columns(stem=pl.Series([stem(word) for word in lemmas["form"]], dtype=pl.String))
    senses = sense_table().filter(pl.col("lemma").is_in(pl.concat([lemmas["base"], lemmas["stem"]]).implode()))
    terms = Terms(senses.with_columns(form="lemma", prior=pl.col("uses") + 1 / pl.col("rank")))
    forms = Keys(hash_texts(lemmas["form"]).value)
    form_terms = [np.append(terms.numbers(lemmas[name]), np.int32(-1)) for name in ("base", "stem")]

    def cut(tokens: Tokens) -> pl.DataFrame:
        form = forms.rows(tokens.words.joined.value[tokens.word])
        lemma_term, stem_term = (term[form] for term in form_terms)
        first = np.flatnonzero(lemma_term >= 0).astype(np.int32)
        query = tokens.query[first]
        lacks_a_stem = np.bincount(query[stem_term[first] < 0], minlength=len(tokens.starts)) > 0
        term = np.where(lacks_a_stem[query], lemma_term[first], stem_term[first])
        return pl.DataFrame({"first": first, "length": np.ones_like(first), "term": term})

    return Cutter(terms, cut)


def _lemmas(words: pl.Series) -> pl.DataFrame:
    """As WordNet's morphy: noun, verb, adjective, adverb, and within each the word itself before its base forms."""
    known = sense_table().filter(pl.col("rank") == 1).select(base="lemma", part="part")
    itself = known.filter(pl.col("base").is_in(words.implode())).select(form="base", base="base", part="part")
    bases = base_forms(words).join(known, on=["base", "part"], how="semi", maintain_order="left")
    return pl.concat([itself, bases]).sort("part", maintain_order=True).unique("form", keep="first").drop("part")
