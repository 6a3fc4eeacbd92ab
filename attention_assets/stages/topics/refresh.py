"""Choosing between the previous build's topics, a warm start from them, and a fresh start."""

from typing import Literal, NamedTuple

import numpy as np

from attention_assets.numerics.louvain import Graph, renumber
from attention_assets.stages.topics.settings import Hierarchy
from attention_assets.stages.topics.tree import NEW, Worth, grow, top_levels

MANY_NEW = 0.2
"""With a greater share of new attentions, the comparison with a cold start does not wait for its turn."""


class Memory(NamedTuple):
    """How this build stands to the previous one."""

    same_network: bool
    same_settings: bool
    builds_since_cold: int


class Start(NamedTuple):
    """Columns of `hierarchy_builds`."""

    start: Literal["fresh", "warm", "unchanged"]
    reason: str | None = None
    modularity: float | None = None
    cold_modularity: float | None = None
    builds_since_cold: int = 0


def refresh(
    graph: Graph,
    settings: Hierarchy,
    seed: int,
    before: np.ndarray | None,
    memory: Memory,
    worth: Worth | None = None,
) -> tuple[Start, np.ndarray]:
    """How the build started, and its paths."""

    def modularity(levels: np.ndarray | list[np.ndarray]) -> float:
        """Of the first level that divides the network."""
        top = next((labels for labels in levels if labels.min() < labels.max()), levels[0])
        return round(graph.modularity(renumber(top), settings.resolution), 6)

    if before is None:
        reason = "there are no previous topics"
    elif not settings.warm_start or settings.algorithm != "louvain":
        reason = "warm starts are off"
    elif not memory.same_settings:
        reason = "the settings changed"
    elif memory.same_network:
        return Start("unchanged", None, modularity(before), None, memory.builds_since_cold), before
    else:
        paths = grow(graph, settings, seed, before, worth)
        warm, age = modularity(paths), memory.builds_since_cold + 1
        if age < settings.compare_every and np.mean(before[0] == NEW) <= MANY_NEW:
            return Start("warm", None, warm, None, age), paths
        cold = modularity(top_levels(graph, settings, seed))
        if cold - warm <= settings.max_drift * abs(cold):
            return Start("warm", None, warm, cold), paths
        reason = f"modularity had drifted to {warm:.3f}"
    paths = grow(graph, settings, seed, worth=worth)
    cold = modularity(paths)
    return Start("fresh", reason, cold, cold), paths
