import math
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import polars as pl
import pytest

from attention_assets.network import pairs
from attention_assets.network.basket_index import invert

SELF_JOIN = """
    WITH popularity AS (SELECT item, count(DISTINCT owner) AS own FROM baskets GROUP BY ALL),
    shared AS (
        SELECT a.item AS one, b.item AS other, count(DISTINCT a.owner) AS users
        FROM baskets AS a JOIN baskets AS b ON a.basket = b.basket AND a.item != b.item GROUP BY ALL
    ),
    weighed AS (
        SELECT one, other, users,
            log2(1 + users - $discount) * log2((SELECT count(DISTINCT owner) FROM baskets) / (a.own + b.own)) AS weight
        FROM shared JOIN popularity AS a ON a.item = one JOIN popularity AS b ON b.item = other
        WHERE users >= $min_shared
    )
    SELECT DISTINCT least(one, other), greatest(one, other), users, weight FROM weighed WHERE weight > 0
    QUALIFY $strongest = 0 OR row_number() OVER (PARTITION BY one ORDER BY weight DESC, other) <= $strongest
    ORDER BY ALL
"""


def random_baskets(seed, per_user):
    random = np.random.default_rng(seed)
    rows = [
        (basket, basket // per_user, item)
        for basket in range(300)
        for item in dict.fromkeys((80 * random.random(random.integers(1, 9)) ** 3).astype(int).tolist())
    ]
    return pl.DataFrame(rows, ["basket", "owner", "item"], orient="row")


def shard_of(baskets):
    each = baskets.group_by("basket", maintain_order=True).agg(pl.len(), pl.first("owner"))
    return invert(each["len"].to_numpy(), each["owner"].to_numpy(), baskets["item"].to_numpy(), 80)


def count(baskets, folder, *settings, shards=3, **options):
    split = baskets.with_columns(shard=pl.col("owner") % shards).partition_by("shard")
    return pl.concat(pairs.count_pairs(map(shard_of, split), 80, folder, *settings, **options))


@pytest.mark.parametrize("per_user", [1, 5])
@pytest.mark.parametrize(
    ("strongest", "min_shared", "discount"), [(0, 1, 0.0), (1, 1, 0.0), (4, 2, 0.75), (500, 1, 0.5)]
)
def test_equals_a_self_join(tmp_path, per_user, strongest, min_shared, discount):
    baskets = random_baskets(strongest, per_user)
    db = duckdb.connect()
    db.register("baskets", baskets.to_arrow())
    expected = db.execute(
        SELF_JOIN, {"strongest": strongest, "min_shared": min_shared, "discount": discount}
    ).fetchall()
    found = count(baskets, tmp_path, strongest, min_shared, discount).unique().sort("source", "target")
    assert found.drop("weight").rows() == [row[:3] for row in expected]
    assert found["weight"].to_list() == pytest.approx([row[3] for row in expected])


@pytest.mark.parametrize("strongest", [0, 3])
def test_shards_blocks_and_threads_change_nothing(tmp_path, monkeypatch, strongest):
    baskets = random_baskets(7, 3)
    whole = count(baskets, tmp_path, strongest, shards=1).sort("source", "target")
    monkeypatch.setattr(pairs, "BLOCK_WORK", 100)
    with ThreadPoolExecutor(3) as pool:
        assert count(baskets, tmp_path, strongest, map_tasks=pool.map).sort("source", "target").equals(whole)


def test_counts_beyond_the_tables_of_logarithms(tmp_path):
    sizes = np.array([2] * 20_000 + [1] * 60_000)
    items = np.array([0, 1] * 20_000 + [2] * 60_000)
    [edge] = pl.concat(pairs.count_pairs([invert(sizes, np.arange(80_000), items, 3)], 3, tmp_path, 0)).rows()
    assert edge == (0, 1, 20_000, pytest.approx(math.log2(20_001)))
