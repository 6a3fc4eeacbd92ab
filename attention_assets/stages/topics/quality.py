"""Scores of how well each topic holds together."""

import numpy as np
import polars as pl

from attention_assets.numerics.louvain import Graph
from attention_assets.stages.topics.with_cdlib import shape_scores

CORE_SIZE = 30
"""cdlib is slow, so it sees only so many members of a topic, the most strongly tied."""
_SCORES = ["conductance", "density", "hub_dominance", "triangle_share"]


def score_topics(graph: Graph, paths: np.ndarray) -> pl.DataFrame:
    """The rows of `topic_quality`."""
    degrees = graph.degrees()
    rows: dict[int, tuple] = {}
    for depth, row in enumerate(paths):
        topics, labels = np.unique(row, return_inverse=True)
        inside = graph.weight_inside(row)
        conductance = np.abs(1 - np.bincount(labels, inside) / np.maximum(np.bincount(labels, degrees), 1e-30))
        ranked = pl.DataFrame({"topic": row, "inside": inside}).select(
            pl.col("inside").rank("ordinal", descending=True).over("topic")
        )
        in_core = (ranked.to_series().to_numpy() <= CORE_SIZE) & (row != paths[depth - 1] if depth else True)
        for nodes, core in graph.parts(np.where(in_core, labels, -1).astype(np.int32)):
            label = labels[nodes[0]]
            rows[topics[label].item()] = (conductance[label], *shape_scores(core)) if core.size > 1 else (None,) * 4
    schema = {"topic_id": pl.Int32} | dict.fromkeys(_SCORES, pl.Float64)
    scores = pl.DataFrame([(topic, *rows[topic]) for topic in sorted(rows)], schema, orient="row")
    return scores.with_columns(pl.col(_SCORES).round(4))
