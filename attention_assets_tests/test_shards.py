import random

import duckdb
import numpy as np
import polars as pl
import pytest

from attention_assets.engine import shards as shards_module
from attention_assets.engine.settings import parse_settings
from attention_assets.engine.shards import Shards
from attention_assets.engine.step import Build
from attention_assets.engine.warehouse import transaction


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setattr(shards_module, "SENT_AT_ONCE", 100)
    (scratch := tmp_path / "odd [name]'s").mkdir()
    return Build(duckdb.connect(), None, None, scratch, parse_settings({}), None, [], "", 3, None, print)


@pytest.mark.parametrize("seed", range(5))
def test_rows_reach_their_shard_in_order_and_come_back_whole(build, seed):
    chance = random.Random(seed)
    owners = [int(40 * chance.random() ** 3) for _ in range(chance.choice([0, 5, 2000]))]
    rows = pl.DataFrame({"owner": pl.Series(owners, dtype=pl.Int32)}).with_row_index().cast({"index": pl.String})
    build.db.register("given", rows.to_arrow())
    shards = Shards(build, chance.randint(1, 9))
    bounds = shards.bounds(np.bincount(rows["owner"], minlength=40))
    sent = shards.send("FROM given", "owner", bounds)
    for shard in shards:
        assert sent[shard].equals(rows.filter(pl.col("owner").is_between(*bounds[shard.number :][:2], closed="left")))
    moved = shards.regroup(lambda shard: sent[shard].with_columns(shard=pl.col("owner") % len(shards)))
    whole = shards.collect(lambda shard: moved[shard])
    found = build.frame(f"FROM {whole} ORDER BY index")
    assert found.equals(rows.sort("index").with_columns(shard=pl.col("owner") % len(shards)))


def test_threads_stay_only_a_little_ahead_of_the_caller(build):
    tasks = iter(range(100))
    results = build.each(abs, tasks)
    assert next(results) == 0
    assert next(tasks) == build.threads + 1


def test_a_failure_midway_is_reported_as_itself(build, monkeypatch):
    def fill_the_disk(self, batches):
        next(batches)
        raise OSError("No space left on device")

    monkeypatch.setattr(Shards, "_append", fill_the_disk)
    with pytest.raises(OSError, match="No space"), transaction(build.db):
        Shards(build, 2).send("SELECT range % 2 AS shard, range FROM range(100000000)")


@pytest.mark.parametrize(("compute", "threads"), [({}, 16), ({"memory": "64GB"}, 96), ({"threads": 50}, 50)])
def test_a_large_machine_gets_the_threads_that_the_memory_allows(monkeypatch, compute, threads):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(96), raising=False)
    assert parse_settings({"compute": compute}).compute.thread_count == threads
