"""The sense a word has where its context is clear: at the end of a WordNet phrase.

Those who search for `swimming pool` or `web site` show what `pool` and `site` mean in this log.
"""

import numpy as np
import polars as pl

from attention_assets.senses.forms import NOUN
from attention_assets.senses.spans import Terms
from attention_assets.wordnet.lexicon import load_lexicon


def compound_votes(terms: Terms, occurrences: np.ndarray) -> np.ndarray:
    """For each of `terms.senses`, a score that grows with the searched phrases that end in the word in that sense."""
    nouns = terms.senses.select("base", "synset", "part", "instance").with_columns(occurrences=occurrences[terms.term])
    phrases = nouns.filter(pl.col("part") == NOUN, pl.col("base").str.contains(" "), pl.col("occurrences") > 0)
    phrases = phrases.select("synset", "occurrences", phrase="base", base=pl.col("base").str.extract(r"(\S+)$"))
    indptr, parent = load_lexicon().hypernyms
    parents = pl.DataFrame(
        {"synset": np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr)), "parent": parent}
    )
    above = phrases.join(parents, on="synset").with_columns(synset="parent").drop("parent")
    # One much-searched phrase must not outvote several.
    by_phrase = pl.concat([phrases, above]).group_by("base", "synset", "phrase").agg(pl.sum("occurrences"))
    votes = by_phrase.group_by("base", "synset").agg(votes=pl.col("occurrences").sqrt().cast(pl.Int64).sum())
    found = nouns.join(votes, on=["base", "synset"], how="left", maintain_order="left")["votes"].fill_null(0).to_numpy()
    return 0.5 * np.log1p(found)
