"""The step `synset_map`: each day's queries with their senses. A query is disambiguated once, and then cached."""

from collections.abc import Iterator
from functools import cache, partial

import polars as pl
import pyarrow as pa

from attention_assets.engine.step import LEAST_ROWS, Build
from attention_assets.stages.keywords.settings import Senses
from attention_assets.stages.keywords.tables import SYNSET_MAP, TAGGED_QUERIES
from attention_assets.stages.keywords.tagging import tag
from attention_assets.wordnet.lexicon import load_lexicon

BYTES_PER_QUERY = 800


def build_synset_map(build: Build) -> None:
    work = partial(tag_batch, settings=build.settings[Senses])
    # WordNet and the kernels load while the database looks for new queries.
    loading = build.map(work, [pl.DataFrame(schema={"query": pl.String})])
    # The range lets DuckDB skip other days unread.
    these_days = f"log_date BETWEEN '{build.days[0]}' AND '{build.days[-1]}' AND log_date IN (FROM build_days)"
    build.db.execute("DELETE FROM tagged_queries WHERE version != ?", [build.version])
    build.db.execute(
        f"""CREATE TEMP TABLE day_queries AS SELECT DISTINCT log_date, query FROM cleaned_log WHERE {these_days};
        -- A cached query stays only while the day it was met on still has it, so nothing erased lives on here.
        DELETE FROM tagged_queries t WHERE {these_days}
            AND NOT EXISTS (FROM day_queries d WHERE d.log_date = t.log_date AND d.query = t.query);
        CREATE TEMP TABLE met_on_other_days AS
        SELECT query, senses FROM tagged_queries SEMI JOIN day_queries USING (query) WHERE NOT ({these_days});
        CREATE TEMP VIEW cached AS
        FROM met_on_other_days UNION ALL SELECT query, senses FROM tagged_queries WHERE {these_days};
        CREATE TEMP TABLE new_queries AS
        SELECT query, max(log_date) AS log_date FROM day_queries ANTI JOIN cached USING (query) GROUP BY 1"""
    )
    count = build.value("SELECT count(*) FROM new_queries")
    build.progress(f"disambiguating {count:,} new queries")
    next(loading)
    for tagged in build.stream(work, _batches(build, count)):
        build.insert(TAGGED_QUERIES, tagged.with_columns(version=pl.lit(build.version)))
    register_synsets(build)
    build.insert(
        SYNSET_MAP,
        """SELECT log_date, query, first_word, last_word, name AS synset, support
        FROM (SELECT d.*, unnest(senses, recursive := true) FROM day_queries d JOIN cached USING (query))
        JOIN synsets USING (synset)""",
    )


def tag_batch(batch: pl.DataFrame, settings: Senses) -> pl.DataFrame:
    senses = tag(batch["query"], settings).group_by(row=pl.col("query").cast(pl.UInt32))
    listed = senses.agg(senses=pl.struct(pl.exclude("query")))
    return batch.with_row_index("row").join(listed, on="row", how="left").drop("row")


def register_synsets(build: Build) -> None:
    """The view `synsets`: each one's number, name and part of speech."""
    build.db.register("synsets", _synsets())


@cache
def _synsets() -> pa.Table:
    names = pl.DataFrame({"name": load_lexicon().names, "pos": load_lexicon().pos.tolist()}).with_row_index("synset")
    return names.cast({"synset": pl.Int32}).to_arrow()


def _batches(build: Build, count: int) -> Iterator[pl.DataFrame]:
    # A cluster shares the rows that this machine's threads would have had in hand.
    slots = max(build.workers().slots, build.threads)
    size = max(build.rows_at_once(count, BYTES_PER_QUERY) * build.threads // slots, LEAST_ROWS)
    numbers = build.value("SELECT coalesce(min(rowid), 0) FROM new_queries")
    for start in range(numbers, numbers + count, size):
        yield build.frame("FROM new_queries WHERE rowid >= $start AND rowid < $end", start=start, end=start + size)
