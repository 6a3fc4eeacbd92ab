"""What the tasks that parse files share. They may run on another machine, and hand their rows over as Parquet."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

from attention_assets.folder import replacing
from attention_assets.stages.ingest.store import Forgotten


def connect() -> duckdb.DuckDBPyConnection:
    """It works on one block at a time, on one thread, and writes nothing."""
    config = {"autoinstall_known_extensions": False, "threads": 1, "memory_limit": "1GB", "temp_directory": ""}
    db = duckdb.connect(config=config)  # type: ignore[arg-type]
    db.execute("SET enable_progress_bar = false")
    return db


def is_forgotten(users: pl.Series, forgotten: Forgotten) -> pl.Series:
    if not forgotten.entries:
        return pl.repeat(False, len(users), eager=True)
    with connect() as db:
        db.register("users", users.unique().to_frame("id").to_arrow())
        found = db.sql(f"SELECT id FROM users WHERE {forgotten.sql('id')}").pl()["id"]
    return users.is_in(found.implode()).fill_null(False)


def read_ahead(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same blocks, each made on another thread while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def write_blocks(blocks: Iterable[pl.DataFrame], schema: pl.Schema, target: Path) -> int:
    """Returns the number of rows."""
    rows = 0
    arrow_schema = pl.DataFrame(schema=schema).to_arrow().schema
    # Trying dictionaries on free text would take longer than all the rest of the writing.
    options = {"compression": "lz4", "use_dictionary": False, "write_statistics": ["log_date"]}
    with replacing(target) as partial, pq.ParquetWriter(partial, arrow_schema, **options) as writer:
        for block in blocks:
            writer.write_table(block.select(schema.names()).cast(schema).to_arrow())
            rows += block.height
    return rows
