"""The step that fits the vectors. `build_word_vectors` is the recipe, and its ingredients follow in order."""

import hashlib
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.settings import load_settings
from attention_assets.engine.step import Build, Spread, Step
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.language.encoder import (
    DEFAULT_ENCODER,
    MODEL_FILES,
    MULTILINGUAL_ENCODER,
    Encoder,
    encoder_source,
    general_words,
    load_encoder,
)
from attention_assets.language.spelling import Vocabulary
from attention_assets.language.tokens import SITE_NAME, SiteNames, Words, tokenise
from attention_assets.language.word_vectors import Subjects, subject_titles
from attention_assets.numerics.sparse_rows import (
    Matrix,
    idf,
    incidence,
    latent_vectors,
    mean_of_others,
    ridge,
    scale,
    tf_idf,
)
from attention_assets.numerics.vectors import DIMENSIONS, blocks, group_sums, lengths, pack, principal_axes, unit
from attention_assets.stages.catalogue.settings import Catalogue
from attention_assets.stages.catalogue.tables import TITLES
from attention_assets.stages.ingest.tables import CLEANED_LOG, SUPPLIED_PROFILES
from attention_assets.stages.vectors import tables
from attention_assets.stages.vectors.encoded import encode_texts
from attention_assets.stages.vectors.sample import Sample, read_sample
from attention_assets.stages.vectors.settings import Vectors
from attention_assets.stages.vectors.stored import with_words
from attention_assets.stages.vectors.titled import Titled, read_titled, title_links

LATENT_DIMENSIONS = 40
"""The dimensions of the SVD that stands in for an encoder."""
ONE_TRADE, EVERYTHING = 0.47, 0.6
"""The `_breadth` of a log up to which the general subjects count for nothing, and from which they count in full."""
TRADE_PRIOR = 2.5
"""How strongly a log of one trade holds its topics' names to that trade, so that a game is not called `Islands`."""
LEAST_AGREEMENT = 0.2
"""If items have a lower mean cosine with the rest of their profiles, their texts are codes that say nothing."""
GENERAL_MEANING = 0.6
"""The regression starts each word from this share of its vector in general use."""
MISSPELLING_ODDS = 5
"""A word that the encoder lacks is read as a near spelling that has so many times its users."""
LEAST_ENGLISH, LEAST_WORDS = 0.45, 100
"""If the default encoder knows a smaller share of so many words or more, the log is probably not in English."""
FITTED_AT_ONCE = 32
"""The regression's dimensions do not depend on each other, and so many of them stay in the processor's cache."""
ADDRESS_ONE_IN = 5
"""A name without clicks is a site's if one in so many of its users types it as an address."""


class Meaning(NamedTuple):
    """What the texts mean before their use is added. Without an encoder there are only `vectors`."""

    vectors: np.ndarray
    """A row for each text of the sample, of zeros if the encoder did not see it."""
    general_words: pl.Series
    general_vectors: np.ndarray
    subjects: pl.DataFrame
    """The rows of `subject_vectors`."""
    described: np.ndarray | None = None
    """A row for each description from the catalogue, if an encoder read any."""


