"""Work that is larger than memory: rows are dealt to parts on disk, and a few parts are worked on at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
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


@dataclass(frozen=True)
class Part:
    """Frames by name. They are mapped from their files, so only what is used is read."""

    number: int
    folder: Path

    def __getitem__(self, name: str) -> pl.DataFrame:
        with pa.memory_map(str(self.path(name))) as file:
            return pl.DataFrame(pa.ipc.open_stream(file).read_all()).rechunk()

    def __setitem__(self, name: str, frame: pl.DataFrame) -> None:
        self.drop(name)
        rows = frame.rechunk().to_arrow()
        with pa.ipc.new_stream(self.path(name), rows.schema) as file:
            file.write_table(rows)

    def drop(self, name: str) -> None:
        """A frame that is still in use keeps its rows, as it would not if its file were overwritten."""
        self.path(name).unlink(missing_ok=True)

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.{self.number}"


class Parts:
    def __init__(self, build: Build, count: int) -> None:
        self.build, folder = build, Path(mkdtemp(dir=build.scratch))
        self._parts = [Part(number, folder) for number in range(count)]

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[Part]:
        return iter(self._parts)

    def bounds(self, sizes: np.ndarray) -> np.ndarray:
        return even_bounds(sizes, len(self))

    def send(self, name: str, sql: str, by: str = "part", bounds: np.ndarray | None = None, **parameters: Any) -> None:
        """Give the rows of a query to the parts, in order: to the one in the column `by`, or whose bounds hold that."""
        # Left open by a failure, the reader would keep the transaction from rolling back.
        with self.build.db.sql(sql, params=parameters).to_arrow_reader(SENT_AT_ONCE) as batches:
            tables = chain([batches.schema.empty_table()], (pa.table(batch) for batch in batches))
            self._append(name, self.build.each(partial(self._cut, by, bounds), tables))

    def regroup(
        self, name: str, work: Callable[[Part], pl.DataFrame], by: str = "part", bounds: np.ndarray | None = None
    ) -> None:
        """The same for the rows that `work` makes of each part."""
        self._append(name, self.map(lambda part: self._cut(by, bounds, work(part).to_arrow())))

    def map(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        return self.build.each(work, self._parts)

    def visit(self, work: Callable[[Part], Any]) -> None:
        for _ in self.map(work):
            pass

    def collect(self, view: str, work: Callable[[Part], pl.DataFrame]) -> None:
        """Show the database all the frames that `work` returns, as a temporary view with the column `part` added."""

        def write(part: Part) -> str:
            path = part.path(f"{view}.parquet")
            frame = work(part).with_columns(part=pl.lit(part.number, pl.Int32))
            pq.write_table(frame.to_arrow(), path, compression="none", use_dictionary=["part"], write_statistics=False)
            return literal(literal_path(path))

        files = ", ".join(self.map(write))
        self.build.db.execute(
            f"CREATE OR REPLACE TEMP VIEW {view} AS FROM read_parquet([{files}], hive_partitioning = false)"
        )

    def _cut(self, by: str, bounds: np.ndarray | None, rows: pa.Table) -> tuple[pa.RecordBatch, np.ndarray]:
        """The rows sorted by part, and where each part's end."""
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

    def _append(self, name: str, sorted_batches: Iterator[tuple[pa.RecordBatch, np.ndarray]]) -> None:
        """A file is open only while it is written, since there may be more parts than a process may have open."""
        for number, (batch, ends) in enumerate(sorted_batches):
            for part, start, end in zip(self, [0, *ends], ends, strict=False):
                if number == 0:
                    part.drop(name)
                    part.path(name).write_bytes(batch.schema.serialize())
                if end > start:
                    with part.path(name).open("ab") as file:
                        file.write(batch[start:end].serialize())


def parts_for(build: Build, rows: int, bytes_per_row: int) -> Parts:
    """No result may depend on their number, which follows the memory and the threads."""
    return Parts(build, max(-(-rows // build.rows_at_once(rows, bytes_per_row)), 1))


def even_bounds(sizes: np.ndarray, parts: int) -> np.ndarray:
    """For numbered things of these sizes, the first of each of so many even parts, and the end of the last.

    >>> even_bounds(np.array([4, 1, 1, 2]), 2).tolist()
    [0, 1, 4]
    """
    ends = np.cumsum(sizes, dtype=np.int64)
    shares = np.arange(1, parts) * (ends[-1] if len(ends) else 0) // parts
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
