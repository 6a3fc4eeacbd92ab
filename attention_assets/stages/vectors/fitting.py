"""The step `word_vectors`: the texts' meaning and their use, distilled into a vector for each word."""

import numpy as np
import polars as pl

from attention_assets.engine.step import Build
from attention_assets.language.encoder import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from attention_assets.language.spelling import Vocabulary
from attention_assets.language.tokens import SITE_NAME, Words, as_site_names, tokenise
from attention_assets.numerics.sparse_rows import Matrix, idf, incidence, mean_of_others, ridge, scale, tf_idf
from attention_assets.numerics.vectors import DIMENSIONS, lengths, pack, unit
from attention_assets.stages.vectors import tables
from attention_assets.stages.vectors.meaning import Meaning, by_encoder, by_the_log_alone
from attention_assets.stages.vectors.sample import Sample, read_sample
from attention_assets.stages.vectors.settings import Vectors
from attention_assets.stages.vectors.stored import BY_WORDS
from attention_assets.text import normalise_all

GENERAL_MEANING = 0.6
"""A word starts from this share of its vector in general use."""
MISSPELLING_ODDS = 5
"""A word that the encoder lacks is read as a near one that has so many times its users."""
LEAST_AGREEMENT = 0.2
"""Where items are less like the others of their profiles, their texts are names or codes that say nothing."""
LEAST_ENGLISH = 0.45
"""Where the default encoder knows fewer of the words whole, the log is probably in another language."""


def build_word_vectors(build: Build) -> None:
    sample, settings = read_sample(build), build.settings[Vectors]
    if sample.texts.is_empty():
        return
    texts, is_query = normalise_all(sample.texts["text"]), ~sample.texts["supplied"].to_numpy()
    meaning = (by_the_log_alone if settings.encoder == "none" else by_encoder)(build, sample, texts)
    if not is_query.any() and settings.encoder != "none":
        meaning = _of_items(build, sample, texts, meaning)
    words = _Words(sample, texts, meaning)
    vectors, teaches = meaning.vectors, np.sqrt(sample.texts["users"].to_numpy()) * is_query
    if (unseen := lengths(vectors) == 0).any():
        vectors[unseen] = words.place(words.fit(vectors, teaches * ~unseen))[unseen]
    if is_query.any():
        by_clicks, by_sessions = (mean_of_others(uses, vectors) for uses in (sample.clicks.sqrt(), sample.baskets))
        vectors = unit(vectors + settings.clicks * by_clicks + settings.sessions * by_sessions)
    word_vectors = words.fit(vectors, teaches)
    vectors[is_query] = unit(vectors + BY_WORDS * words.place(word_vectors))[is_query]

    _write_clicks(build, sample, vectors)
    names_a_site = _find_site_names(build, sample, texts) & is_query
    build.insert(tables.TEXT_VECTORS, sample.texts.with_columns(pack(vectors), names_a_site=names_a_site))
    build.insert(tables.WORD_VECTORS, _rows(words.texts, words.of_spellings(word_vectors), users=words.users))
    general = GENERAL_MEANING * np.log(2 * len(texts) + 2) * meaning.word_vectors
    build.insert(tables.GENERAL_WORD_VECTORS, _rows(meaning.words, general))
    if settings.encoder == DEFAULT_ENCODER and words.known_share < LEAST_ENGLISH:
        build.notes.append(
            f"Only {words.known_share:.0%} of the log's words are common English ones. If it is in another language,"
            f' set encoder = "{MULTILINGUAL_ENCODER}" under [vectors] in attention.toml.'
        )