def build_word_vectors(build: Build) -> None:
    """Place each text by its meaning, add its clicks and sessions, and regress a vector for each word on the result."""
    sample, settings = read_sample(build), build.settings[Vectors]
    if sample.texts.is_empty() or settings.encoder == "none":
        # Nothing would replace the last fit's texts, whose rows may be gone.
        build.folder.encodings.unlink(missing_ok=True)
    if sample.texts.is_empty():
        return
    links = title_links(build, sample.texts, sample.sites, sample.clicks)
    titled = read_titled(build, sample.texts, links)
    build.make_room()
    meaning, is_query = _meaning(build, sample, titled), sample.is_query
    words = WordRegression(sample, meaning, build.each)
    vectors, sample_weights = meaning.vectors, np.sqrt(sample.texts["users"].to_numpy()) * is_query
    if (unseen := lengths(vectors) == 0).any():
        vectors[unseen] = words.predict(words.fit(vectors, sample_weights * ~unseen))[unseen]
    if is_query.any():
        uses = sample.clicks.sqrt(), sample.baskets
        by_clicks, by_sessions = build.each(partial(mean_of_others, vectors=vectors), uses)
        moved = vectors + settings.clicks * by_clicks + settings.sessions * by_sessions
        if meaning.described is not None:
            moved += build.settings[Catalogue].weight * titled.of_queries(meaning.described, vectors)
        vectors = unit(moved)
    word_vectors = words.fit(vectors, sample_weights)
    vectors[is_query] = with_words(vectors, words.predict(word_vectors))[is_query]

    site_names, names_a_site = _site_names(sample)
    # A general word gets the IDF of a word that no text of the sample has.
    general = np.float32(GENERAL_MEANING * np.log(2 * len(vectors) + 2)) * meaning.general_vectors
    build.insert(tables.TEXT_VECTORS, sample.texts.with_columns(pack(vectors), names_a_site=names_a_site))
    build.insert(tables.TEXT_TITLES, links.drop("row"))
    build.insert(tables.WORD_VECTORS, _rows(words.texts, words.as_stored(word_vectors), users=words.users))
    build.insert(tables.GENERAL_WORD_VECTORS, _rows(meaning.general_words, general))
    build.insert(tables.SUBJECT_VECTORS, meaning.subjects)
    build.insert(tables.CLICK_VECTORS, _click_vectors(sample, vectors))
    build.insert(tables.SITE_NAMES, site_names)
    if settings.encoder == DEFAULT_ENCODER and words.known_share < LEAST_ENGLISH:
        build.notes.append(
            f"Only {words.known_share:.0%} of the log's words are common English ones. If it is in another language,"
            f' set encoder = "{MULTILINGUAL_ENCODER}" under [vectors] in attention.toml.'
        )


def _meaning(build: Build, sample: Sample, titled: Titled) -> Meaning:
    settings = build.settings[Vectors]
    if settings.encoder == "none":
        return _by_the_log_alone(build, sample, titled)
    meaning = _by_encoder(build, sample, titled)
    if sample.is_query.any():
        return meaning
    # Without a log, an item's text counts only if it is like the other items of the profiles that have it.
    by_profiles = mean_of_others(sample.baskets, meaning.vectors)
    if (meaning.vectors * unit(by_profiles)).sum(axis=1).mean() >= LEAST_AGREEMENT:
        return meaning._replace(vectors=unit(meaning.vectors + settings.sessions * by_profiles))
    return _by_the_log_alone(build, sample, titled)


def _by_the_log_alone(build: Build, sample: Sample, titled: Titled) -> Meaning:
    """Texts are alike if they share words, sites and sessions. Of an item, only the title's words are looked at."""
    settings, size = build.settings[Vectors], sample.texts.height
    tokens = tokenise(pl.concat([sample.normalised, titled.descriptions]))
    is_read = tokens.is_content & np.append(sample.is_query, np.ones(len(titled.descriptions), bool))[tokens.query]
    words = incidence(tokens.query[is_read], tokens.word[is_read], (size + len(titled.descriptions), len(tokens.words)))
    words = words[:size] + titled.weights @ words[size:]
    uses = [(sample.clicks, settings.clicks), (sample.baskets, settings.sessions)]
    counts = Matrix(sparse.hstack([words, *(matrix.sign() for matrix, weight in uses if weight)], format="csr"))
    # A site or session of one text joins it to nothing, but a query still needs its own words.
    kept = (counts.sum(axis=0) > 1) | (np.arange(counts.shape[1]) < len(tokens.words))
    vectors = latent_vectors(counts[:, kept], LATENT_DIMENSIONS, build.settings.seed)
    return Meaning(vectors, pl.Series("word", [], pl.String), np.zeros((0, DIMENSIONS), np.float32), pl.DataFrame())


