"""What the texts mean before their use is looked at: by the encoder, or without one by the words they share."""

import hashlib
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.step import Build
from attention_assets.language.encoder import Encoder, encoder_source, general_words, load_encoder
from attention_assets.language.tokens import tokenise
from attention_assets.language.word_vectors import Subjects, subject_titles
from attention_assets.numerics.sparse_rows import Matrix, incidence, latent_vectors
from attention_assets.numerics.vectors import DIMENSIONS, blocks, group_sums, pack, principal_axes, unit
from attention_assets.stages.vectors.sample import Sample
from attention_assets.stages.vectors.settings import Vectors
from attention_assets.stages.vectors.tables import SUBJECT_VECTORS

LATENT_DIMENSIONS = 40
TRADE_PRIOR = 2.5
"""How strongly a log of one trade holds its topics' names to that trade, so that a game is not called `Islands`."""
ONE_TRADE, EVERYTHING = 0.47, 0.6
"""The `breadth` of a log up to which the general subjects count for nothing, and from which they count in full."""


class Meaning(NamedTuple):
    vectors: np.ndarray
    """For each text of the sample; 0 for one that the encoder did not see."""
    words: pl.Series
    word_vectors: np.ndarray
    """The general words, in the same space."""


def by_encoder(build: Build, sample: Sample, texts: pl.Series) -> Meaning:
    """Also writes `subject_vectors`."""
    settings = build.settings[Vectors]
    build.progress("loading the encoder")
    encoder = load_encoder(encoder_source(settings.encoder, build.folder.root))
    seen = sample.texts["supplied"].to_numpy() | (np.arange(len(texts)) < settings.encoded_queries)
    build.progress(f"encoding {seen.sum():,} texts")
    encoded = encoder.encode(texts.filter(seen).to_list(), build.each)
    titles, narrow, broad = _subjects(encoder)
    # What all the log's texts have in common tells none of them apart.
    common = encoded.mean(axis=0)
    encoded -= common
    # With the subjects, a log of a few queries gets axes for other words too.
    axes = principal_axes(np.vstack([encoded, narrow]))
    vectors = np.zeros((len(texts), DIMENSIONS), np.float32)
    vectors[seen] = unit(encoded @ axes)

    generality = np.clip((breadth(unit(encoded), narrow, broad) - ONE_TRADE) / (EVERYTHING - ONE_TRADE), 0, 1)
    rows = titles.with_columns(
        pack(narrow @ axes),
        direction=pack((narrow + broad) @ axes),
        prior=(broad @ common - (broad @ common).max()) * TRADE_PRIOR * float(1 - generality),
        weight=settings.subjects * float(generality),
        share=0.0,
    ).sort("title")
    subjects, known = Subjects(rows), vectors[seen]
    share = sum(subjects.shares(known[block]).sum(axis=0) for block in blocks(len(known))) / len(known)
    build.insert(SUBJECT_VECTORS, rows.with_columns(share=share))
    words, word_vectors = general_words(encoder)
    return Meaning(vectors, pl.Series("word", words), word_vectors @ axes - word_vectors.mean(axis=0) @ axes)


def by_the_log_alone(build: Build, sample: Sample, texts: pl.Series) -> Meaning:
    """Texts are alike if they share words, sites and sessions. An item's words are not looked at."""
    settings, tokens = build.settings[Vectors], tokenise(texts)
    typed = tokens.is_content & ~sample.texts["supplied"].to_numpy()[tokens.query]
    words = incidence(tokens.query[typed], tokens.word[typed], (len(texts), len(tokens.words)))
    uses = [
        each.sign()
        for each, weight in [(sample.clicks, settings.clicks), (sample.baskets, settings.sessions)]
        if weight
    ]
    counts = Matrix(sparse.hstack([words, *uses], format="csr"))
    # A column of one text joins nothing, but a query still needs its own word.
    kept = (counts.sum(axis=0) > 1) | (np.arange(counts.shape[1]) < len(tokens.words))
    vectors = latent_vectors(counts[:, kept], LATENT_DIMENSIONS, build.settings.seed)
    return Meaning(vectors, pl.Series("word", [], pl.String), np.zeros((0, DIMENSIONS), np.float32))


def breadth(texts: np.ndarray, narrow: np.ndarray, broad: np.ndarray) -> float:
    """How near the texts are to their broad subjects, against how near the narrower subjects are.

    In a log of one trade, what the texts have in common is their subject, and that has been taken away.
    """
    distinct = np.unique(broad, axis=0).T
    return float((texts @ distinct).max(axis=1).mean() / (narrow @ distinct).max(axis=1).mean())


def _subjects(encoder: Encoder) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """The titles, each one's vector, and its broad subject's: the mean of all that subject's titles."""
    titles = subject_titles()
    digest = hashlib.sha256(titles.write_csv().encode()).hexdigest()[:8]
    _, vectors = encoder.remembered(f"subjects-{digest}", lambda _: titles["title"].to_list())
    family = titles["broad"].rle_id().to_numpy()
    families = unit(group_sums(family, vectors, np.ones(len(family)), family[-1] + 1))
    return titles, unit(vectors - vectors.mean(axis=0)), unit(families - families.mean(axis=0))[family]
