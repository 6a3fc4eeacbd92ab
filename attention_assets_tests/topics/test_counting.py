from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from attention_assets.stages.topics.summaries import TopicTree


@pytest.mark.parametrize("seed", range(5))
def test_distinct_counts_equal_those_of_plain_sets(seed):
    random = np.random.default_rng(seed)
    ids = random.permutation(100)[:30].tolist()
    parent = {topic: ids[random.integers(n)] if n else None for n, topic in enumerate(ids)}
    entries = sorted((int(random.integers(4)), int(random.integers(9)), int(random.choice(ids))) for _ in range(150))
    units = defaultdict(set)
    for day, user, topic in entries:
        while topic is not None:
            units[day, topic].add(user)
            topic = parent[topic]

    tree = TopicTree(pl.DataFrame({"topic_id": ids, "parent_id": list(parent.values())}))
    frame = pl.DataFrame(entries, schema=["day", "user", "topic_id"], orient="row")
    counted = tree.count_distinct(frame, "user", per="day", least=2)

    assert sorted(counted.rows()) == sorted((*key, len(found)) for key, found in units.items() if len(found) >= 2)
    assert tree.count_distinct(frame.clear(), "user", per="day").is_empty()
