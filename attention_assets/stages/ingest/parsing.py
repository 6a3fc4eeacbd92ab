"""The task of parsing one file, which logs and profiles share."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

from attention_assets.engine.database import ROW_GROUP
from attention_assets.folder import DataFolder, replacing
from attention_assets.stages.ingest.addresses import (
    canonical,
    hashed,
    holds_address,
    load_salt,
    new_salt,
    refuse_lost_salt,
    save_salt,
)
from attention_assets.stages.ingest.nested import block_database
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.store import Forgotten


@dataclass(frozen=True)
class Parse:
    """The task of parsing one log or profile file. It may run on another machine, so its result is Parquet."""

    source: Source
    zone: str
    forgotten: Forgotten
    target: Path
    has_spare_threads: bool = False
    """There are fewer files than threads."""
    salt: str = field(default_factory=new_salt, repr=False)

    def read_ahead(self, blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The same blocks. With a spare thread, each is made while the caller works on the one before."""
        if not self.has_spare_threads:
            yield from blocks
            return
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, blocks, None)
            while (block := coming.result()) is not None:
                coming = pool.submit(next, blocks, None)
                yield block

    def stored_ids(self, ids: pl.Series, are_addresses: bool = False) -> tuple[pl.Series, pl.Series]:
        """The ids with each address hashed, and whether each is forgotten, under either spelling."""
        addresses = (ids.drop_nulls() if are_addresses else ids.filter(holds_address(ids))).unique()
        if addresses.is_empty():
            return ids, self._is_forgotten(ids)
        self.source.has_addresses = True
        stored = ids.replace(addresses, [hashed(address, self.salt) for address in addresses])
        plain = ids.replace(addresses, [*map(canonical, addresses)]) if self.forgotten.entries else ids
        return stored, self._is_forgotten(stored) | self._is_forgotten(plain)

    def _is_forgotten(self, users: pl.Series) -> pl.Series:
        if not self.forgotten.entries:
            return pl.repeat(False, len(users), eager=True)
        with block_database() as db:
            db.register("users", users.unique().to_frame("id").to_arrow())
            found = db.sql(f"SELECT id FROM users WHERE {self.forgotten.sql('id')}").pl()["id"]
        return users.is_in(found.implode()).fill_null(False)

    def write(self, blocks: Iterator[pl.DataFrame], schema: pl.Schema) -> int:
        """Write the target, and return the number of rows. A row with a `reason` keeps nothing else but its line."""
        rows, arrow_schema = 0, pl.DataFrame(schema=schema).to_arrow().schema
        blanked = pl.when(pl.col("reason").is_null()).then(pl.exclude("line", "reason")).name.keep()
        # Trying dictionaries on free text would take longer than all the rest of the writing.
        options = {"compression": "lz4", "use_dictionary": False, "write_statistics": ["log_date"]}
        with replacing(self.target) as partial, pq.ParquetWriter(partial, arrow_schema, **options) as writer:
            for block in _joined(self.read_ahead(blocks), schema):
                block = block.with_columns(blanked) if block["reason"].count() else block
                writer.write_table(block.to_arrow())
                rows += block.height
        return rows


def _joined(blocks: Iterator[pl.DataFrame], schema: pl.Schema) -> Iterator[pl.DataFrame]:
    """In blocks that fill one of DuckDB's row groups. It loads smaller ones on a single thread."""
    waiting: list[pl.DataFrame] = []
    for block in blocks:
        waiting.append(block.select(schema.names()).cast(schema))
        if sum(map(len, waiting)) >= ROW_GROUP:
            yield pl.concat(waiting)
            waiting = []
    if waiting:
        yield pl.concat(waiting)


class Salt:
    """The folder's salt for addresses. Each task is handed it, and a new one is saved only if a file has addresses."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder, self._saved = folder, load_salt(folder)
        self.value = self._saved or new_salt()

    def keep_if_used(self, parsed: list[Source], db: duckdb.DuckDBPyConnection) -> None:
        if not self._saved and any(source.has_addresses for source in parsed):
            refuse_lost_salt(self._folder, db, [source.name for source in parsed])
            save_salt(self._folder, self.value)
            self._saved = self.value
