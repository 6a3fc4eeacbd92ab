"""Giving queries their topics. The build, the API and an exported model all do it here.

`Learnt` is the fitted model as tables, and `Tagger` applies it. `load_model` must not import a database or an encoder.
"""

import io
import zipfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from attention_assets.errors import UserError
from attention_assets.language.tokens import SiteNames, Tokens, tokenise
from attention_assets.language.word_vectors import Subjects, WordVectors
from attention_assets.numerics.hashing import Keys, hash_texts
from attention_assets.numerics.neighbours import two_best
from attention_assets.numerics.vectors import Directions, blocks, softmax, unpack
from attention_assets.stages.topics.categoriser import KNOWN_CATEGORIES, Centres
from attention_assets.stages.topics.routes import Routes, keywords_by_phrase, read_phrases, read_routes
from attention_assets.stages.topics.views import OTHER
from attention_assets.stages.vectors.stored import Read, word_rows
from attention_assets.text import normalise_all

LEANING = 0.35
"""A query moves only this share as far toward its general subjects as a leaf does, so that its detail still counts."""
LEAST_SIMILARITY = 0.27
"""A query with a lower cosine similarity to every leaf gets no topic."""
EVEN_ODDS, SPREAD = 0.52, 0.1
"""The similarity at which a leaf fits half the time, and how much more makes the odds e times better."""
TEMPERATURE = 0.04
"""A rival top topic that is only this much less like the query is e times less likely."""
LONGEST_QUERY = 1000
"""Only so many characters of a query are read."""
AT_ONCE = 50_000
"""So many queries are embedded together."""
_PLACED = ["topic_id", "confidence", "similarity", "runner_up_id", "runner_up_similarity"]
JUDGED = "SELECT query, topic_id, confidence, kind FROM query_topics"
MODEL_FORMAT = b"attention-assets model 2"
UNCORRECTED_FORMAT = b"attention-assets model 1"
"""It ends with `Learnt.queries`."""


