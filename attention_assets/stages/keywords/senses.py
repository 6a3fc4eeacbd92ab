"""Each synset's signature: the words that WordNet uses in and around it, weighted by how telling they are."""

from functools import cache

import numpy as np
import polars as pl

from attention_assets.language.tokens import tokenise
from attention_assets.numerics.sparse_rows import Matrix, incidence, scale, strongest, unit_rows
from attention_assets.stages.keywords.cache import versioned
from attention_assets.stages.keywords.spans import phrase_cutter
from attention_assets.wordnet.cache import cached_arrays
from attention_assets.wordnet.lexicon import Rows, load_lexicon

SIZE = 64


@cache
def load_signatures() -> Matrix:
    """A row of unit length for each synset, over the lexicon's `words`."""
    lexicon, stored = load_lexicon(), cached_arrays(versioned(_signatures), _signatures)
    return Matrix((stored["data"], stored["indices"], stored["indptr"]), (len(lexicon), len(lexicon.words)))


def _signatures() -> dict[str, np.ndarray]:
    lexicon = load_lexicon()
    own = Matrix(_links(lexicon.word_senses).T) + _words_in(lexicon.written_lemmas) + _words_in(lexicon.glosses)
    parents, related = _links(lexicon.hypernyms), _links(lexicon.relations)
    # Few neighbours each say much; a thousand kinds of bird do not.
    neighbours = scale(related, rows=0.5 / np.sqrt(np.maximum(related.sum(axis=1), 1)))
    around = neighbours + 0.25 * (parents + parents @ parents)
    rarity = np.log(len(lexicon) / (1 + (own > 0).sum(axis=0)))
    words = scale((own + 0.5 * _words_in(lexicon.examples) + around @ own).sqrt(), columns=rarity)
    found = unit_rows(strongest(words, SIZE))
    return {"data": found.data, "indices": found.indices.astype(np.int32), "indptr": found.indptr.astype(np.int32)}


def _links(rows: Rows) -> Matrix:
    shape = len(rows.indptr) - 1, len(load_lexicon())
    return Matrix((np.ones(len(rows.indices), np.float32), rows.indices, rows.indptr), shape)


def _words_in(texts: list[str]) -> Matrix:
    tokens = tokenise(pl.Series(texts).str.to_lowercase().str.replace_all("\t", " or "))
    terms, cut = phrase_cutter(tokens.words)
    spans = cut(tokens)
    text, lemma = tokens.query[spans["first"].to_numpy()], terms.lemma[spans["term"].to_numpy()]
    return incidence(text, lemma, (len(texts), len(load_lexicon().words)))
