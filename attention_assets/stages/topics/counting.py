"""Distinct counts for every topic of a tree, from rows about its leaves."""

import numpy as np
import polars as pl

from attention_assets.numerics.kernels import kernel

BYTES_PER_ROW = 200
"""For the rows that are counted at once."""


class Tree:
    def __init__(self, topics: pl.DataFrame) -> None:
        """`topics` has topic_id and parent_id."""
        ordered = topics.sort("topic_id")
        self.ids = ordered["topic_id"].to_numpy()
        parents = ordered["parent_id"].fill_null(-1).to_numpy()
        self.parents = np.where(parents < 0, -1, np.searchsorted(self.ids, parents))

    def count_distinct(self, rows: pl.DataFrame, unit: str, per: str, least: int = 1) -> pl.DataFrame:
        """For each value of `per` and each topic, the distinct `unit`s under it, where there are at least so many.

        Both columns are integers, and rows that agree in them are adjacent, `per` first. `topic_id` is the leaf.

        >>> tree = Tree(pl.DataFrame({"topic_id": [0, 1, 2], "parent_id": [None, 0, 0]}))
        >>> rows = pl.DataFrame({"day": [5, 5, 5], "user": [8, 8, 9], "topic_id": [1, 2, 2]})
        >>> sorted(tree.count_distinct(rows, "user", per="day").rows())
        [(5, 0, 2), (5, 1, 1), (5, 2, 2)]
        """
        place = np.zeros(self.ids[-1] + 1, np.int64)
        place[self.ids] = np.arange(len(self.ids))
        cells, units = (np.require(rows[name].to_numpy(), np.int64, ["C", "W"]) for name in (per, unit))
        cell, topic, count = _count(self.parents, cells, units, place[rows["topic_id"].to_numpy()], least).T
        return pl.DataFrame({per: cell, "topic_id": self.ids[topic], "count": count})


@kernel()
def _count(parents: np.ndarray, cells: np.ndarray, units: np.ndarray, leaves: np.ndarray, least: int) -> np.ndarray:
    """Climbs from each leaf until it meets a topic that has already counted this unit."""
    counts, last_visit = np.zeros(len(parents), np.int64), np.full(len(parents), -1)
    touched = np.empty(len(parents), np.int64)
    found = [0][:0]
    visit = used = 0
    for row in range(len(cells)):
        if row and (cells[row] != cells[row - 1] or units[row] != units[row - 1]):
            visit += 1
        topic = leaves[row]
        while topic >= 0 and last_visit[topic] != visit:
            last_visit[topic] = visit
            if not counts[topic]:
                touched[used] = topic
                used += 1
            counts[topic] += 1
            topic = parents[topic]
        if row + 1 == len(cells) or cells[row + 1] != cells[row]:
            for topic in touched[:used]:
                if counts[topic] >= least:
                    found.append(cells[row])
                    found.append(topic)
                    found.append(counts[topic])
                counts[topic] = 0
            used = 0
    return np.array(found).reshape(-1, 3)
