"""Pair counting against a DuckDB self-join, on generated profiles.

Both start from a table of baskets in memory, use the same threads, and give every pair with its number of users.

    python -m benchmarks.pairs [--users N] [--threads N]
"""

import argparse
import os
import resource
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import polars as pl

from attention_assets.numerics.pairs import IndexedShard, count_pairs, index_baskets
from attention_assets.sample.generator import write_profiles

PER_USER = 20


def generated_baskets(users: int, attentions: int) -> pl.DataFrame:
    with TemporaryDirectory() as folder:
        write_profiles(path := Path(folder) / "profiles.csv", users, attentions, PER_USER)
        return pl.read_csv(path).select(pl.col("user", "attention").rank("dense").cast(pl.Int32) - 1)


def own_pairs(baskets: pl.DataFrame, threads: int, strongest: int = 0) -> pl.DataFrame:
    """As the pipeline does it, with a shard of the users for each thread."""
    size, user = baskets["attention"].max() + 1, baskets["user"].to_numpy()
    cuts = [*np.searchsorted(user, user[np.arange(threads) * len(user) // threads]), len(user)]

    def shard(first: int, end: int) -> IndexedShard:
        sizes, users = (column.to_numpy() for column in baskets["user"][first:end].rle().struct.unnest())
        return index_baskets(sizes, users, baskets["attention"][first:end].to_numpy(), size)

    with TemporaryDirectory() as folder, ThreadPoolExecutor(threads) as pool:
        shards = pool.map(shard, cuts[:-1], cuts[1:])
        return pl.concat(count_pairs(shards, size, Path(folder), strongest, map_tasks=pool.map))


def timed(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, wall seconds and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def typical(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """As `timed`, for the median of three runs."""
    return sorted((timed(work) for _ in range(3)), key=lambda run: run[1])[1]


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--users", type=int, default=200_000)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    options = parser.parse_args()
    baskets = generated_baskets(options.users, options.users // 2)
    own_pairs(baskets.head(1000), 1)  # Loads the compiled kernels.

    _, *pruned = typical(lambda: own_pairs(baskets, options.threads, strongest=15).height)
    _, wall, cpu = typical(lambda: own_pairs(baskets, options.threads).height)
    own_peak, counted = peak_megabytes(), own_pairs(baskets, options.threads).select(pl.len(), pl.sum("users")).row(0)

    db = duckdb.connect(config={"threads": options.threads})
    db.from_arrow(baskets.to_arrow()).create("baskets")
    self_join = """
        CREATE OR REPLACE TABLE pairs AS
        SELECT one.attention AS source, other.attention AS target, count(*) AS users
        FROM baskets AS one JOIN baskets AS other ON one.user = other.user AND one.attention < other.attention
        GROUP BY ALL
    """
    _, peer_wall, peer_cpu = typical(lambda: db.execute(self_join))
    if db.execute("SELECT count(*), sum(users) FROM pairs").fetchone() != counted:
        raise SystemExit("The two disagree.")

    print(f"{options.users:,} users, {baskets.height:,} attentions in all, {counted[0]:,} distinct pairs")
    print(f"{'':34}{'wall s':>8}{'CPU s':>8}{'ratio':>8}{'by CPU':>8}{'peak MB':>9}")
    for name, (seconds, used), peak in [
        ("DuckDB self-join", (peer_wall, peer_cpu), peak_megabytes()),
        ("every pair, weighed", (wall, cpu), own_peak),
        ("15 strongest of each attention", pruned, own_peak),
    ]:
        print(f"{name:34}{seconds:8.2f}{used:8.2f}{peer_wall / seconds:7.1f}×{peer_cpu / used:7.1f}×{peak:9,}")


if __name__ == "__main__":
    main()