class _Words:
    """The words of the sample's queries, as features of a regression."""

    def __init__(self, sample: Sample, texts: pl.Series, meaning: Meaning) -> None:
        tokens = tokenise(texts.set(sample.texts["supplied"], ""))
        typed = incidence(tokens.query, tokens.word, (len(texts), len(tokens.words)))
        self.texts = tokens.words.texts
        most_used = scale(typed, rows=sample.texts["users"].to_numpy()).max(axis=0).toarray() if typed.nnz else 0
        self.users = np.maximum(np.diff(Matrix(typed.T @ sample.owners).indptr), most_used).astype(np.int32)
        general = Words(meaning.words).keys.rows(tokens.words.joined.value)
        self._prior = (
            GENERAL_MEANING * np.vstack([meaning.word_vectors, np.zeros((1, DIMENSIONS), np.float32)])[general]
        )
        self._prior[~tokens.words.is_content] = 0
        self._read_as = self._respelt(general < 0)
        counts = incidence(tokens.query, self._read_as[tokens.word], typed.shape)
        self._idf = idf(counts)
        self._features = tf_idf(counts, self._idf)
        spelt = (tokens.words.is_content & self.texts.str.contains(r"^\pL+$").to_numpy())[tokens.word]
        self.known_share = float((general[tokens.word[spelt]] >= 0).mean()) if spelt.sum() >= 100 else 1.0

    def fit(self, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return ridge(self._features, vectors, weights, self._prior)

    def place(self, word_vectors: np.ndarray) -> np.ndarray:
        return unit(self._features @ word_vectors)

    def of_spellings(self, word_vectors: np.ndarray) -> np.ndarray:
        """As they are stored: weighed, and a misspelling with its word's."""
        return (word_vectors * self._idf[:, None])[self._read_as]

    def _respelt(self, is_unknown: np.ndarray) -> np.ndarray:
        ranked = pl.DataFrame({"users": self.users, "word": self.texts}).with_row_index()
        common = ranked.filter(pl.col("users") >= MISSPELLING_ODDS).sort(-pl.col("users"), "word")["index"].to_numpy()
        read_as, unknown = np.arange(len(self.texts)), np.flatnonzero(is_unknown)
        near = Vocabulary(self.texts.gather(common)).nearest(self.texts.gather(unknown))
        unknown, meant = unknown[near >= 0], common[near[near >= 0]]
        is_likelier = self.users[meant] >= MISSPELLING_ODDS * self.users[unknown]
        read_as[unknown[is_likelier]] = meant[is_likelier]
        return read_as[read_as]


def _of_items(build: Build, sample: Sample, texts: pl.Series, meaning: Meaning) -> Meaning:
    """Without a log, an item is placed by who has it, and by its text only if that foretells who has it."""
    by_profiles = mean_of_others(sample.baskets, meaning.vectors)
    if (meaning.vectors * unit(by_profiles)).sum(axis=1).mean() >= LEAST_AGREEMENT:
        return meaning._replace(vectors=unit(meaning.vectors + build.settings[Vectors].sessions * by_profiles))
    build.db.execute(f"DELETE FROM {tables.SUBJECT_VECTORS.name}")
    return by_the_log_alone(build, sample, texts)


def _write_clicks(build: Build, sample: Sample, vectors: np.ndarray) -> None:
    clicks = sample.clicks.sqrt()
    shared = np.flatnonzero(np.bincount(clicks.indices, minlength=clicks.shape[1]) > 1)
    clicks = clicks[:, shared]
    means = (clicks.T @ vectors) / (clicks.sum(axis=0) + 1)[:, None]
    build.insert(tables.CLICK_VECTORS, _rows(sample.sites.gather(shared).alias("site"), means))


def _find_site_names(build: Build, sample: Sample, texts: pl.Series) -> np.ndarray:
    """Writes `site_names`, and says which texts only name a site.

    Most clicks on a name go to the site that it spells. Without clicks, a fifth of its users type it as an address.
    """
    names = as_site_names(texts).with_columns(users=sample.texts["users"], clicks=sample.clicks.sum(axis=1))
    cells = sample.clicks.tocoo()
    spelt = sample.sites.str.extract(SITE_NAME).str.replace_all("-", "").gather(cells.col) == names["letters"].gather(
        cells.row
    )
    names = names.with_columns(hits=np.bincount(cells.row, cells.data * spelt.fill_null(False).to_numpy(), len(texts)))
    by_clicks = 2 * pl.sum("hits") > pl.sum("clicks")
    by_address = (5 * pl.col("users").filter("is_address").sum() >= pl.sum("users")) & (pl.sum("clicks") == 0)
    found = names.group_by("letters").agg(users=pl.max("users"), is_site=by_clicks | by_address).filter("is_site")
    build.insert(tables.SITE_NAMES, found.drop("is_site").sort("letters"))
    return (names["is_address"] | names["letters"].is_in(found["letters"].implode())).to_numpy()


def _rows(keys: pl.Series, vectors: np.ndarray, **columns: np.ndarray) -> pl.DataFrame:
    return keys.to_frame().with_columns(pack(vectors), length=lengths(vectors), **columns)
