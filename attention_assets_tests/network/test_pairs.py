import math
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import polars as pl
import pytest

from attention_assets.numerics import pairs
from attention_assets.numerics.pairs import index_baskets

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
    return index_baskets(each["len"].to_numpy(), each["owner"].to_numpy(), baskets["item"].to_numpy(), 80)


def count(baskets, folder, *settings, shards=3, **options):
    split = baskets.with_columns(shard=pl.col("owner") % shards).partition_by("shard")
    return pl.concat(pairs.count_pairs(map(shard_of, split), 80, folder, *settings, **options))


@pytest.mark.parametrize("per_user", [1, 5])
@pytest.mark.parametrize(
    ("strongest", "min_shared", "discount"),
    [(0, 1, 0.0), (0, 3, 0.5), (1, 1, 0.0), (6, 1, 0.0), (4, 2, 0.75), (3, 4, 0.0), (500, 1, 0.5), (2, 2**32 + 1, 0.0)],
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


def test_the_largest_counts_are_weighed(tmp_path):
    sizes = np.array([2] * 20_000 + [1] * 60_000)
    items = np.array([0, 1] * 20_000 + [2] * 60_000)
    [edge] = pl.concat(pairs.count_pairs([index_baskets(sizes, np.arange(80_000), items, 3)], 3, tmp_path, 0)).rows()
    assert edge == (0, 1, 20_000, pytest.approx(math.log2(20_001)))


def test_a_rare_partner_of_one_user_beats_a_common_one_of_two(tmp_path):
    # Item 0 has three users. With item 1 it weighs log2(3) * log2(100 / 45), with item 2 log2(2) * log2(100 / 4).
    baskets = [[0, 1], [0, 1], [0, 2], *[[1, 3]] * 40, *[[4]] * 57]
    shard = index_baskets(np.array([*map(len, baskets)]), np.arange(100), np.concatenate(baskets), 5)
    edges = pl.concat(pairs.count_pairs([shard], 5, tmp_path, 1))
    assert edges.filter(target=2).rows() == [(0, 2, 1, pytest.approx(math.log2(25)))] * 2


def test_among_equal_edges_the_lower_items_stay(tmp_path):
    shard = index_baskets(np.array([6, 1, 1]), np.arange(3), np.array([5, 3, 0, 4, 1, 2, 6, 6]), 7)
    edges = pl.concat(pairs.count_pairs([shard], 7, tmp_path, 2)).unique().sort("source", "target")
    assert edges.select("source", "target").rows() == [(one, other) for one in (0, 1) for other in range(one + 1, 6)]
