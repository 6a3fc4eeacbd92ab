"""The steps that give every distinct query its topic.

A query of `text_vectors` goes by its own vector, another of the fitted days by its words and clicks, and one that is
new since the fit by its words alone. The last two kinds are judged in shards, on Dask workers where there are any.
"""

from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.engine.database import among
from attention_assets.engine.shards import Shard, ShardedFrame, shards_for
from attention_assets.engine.step import Build
from attention_assets.language.tokens import tokenise
from attention_assets.numerics.hashing import encoded
from attention_assets.numerics.sparse_rows import incidence, scale
from attention_assets.numerics.vectors import unit, unpack
from attention_assets.stages.topics.references import entries
from attention_assets.stages.topics.routes import Routes, read_routes
from attention_assets.stages.topics.tables import LEARNT_QUERY_TOPICS, QUERY_TOPICS
from attention_assets.stages.topics.tagger import LEANING, Judge
from attention_assets.stages.vectors.settings import Vectors
from attention_assets.stages.vectors.stored import Read, load_subjects, with_words, word_rows
from attention_assets.text import normalise

BYTES_PER_ROW = 1200
"""The memory that a search takes while its shard is tagged."""
VECTORS_AT_ONCE = 8192
_FITTED_SEARCHES = "SELECT least(coalesce(sum(users), 0), (SELECT count(*) FROM window_log)) FROM text_vectors"


class Model(NamedTuple):
    """What a worker needs, as tables."""

    words: pl.DataFrame
    subjects: pl.DataFrame
    centres: pl.DataFrame
    site_names: pl.DataFrame
    sites: pl.DataFrame
    """The length and vector that each site of `click_vectors` adds to a query."""
    leaf_routes: pl.DataFrame
    keyword_routes: pl.DataFrame
    query_routes: pl.DataFrame


def judge_common_queries(build: Build) -> None:
    fitted = build.frame("SELECT text, vector FROM text_vectors WHERE NOT supplied ORDER BY text")
    judge = Judge(*_judges_tables(build.frame))
    parts = fitted.iter_slices(build.rows_at_once(fitted.height, BYTES_PER_ROW))
    for judged in build.each(lambda some: judge.judge(some["text"], unpack(some["vector"])), parts):
        build.insert(LEARNT_QUERY_TOPICS, judged)


def tag_fitted_queries(build: Build) -> None:
    _find_routed_keywords(build)
    judged, keywords = build.frame("FROM learnt_query_topics ORDER BY query"), partial(build.frame, "FROM routed")
    build.insert(QUERY_TOPICS, read_routes(build.frame).apply(judged, keywords, partial(_stored_vectors, build)))
    _tag(
        build,
        """SELECT query, number FROM window_log ANTI JOIN learnt_query_topics USING (query) LEFT JOIN (
            SELECT site, (row_number() OVER (ORDER BY site) - 1)::INTEGER AS number FROM click_vectors) USING (site)""",
        build.value("SELECT count(*) FROM window_log") - build.value(_FITTED_SEARCHES),
        build.frame(
            "SELECT length * $weight::FLOAT AS length, vector FROM click_vectors ORDER BY site",
            weight=build.settings[Vectors].clicks,
        ),
    )
    _block(build)


def tag_new_queries(build: Build) -> None:
    if build.applied_days:
        _find_routed_keywords(build)
        build.db.execute(
            f"CREATE TEMP TABLE untagged AS {new_queries_sql(build, 'query_topics', build.stale('query'))}"
        )
        rows = build.value("SELECT count(*) FROM untagged")
        _tag(build, "SELECT query, NULL::INTEGER AS number FROM untagged", rows, pl.DataFrame())
        _block(build)
    _note_idle_moves(build)


def new_queries_sql(build: Build, table: str, wanted: str = "true") -> str:
    """The distinct queries of the applied days that a table lacks. The large table is scanned, and never hashed."""
    return f"""WITH typed AS MATERIALIZED (
            SELECT DISTINCT query FROM cleaned_log WHERE {among(build.applied_days)} AND {wanted})
        FROM typed ANTI JOIN (SELECT query FROM {table} SEMI JOIN typed USING (query)) USING (query)"""


def _judges_tables(read: Read) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    return word_rows(read), read("FROM subject_vectors"), read("FROM learnt_centres"), read("FROM site_names")