def _by_encoder(build: Build, sample: Sample, titled: Titled) -> Meaning:
    """The encoder's vectors, centred and reduced to their principal axes."""
    settings = build.settings[Vectors]
    build.progress("loading the encoder")
    encoder = load_encoder(source := encoder_source(settings.encoder, build.folder.root))
    seen = np.where(sample.is_query, np.arange(sample.texts.height) < settings.encoded_queries, ~titled.is_code)
    as_written = seen & ~titled.is_replaced
    texts = [*sample.normalised.filter(as_written), *titled.descriptions]
    encoded = np.empty((seen.sum(), encoder.dimensions), np.float32)
    encoded[as_written[seen]], described = np.split(encode_texts(build, source, texts), [as_written.sum()])
    encoded[titled.is_replaced[seen]] = unit(titled.weights[titled.is_replaced] @ described)
    titles, narrow, broad = _encoded_subjects(encoder)
    # What all the log's texts have in common tells none of them apart.
    common = encoded.mean(axis=0)
    encoded -= common
    # The subjects give a log of a few queries axes for other words too.
    axes = principal_axes(np.vstack([encoded, narrow]))
    vectors = np.zeros((sample.texts.height, DIMENSIONS), np.float32)
    vectors[seen] = known = unit(encoded @ axes)

    generality = np.clip((_breadth(unit(encoded), narrow, broad) - ONE_TRADE) / (EVERYTHING - ONE_TRADE), 0, 1)
    rows = titles.with_columns(
        pack(narrow @ axes),
        direction=pack((narrow + broad) @ axes),
        prior=(broad @ common - (broad @ common).max()) * TRADE_PRIOR * float(1 - generality),
        weight=settings.subjects * float(generality),
        share=0.0,
    ).sort("title")
    subjects = Subjects(rows)
    share = sum(subjects.shares(known[block]).sum(axis=0) for block in blocks(len(known))) / len(known)
    words, word_vectors = general_words(encoder)
    word_vectors = word_vectors @ axes - word_vectors.mean(axis=0) @ axes
    placed = unit((described - common) @ axes) if len(described) else None
    return Meaning(vectors, pl.Series("word", words), word_vectors, rows.with_columns(share=share), placed)


def _encoded_subjects(encoder: Encoder) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """The titles, the vector of each, and the vector of its broad subject, which is the mean of that one's titles."""
    titles = subject_titles()
    digest = hashlib.sha256(titles.write_csv().encode()).hexdigest()[:8]
    _, vectors = encoder.remembered(f"subjects-{digest}", lambda _: titles["title"].to_list())
    family = titles["broad"].rle_id().to_numpy()
    families = unit(group_sums(family, vectors, np.ones(len(family)), family[-1] + 1))
    return titles, unit(vectors - vectors.mean(axis=0)), unit(families - families.mean(axis=0))[family]


def _breadth(texts: np.ndarray, narrow: np.ndarray, broad: np.ndarray) -> float:
    """The texts' mean cosine with their nearest broad subject, as a share of the narrow subjects' own.

    It is low in a log of one trade, since what the texts have in common is their subject, and centring took it away.
    """
    distinct = np.unique(broad, axis=0).T
    return float((texts @ distinct).max(axis=1).mean() / (narrow @ distinct).max(axis=1).mean())


