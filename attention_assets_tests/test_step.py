import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import duckdb
import numpy as np
import polars as pl

from attention_assets.engine.step import Build, Workers
from attention_assets.engine.table import Table


def test_an_inserted_frame_is_freed_before_the_transaction_ends():
    db = duckdb.connect()
    db.execute("CREATE TABLE numbers (n BIGINT); BEGIN")
    values = np.arange(1000)
    frame, alive = pl.DataFrame({"n": values}), weakref.ref(values)
    del values
    assert alive() is not None
    Build.insert(SimpleNamespace(db=db), Table("numbers", "", []), frame)
    del frame
    assert alive() is None
    assert db.table("numbers").shape[0] == 1000


def test_a_stream_keeps_every_slot_busy_and_takes_no_more_tasks_than_it_needs():
    taken, together = [], Barrier(5, timeout=30)

    def work(task):
        together.wait()
        return -task

    with ThreadPoolExecutor(5) as pool:
        build = SimpleNamespace(threads=1, workers=lambda: Workers(pool, 5))
        results = Build.stream(build, work, (taken.append(task) or task for task in range(30)))
        assert (next(results), len(taken)) == (0, 10)
        assert list(results) == [-task for task in range(1, 30)]
