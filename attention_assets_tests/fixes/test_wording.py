"""The quick look at two queries never rules out a pair that the full comparison would find alike."""

import random

import duckdb
import polars as pl

from attention_assets.stages.fixes.wording import compared, may_be_alike

WORDS = [
    "tent",
    "tents",
    "tnet",
    "red",
    "the",
    "for",
    "a",
    "ab",
    "abs",
    "12",
    "2012",
    "x5",
    "5x",
    "boot",
    "boots",
    "bootlace",
    "lantern",
    "lantren",
    "café",
    "www",
    "men's",
]


def test_the_quick_look_keeps_every_pair_that_is_alike_and_rules_out_many_others():
    draw = random.Random(0)

    def query():
        return draw.choice([" ", " ", ""]).join(draw.choices(WORDS, k=draw.randint(1, 3)))

    db = duckdb.connect()
    db.register("drawn", pl.DataFrame({side: [query() for _ in range(4000)] for side in ("query", "other")}).unique())
    db.execute("CREATE TABLE general_word_vectors AS SELECT 'tent' AS word")
    pairs = db.sql(f"SELECT query, other, respelt, nested OR shares_word AS overlap FROM {compared('drawn')}").pl()
    for name, possible in zip(("respelt", "overlap"), may_be_alike(pairs["query"], pairs["other"]), strict=True):
        assert pairs[name].sum() > 10
        assert pairs.filter(pairs[name] & ~pl.Series(possible)).rows() == []
        assert (~possible).mean() > 0.25