class Leaves:
    """The centres of the leaf topics. A vector belongs to the nearest."""

    def __init__(self, rows: pl.DataFrame, subjects: Subjects) -> None:
        """`rows` has topic_id, top_id and vector."""
        self._subjects = subjects
        rows = rows.sort("top_id", "topic_id")
        self._ids = rows["topic_id"].to_numpy()
        self._bounds = np.flatnonzero(np.diff(rows["top_id"].to_numpy(), prepend=-1, append=-2))
        self._centres = Directions(unpack(rows["vector"]))

    def place(self, vectors: np.ndarray) -> pl.DataFrame:
        """topic_id, confidence, similarity, runner_up_id and runner_up_similarity for each vector."""
        # Setting nulls from a mask is much quicker than an expression, which matters for a single query.
        columns = zip(_PLACED, self._place(vectors), strict=True)
        return pl.DataFrame(pl.Series(name, pa.array(values, mask=values == -1)) for name, values in columns)

    def _place(self, vectors: np.ndarray) -> list[np.ndarray]:
        """The columns of `place`, with -1 for none."""
        if not len(self._ids):
            nobody, nothing = np.full(len(vectors), -1, np.int32), np.full(len(vectors), -1, np.float32)
            return [nobody, nothing + 1, nothing, nobody, nothing]
        found = (self._nearest(self._subjects.lean(vectors[block], LEANING)) for block in blocks(len(vectors)))
        leaves, cosines, beats_rivals = (np.concatenate(pieces) for pieces in zip(*found, strict=True))
        (best, second), (similarity, rival) = leaves.T, cosines.T
        discounted = similarity - self._subjects.inflation / 2
        fits = discounted >= LEAST_SIMILARITY
        # Confidence is the chance that the top topic beats its rivals, times the chance that the leaf fits at all.
        confidence = beats_rivals / (1 + np.exp((EVEN_ODDS - discounted) / SPREAD))
        second, rival = np.where(fits, second, best), np.where(fits, rival * (second != best), similarity)
        return [
            np.where(fits, self._ids[best], -1),
            np.where(fits, confidence.round(3), 0),
            np.where(fits, similarity.round(3), -1),
            np.where(rival > 0, self._ids[second], -1),
            np.where(rival > 0, rival.round(3), -1),
        ]

    def _nearest(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each vector's two nearest leaves, their cosines, and the chance that its top topic beats the others."""
        # Only the few scores that matter are divided by their row's length.
        scores, lengths = self._centres.projections(vectors)
        leaves, by_top = two_best(scores, self._bounds)
        cosines = np.take_along_axis(scores, leaves, axis=1) / lengths[:, None]
        return leaves, cosines, softmax(by_top / lengths[:, None], TEMPERATURE).max(axis=1)


class Learnt(NamedTuple):
    """All that tagging needs, as tables."""

    words: pl.DataFrame
    subjects: pl.DataFrame
    leaves: pl.DataFrame
    """topic_id, name, top_id, top_name and vector."""
    site_names: pl.DataFrame
    queries: pl.DataFrame
    """query, topic_id, confidence and kind of queries that the build judged with their clicks and sessions."""
    centres: pl.DataFrame
    """The rows of `learnt_centres`. Queries are judged by these, and then corrected by the rest."""
    phrases: pl.DataFrame
    leaf_routes: pl.DataFrame
    keyword_routes: pl.DataFrame
    query_routes: pl.DataFrame
    category_centres: pl.DataFrame = pl.DataFrame()
    """Empty without categories, and in a file from before there were any."""
    query_categories: pl.DataFrame = pl.DataFrame()
    """query, category and confidence, as `queries` has for topics, and of the examples in `categories.csv`."""


class Judge:
    """Gives queries their nearest learnt leaf, before any correction."""

    def __init__(
        self, words: pl.DataFrame, subjects: pl.DataFrame, centres: pl.DataFrame, site_names: pl.DataFrame
    ) -> None:
        self.words, self._subjects = WordVectors(words), Subjects(subjects)
        self._site_names = Keys(hash_texts(site_names["letters"]).value)
        self._leaves = Leaves(centres, self._subjects)

    def judge(self, queries: pl.Series, vectors: np.ndarray, tokens: Tokens | None = None) -> pl.DataFrame:
        """The rows of `learnt_query_topics` for normalised queries with these vectors, and perhaps their tokens."""
        names = SiteNames(tokens or tokenise(queries))
        is_site = names.is_address | (self._site_names.rows(names.keys()) >= 0)
        kind = pl.Series(["subject", "site"]).gather(is_site.astype(np.int8))
        return self._leaves.place(vectors).with_columns(query=queries, kind=kind)

    def corrected(
        self,
        queries: pl.Series,
        vectors: np.ndarray,
        routes: Routes,
        keywords: Callable[[], pl.DataFrame],
        tokens: Tokens | None,
    ) -> pl.DataFrame:
        """The rows of `query_topics` for distinct normalised queries. `keywords` gives query and attention."""

        def vectors_of(some: pl.Series) -> np.ndarray:
            return self._subjects.lean(vectors[queries.is_in(some.implode()).to_numpy()], LEANING)

        return routes.apply(Judge.judge(self, queries, vectors, tokens), keywords, vectors_of)


class Tagger(Judge):
    def __init__(self, learnt: Learnt) -> None:
        super().__init__(learnt.words, learnt.subjects, learnt.centres, learnt.site_names)
        self._routes = Routes(learnt.leaf_routes, learnt.keyword_routes, learnt.query_routes)
        self.learnt = learnt
        self._names = learnt.leaves.select("topic_id", "name", "top_id", "top_name")
        centres = learnt.category_centres
        self.categories = Centres(centres, Subjects(learnt.subjects)) if centres.height else None

    def judge(self, queries: pl.Series, vectors: np.ndarray, tokens: Tokens | None = None) -> pl.DataFrame:
        """The rows of `query_topics` for distinct normalised queries with these vectors."""
        keywords = partial(keywords_by_phrase, queries, self.learnt.phrases)
        return self.corrected(queries, vectors, self._routes, keywords, tokens)

    def tag(
        self,
        queries: str | Iterable[str | None],
        known: pl.DataFrame | None = None,
        categorised: pl.DataFrame | None = None,
    ) -> pl.DataFrame:
        """A row for each query, in order: query, topic_id, name, confidence, kind, top_id and top_name.

        With categories, there are category and category_confidence too. `known` and `categorised` stand in for the
        queries that the model holds.
        """
        given = as_texts(queries)
        asked = as_asked(given).to_frame("query")
        known = (self.learnt.queries if known is None else known).join(asked, on="query", how="semi")
        unseen = asked["query"].unique().sort()
        unseen = unseen.filter(~unseen.is_in(known["query"].implode()))
        batches = (unseen.slice(start, AT_ONCE) for start in range(0, len(unseen), AT_ONCE))
        judged = [
            self.judge(batch, self.words.embed(tokens), tokens).select(known.columns)
            for batch in batches
            for tokens in [tokenise(batch)]
        ]
        tagged = (
            asked.join(
                pl.concat([known, *judged], how="vertical_relaxed"), on="query", how="left", maintain_order="left"
            )
            .join(self._names, on="topic_id", how="left", maintain_order="left")
            .with_columns(
                pl.col("name", "top_name").fill_null(OTHER), pl.col("confidence").cast(float).round(3), query=given
            )
            .select("query", "topic_id", "name", "confidence", "kind", "top_id", "top_name")
        )
        if self.categories is None:
            return tagged
        categorised = self.learnt.query_categories if categorised is None else categorised
        return tagged.hstack(self.categories.tag(asked["query"], categorised, self.words))


def as_texts(queries: str | Iterable[str | None]) -> pl.Series:
    texts = queries if isinstance(queries, pl.Series) else [queries] if isinstance(queries, str) else list(queries)
    return pl.Series("query", texts, pl.String, strict=False)


def as_asked(queries: pl.Series) -> pl.Series:
    """The queries in the form that the tables have."""
    return normalise_all(queries.fill_null("").str.head(LONGEST_QUERY))


def save_model(learnt: Learnt, file: IO[bytes]) -> None:
    """Write the model as a zip of Parquet files, so that loading it runs no code."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = MODEL_FORMAT
        for name, rows in learnt._asdict().items():
            rows.write_parquet(written := io.BytesIO())
            archive.writestr(zipfile.ZipInfo(f"{name}.parquet"), written.getvalue())


def load_model(path: Path | str) -> Tagger:
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            if archive.comment in (MODEL_FORMAT, UNCORRECTED_FORMAT):
                parts = {Path(name).stem: pl.read_parquet(archive.read(name)) for name in archive.namelist()}
                if archive.comment == UNCORRECTED_FORMAT:
                    parts |= dict.fromkeys(["phrases", *Routes._fields], pl.DataFrame()) | {"centres": parts["leaves"]}
                return Tagger(Learnt(*((Learnt._field_defaults | parts)[name] for name in Learnt._fields)))
    except (zipfile.BadZipFile, KeyError, pl.exceptions.PolarsError):
        pass
    raise UserError(f"{path} is not a whole model of this version; write one with `attention export model`.")


def read_learnt(read: Read, min_users: int | None = None, words: pl.DataFrame | None = None) -> Learnt:
    """Read the model. With `min_users` it is fit to share and holds the queries of so many users; else it has none."""
    least = min_users or 0
    shared = f"query IN (SELECT text FROM text_vectors WHERE NOT supplied AND users >= {least:d})" if least else "false"
    return Learnt(
        word_rows(read, least) if words is None else words,
        read("FROM subject_vectors ORDER BY title"),
        read(
            f"""WITH named AS (
                SELECT topic_id, if(name_users < {least:d}, 'Topic ' || topic_id, name) AS name FROM louvain_hierarchy)
            SELECT c.topic_id, leaf.name, top_id, top.name AS top_name, vector FROM topic_centres c
            JOIN named leaf USING (topic_id) JOIN named top ON top.topic_id = top_id ORDER BY c.topic_id"""
        ),
        read(f"SELECT letters FROM site_names WHERE users >= {least:d} ORDER BY 1"),
        read(f"{JUDGED} WHERE {shared} ORDER BY query"),
        read("FROM learnt_centres ORDER BY topic_id"),
        read_phrases(read, least),
        *read_routes(read, least),
        read("FROM category_centres ORDER BY ALL"),
        read(f"SELECT query, category, confidence FROM {KNOWN_CATEGORIES} WHERE is_given OR {shared} ORDER BY query"),
    )