def _find_routed_keywords(build: Build) -> None:
    """Make `routed`: each query with each of its keywords that a correction moves."""
    build.db.execute(
        """CREATE TEMP TABLE routed AS SELECT DISTINCT query, attention FROM query_keywords
        JOIN (SELECT keyword_id, attention FROM keywords SEMI JOIN keyword_routes USING (attention))
        USING (keyword_id)"""
    )


def _stored_vectors(build: Build, queries: pl.Series) -> np.ndarray:
    stored = build.frame(
        "SELECT text, vector FROM text_vectors WHERE NOT supplied AND text IN (SELECT unnest($texts::TEXT[]))",
        texts=queries.to_list(),
    )
    rows = queries.to_frame("text").join(stored, on="text", how="left", maintain_order="left")
    return load_subjects(build.frame).lean(unpack(rows["vector"]), LEANING)


def _tag(build: Build, clicks: str, rows: int, sites: pl.DataFrame) -> None:
    """`clicks` is SQL for about so many rows: each query with the `number` of each site that it led to, or NULL."""
    shards = shards_for(build, rows, BYTES_PER_ROW)
    queries, keywords = (
        shards.send(f"SELECT hash(query) % {len(shards)} AS shard, * FROM {name}") for name in (f"({clicks})", "routed")
    )
    if not any(queries[shard].height for shard in shards):
        return
    for name, table in Model(*_judges_tables(build.frame), sites, *read_routes(build.frame))._asdict().items():
        with (build.scratch / name).open("wb") as file:
            table.write_ipc(file)
    for tagged in build.stream(partial(_tag_shard, build.scratch, queries, keywords), shards):
        build.insert(QUERY_TOPICS, tagged)
    _load.cache_clear()


@lru_cache(maxsize=1)
def _load(folder: Path) -> tuple[Judge, Routes, np.ndarray | None]:
    """Once for all the shards that a worker gets."""
    model = Model(*(pl.read_ipc((folder / name).read_bytes()) for name in Model._fields))
    sites = unpack(model.sites["vector"]) * model.sites["length"].to_numpy()[:, None] if model.sites.width else None
    routes = Routes(model.leaf_routes, model.keyword_routes, model.query_routes)
    return Judge(model.words, model.subjects, model.centres, model.site_names), routes, sites


def _tag_shard(folder: Path, all_clicks: ShardedFrame, keywords: ShardedFrame, shard: Shard) -> pl.DataFrame:
    (judge, routes, sites), clicks = _load(folder), all_clicks[shard]
    query, queries = encoded(clicks["query"])
    vectors = judge.words.embed(tokens := tokenise(queries))
    if sites is not None:
        site = clicks["number"].fill_null(-1).to_numpy()
        led_to = incidence(query[site >= 0], site[site >= 0], (len(queries), len(sites)))
        clicked = np.flatnonzero(np.diff(led_to.indptr))
        led_to = scale(led_to, rows=1 / np.maximum(led_to.sum(axis=1), 1))
        for rows in np.array_split(clicked, 1 + len(clicked) // VECTORS_AT_ONCE):
            vectors[rows] = with_words(unit((by_words := vectors[rows]) + led_to[rows] @ sites), by_words)
    return judge.corrected(queries, vectors, routes, lambda: keywords[shard], tokens)


def _block(build: Build) -> None:
    """A blocked keyword, as a query, has no topic."""
    if blocked := [normalise(keyword) for keyword in build.overrides.blocked_keywords]:
        build.db.execute(
            f"""UPDATE warehouse.main.query_topics
            SET topic_id = NULL, confidence = 0, similarity = NULL, correction = 'blocked_keywords'
            WHERE query IN (SELECT unnest(?)) AND applied = {not build.is_fit}""",
            [blocked],
        )


def _note_idle_moves(build: Build) -> None:
    if not (moved := {normalise(entry.key): entry for entry in entries(build, "query_topics")}):
        return
    blocked = {normalise(keyword) for keyword in build.overrides.blocked_keywords}
    found = build.frame("SELECT query FROM query_topics WHERE query IN (SELECT unnest($moved))", moved=[*moved])
    for query, entry in moved.items():
        if query in blocked:
            build.notes.append(entry.note("has no effect, since its query is in blocked_keywords; remove one of them"))
        elif query not in found["query"]:
            build.notes.append(entry.note("matches no query of the log; only `attention tag` applies it for now"))