class WordRegression:
    """A ridge regression from the TF-IDF of each query's words to its vector. The coefficients are word vectors."""

    def __init__(self, sample: Sample, meaning: Meaning, spread: Spread = map) -> None:
        self._spread = spread
        tokens = tokenise(sample.normalised.set(sample.texts["supplied"], ""))
        typed = incidence(tokens.query, tokens.word, (sample.texts.height, len(tokens.words)))
        self.texts = tokens.words.texts
        # Only some users are sampled, but a word has at least the users of its most used query.
        most_used = scale(typed, rows=sample.texts["users"].to_numpy()).max(axis=0).toarray() if typed.nnz else 0
        self.users = np.maximum(np.diff(Matrix(typed.T @ sample.owners).indptr), most_used).astype(np.int32)
        # A word that is no general one has the row -1, which is of zeros.
        general = Words(meaning.general_words).keys.rows(tokens.words.joined.value)
        zeros = np.zeros((1, DIMENSIONS), np.float32)
        self._prior = GENERAL_MEANING * np.vstack([meaning.general_vectors, zeros])[general]
        self._prior[~tokens.words.is_content] = 0
        self._read_as = self._correct_spellings(general < 0)
        counts = incidence(tokens.query, self._read_as[tokens.word], typed.shape)
        self._idf = idf(counts)
        self._features = tf_idf(counts, self._idf)
        spelt = (tokens.words.is_content & self.texts.str.contains(r"^\pL+$").to_numpy())[tokens.word]
        self.known_share = float((general[tokens.word[spelt]] >= 0).mean()) if spelt.sum() >= LEAST_WORDS else 1.0

    def fit(self, vectors: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
        def fit_columns(start: int) -> np.ndarray:
            targets, prior = (rows[:, start : start + FITTED_AT_ONCE].copy() for rows in (vectors, self._prior))
            return ridge(self._features, targets, sample_weights, prior)

        return np.hstack([*self._spread(fit_columns, range(0, DIMENSIONS, FITTED_AT_ONCE))])

    def predict(self, word_vectors: np.ndarray) -> np.ndarray:
        return unit(self._features @ word_vectors)

    def as_stored(self, word_vectors: np.ndarray) -> np.ndarray:
        """The vectors times their IDF. A misspelling gets the vector of the word that it is read as."""
        return (word_vectors * self._idf[:, None])[self._read_as]

    def _correct_spellings(self, is_unknown: np.ndarray) -> np.ndarray:
        """For each word, the number of the word that it is read as."""
        ranked = pl.DataFrame({"users": self.users, "word": self.texts}).with_row_index()
        common = ranked.filter(pl.col("users") >= MISSPELLING_ODDS).sort(-pl.col("users"), "word")["index"].to_numpy()
        read_as, unknown = np.arange(len(self.texts)), np.flatnonzero(is_unknown)
        near = Vocabulary(self.texts.gather(common)).nearest(self.texts.gather(unknown))
        unknown, meant = unknown[near >= 0], common[near[near >= 0]]
        is_likelier = self.users[meant] >= MISSPELLING_ODDS * self.users[unknown]
        read_as[unknown[is_likelier]] = meant[is_likelier]
        return read_as[read_as]


def _site_names(sample: Sample) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows of `site_names`, and whether each text only names a site.

    A name is a site's if most of its clicks go to a site that it spells, or if it is often typed as an address.
    """
    spelt = SiteNames(tokenise(sample.normalised))
    names = sample.texts.select("users").with_columns(
        letters=spelt.letters(), is_address=spelt.is_address, clicks=sample.clicks.sum(axis=1)
    )
    cells, site_letters = sample.clicks.tocoo(), sample.sites.str.extract(SITE_NAME).str.replace_all("-", "")
    is_spelt = (site_letters.gather(cells.col) == names["letters"].gather(cells.row)).fill_null(False).to_numpy()
    names = names.with_columns(hits=np.bincount(cells.row, cells.data * is_spelt, names.height))
    by_clicks = 2 * pl.sum("hits") > pl.sum("clicks")
    as_address = pl.col("users").filter("is_address").sum()
    by_address = (ADDRESS_ONE_IN * as_address >= pl.sum("users")) & (pl.sum("clicks") == 0)
    found = names.group_by("letters").agg(users=pl.max("users"), is_site=by_clicks | by_address).filter("is_site")
    names_a_site = (names["is_address"] | names["letters"].is_in(found["letters"].implode())).to_numpy()
    return found.drop("is_site").sort("letters"), names_a_site & sample.is_query


def _click_vectors(sample: Sample, vectors: np.ndarray) -> pl.DataFrame:
    """For each site that several queries led to, their mean. It counts one more of zeros, as `mean_of_others` does."""
    clicks = sample.clicks.sqrt()
    shared = np.flatnonzero(np.bincount(clicks.indices, minlength=clicks.shape[1]) > 1)
    clicks = clicks[:, shared]
    return _rows(sample.sites.gather(shared).alias("site"), (clicks.T @ vectors) / (clicks.sum(axis=0) + 1)[:, None])


def _rows(keys: pl.Series, vectors: np.ndarray, **columns: np.ndarray) -> pl.DataFrame:
    return keys.to_frame().with_columns(pack(vectors), length=lengths(vectors), **columns)


def _local_encoder(folder: DataFolder) -> list[Path]:
    """The files of an encoder in a local folder. One on the hub is in the fingerprint by its name and revision."""
    try:
        source = Path(encoder_source(load_settings(folder)[Vectors].encoder, folder.root))
    except UserError:
        # A run says what is wrong with the settings.
        return []
    return [source / name for name in MODEL_FILES if source.is_absolute() and (source / name).exists()]


STEPS = [
    Step(
        [tables.WORD_VECTORS],
        build_word_vectors,
        group="vectors",
        needs=[CLEANED_LOG, SUPPLIED_PROFILES, TITLES],
        companions=[
            tables.GENERAL_WORD_VECTORS,
            tables.TEXT_VECTORS,
            tables.TEXT_TITLES,
            tables.CLICK_VECTORS,
            tables.SITE_NAMES,
            tables.SUBJECT_VECTORS,
        ],
        settings=[Vectors, Catalogue, "seed", "window"],
        files=_local_encoder,
        only_fits=True,
    ),
]
