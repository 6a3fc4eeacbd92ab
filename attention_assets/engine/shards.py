"""Work that is larger than memory: rows are split into shards on disk, and a few shards are worked on at a time.

`Shards` runs a function on each `Shard`. Rows that outlive one such call wait in a `ShardedFrame`, which is returned
by whatever makes it and passed to whatever needs it:

    shards = shards_for(build, rows, bytes_per_row)
    clicks = shards.send("SELECT user_number, site FROM ...", "user_number", bounds)
    counts = shards.collect(lambda shard: clicks[shard].group_by("site").len())
    build.frame(f"SELECT site, sum(len) FROM {counts} GROUP BY site")
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from attention_assets.engine.database import literal
from attention_assets.engine.step import Build
from attention_assets.folder import literal_path

Result = TypeVar("Result")

SENT_AT_ONCE = 250_000
"""The rows of a query that are split into shards in one task."""


@dataclass(frozen=True)
class Shard:
    number: int


@dataclass(frozen=True)
class ShardedFrame:
    """One frame on disk for each shard: `frame[shard]`. The file is mapped, so only what is used is read."""

    folder: Path

    def __getitem__(self, shard: Shard) -> pl.DataFrame:
        with pa.memory_map(str(self.path(shard))) as file:
            return pl.DataFrame(pa.ipc.open_stream(file).read_all()).rechunk()

    def __setitem__(self, shard: Shard, frame: pl.DataFrame) -> None:
        self.drop(shard)
        rows = frame.rechunk().to_arrow()
        with pa.ipc.new_stream(self.path(shard), rows.schema) as file:
            file.write_table(rows)

    def drop(self, shard: Shard) -> None:
        """A frame that is still in use keeps its rows, as it would not if its file were overwritten."""
        self.path(shard).unlink(missing_ok=True)

    def path(self, shard: Shard) -> Path:
        return self.folder / str(shard.number)


class Shards:
    """A fixed number of shards. The `work` that their methods take runs in threads, so it may not use `build.db`."""

    def __init__(self, build: Build, count: int) -> None:
        self.build, self._count = build, count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Shard]:
        return map(Shard, range(self._count))

    def bounds(self, sizes: np.ndarray) -> np.ndarray:
        return even_bounds(sizes, len(self))

    def new_frame(self) -> ShardedFrame:
        """An empty handle, for `work` that makes several frames at once."""
        return ShardedFrame(Path(mkdtemp(dir=self.build.scratch)))

    def send(self, sql: str | list[str], by: str = "shard", bounds: np.ndarray | None = None) -> ShardedFrame:
        """Split the rows of queries, in order. Each goes to the shard in its column `by`, or whose bounds hold that."""

        def tables() -> Generator[pa.Table, None, None]:
            for query in [sql] if isinstance(sql, str) else sql:
                with self.build.db.sql(query).to_arrow_reader(SENT_AT_ONCE) as batches:
                    yield batches.schema.empty_table()
                    yield from map(pa.table, batches)

        # Left open by a failure, a reader would keep the transaction from rolling back.
        with closing(tables()) as found:
            return self._append(self.build.each(partial(self._cut, by, bounds), found))

    def regroup(
        self, work: Callable[[Shard], pl.DataFrame], by: str = "shard", bounds: np.ndarray | None = None
    ) -> ShardedFrame:
        """Split the rows that `work` makes of each shard, as `send` does."""
        return self._append(self.map(lambda shard: self._cut(by, bounds, work(shard).to_arrow())))

    def gather(self, frames: Iterable[pl.DataFrame]) -> ShardedFrame:
        """Split the rows of these frames, by their column `shard`."""
        return self._append(self._cut("shard", None, frame.to_arrow()) for frame in frames)

    def map(self, work: Callable[[Shard], Result]) -> Iterator[Result]:
        return self.build.each(work, self)

    def visit(self, work: Callable[[Shard], Any]) -> None:
        for _ in self.map(work):
            pass

    def store(self, work: Callable[[Shard], pl.DataFrame]) -> ShardedFrame:
        """Keep the frame that `work` makes of each shard."""
        frame = self.new_frame()
        self.visit(lambda shard: frame.__setitem__(shard, work(shard)))
        return frame

    def collect(self, work: Callable[[Shard], pl.DataFrame]) -> str:
        """SQL, to follow FROM or JOIN, for all the frames that `work` returns, with the column `shard` added."""
        files = self.new_frame()

        def write(shard: Shard) -> str:
            path, rows = files.path(shard), work(shard).with_columns(shard=pl.lit(shard.number, pl.Int32))
            pq.write_table(rows.to_arrow(), path, compression="none", use_dictionary=["shard"], write_statistics=False)
            return literal(literal_path(path))

        return f"read_parquet([{', '.join(self.map(write))}], hive_partitioning = false)"

    def _cut(self, by: str, bounds: np.ndarray | None, rows: pa.Table) -> tuple[pa.RecordBatch, np.ndarray]:
        """The rows sorted by shard, and where each shard's rows end."""
        numbers = rows[by].to_numpy()
        if bounds is None:
            rows = rows.drop_columns(by)
        else:
            numbers = np.searchsorted(bounds[1:-1], numbers, side="right")
        # Small integers sort by radix.
        numbers = numbers.astype(np.min_scalar_type(len(self)))
        rows = rows.take(np.argsort(numbers, kind="stable"))
        batch = pa.record_batch([column.combine_chunks() for column in rows.columns], rows.schema)
        return batch, np.cumsum(np.bincount(numbers, minlength=len(self)))

    def _append(self, sorted_batches: Iterator[tuple[pa.RecordBatch, np.ndarray]]) -> ShardedFrame:
        """A file is open only while it is written, since there may be more shards than a process may have open."""
        frame = self.new_frame()
        for number, (batch, ends) in enumerate(sorted_batches):
            for shard, start, end in zip(self, [0, *ends], ends, strict=False):
                if number == 0:
                    frame.path(shard).write_bytes(batch.schema.serialize())
                if end > start:
                    with frame.path(shard).open("ab") as file:
                        file.write(batch[start:end].serialize())
        return frame


def shards_for(build: Build, rows: int, bytes_per_row: int) -> Shards:
    """Enough shards for these rows. Their number follows the memory and the threads, so no result may depend on it."""
    return Shards(build, max(-(-rows // build.rows_at_once(rows, bytes_per_row)), 1))


def even_bounds(sizes: np.ndarray, count: int) -> np.ndarray:
    """Split numbered items of these sizes into even ranges: the first item of each, and the end of the last.

    >>> even_bounds(np.array([4, 1, 1, 2]), 2).tolist()
    [0, 1, 4]
    """
    ends = np.cumsum(sizes, dtype=np.int64)
    shares = np.arange(1, count) * (ends[-1] if len(ends) else 0) // count
    return np.concatenate([[0], np.searchsorted(ends, shares, side="right"), [len(sizes)]])


def add_up(counts: Iterable[tuple[np.ndarray, np.ndarray | int]], size: int) -> np.ndarray:
    """The total for each of so many items, from pairs of items and their counts.

    >>> add_up([(np.array([2, 0]), np.array([5, 1])), (np.array([2]), 1)], 3).tolist()
    [1, 0, 6]
    """
    total = np.zeros(size, np.int64)
    for items, numbers in counts:
        np.add.at(total, items, np.asarray(numbers, np.int64))
    return total
