"""Frames by name, for each shard of the log."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from attention_assets.engine.shards import Shard, ShardedFrame, Shards


class Part:
    def __init__(self, shard: Shard, frames: dict[str, ShardedFrame]) -> None:
        self.shard, self.frames = shard, frames

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.frames[name][self.shard]

    def __setitem__(self, name: str, frame: pl.DataFrame) -> None:
        self.frames[name][self.shard] = frame

    def drop(self, name: str) -> None:
        self.frames[name].drop(self.shard)


class Parts:
    def __init__(self, shards: Shards) -> None:
        self.shards, self.build, self.bounds = shards, shards.build, shards.bounds
        folder = shards.new_frame().folder

        class Frames(dict[str, ShardedFrame]):
            def __missing__(self, name: str) -> ShardedFrame:
                (folder / name).mkdir(exist_ok=True)
                return ShardedFrame(folder / name)

        self.frames = Frames()

    def __iter__(self) -> Iterator[Part]:
        return (Part(shard, self.frames) for shard in self.shards)

    def send(self, name: str, sql: str, by: str = "part", bounds: Any = None) -> None:
        self.frames[name] = self.shards.send(sql, by, bounds)

    def map(self, work: Callable[[Part], Any]) -> Iterator[Any]:
        return self.build.each(work, self)

    def visit(self, work: Callable[[Part], Any]) -> None:
        list(self.map(work))

    def collect(self, view: str, work: Callable[[Part], pl.DataFrame]) -> None:
        rows = self.shards.collect(lambda shard: work(Part(shard, self.frames)))
        self.build.db.execute(f"CREATE OR REPLACE TEMP VIEW {view} AS SELECT * RENAME (shard AS part) FROM {rows}")
