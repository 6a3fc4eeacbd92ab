import weakref
from types import SimpleNamespace

import duckdb
import numpy as np
import polars as pl

from attention_assets.step import Build
from attention_assets.tables.table import Table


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
