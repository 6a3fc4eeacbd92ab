"""Repeatable draws keyed by number, so that a user's tastes or a query's words need no table."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


def uniform(*keys: Integers | int) -> Floats:
    """A number in [0, 1) that depends on the keys alone (the SplitMix64 finaliser)."""
    state = np.zeros(1, np.uint64)
    for key in keys:
        state = state + np.asarray(key).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return (state >> np.uint64(11)) / 2.0**53


def power_law(chance: Floats, head: float, exponent: float) -> Integers:
    """Ranks from 0 without a bound: P(rank ≥ r) = (1 + r / head) ** -exponent."""
    return np.minimum(head * ((1 - chance) ** (-1 / exponent) - 1), 2**40).astype(np.int64)


def weighted(weights: Floats, chance: Floats) -> Integers:
    """Positions in `weights`, each as likely as its weight."""
    total = np.cumsum(weights)
    return np.searchsorted(total, chance * total[-1], side="right")


def positions(counts: Integers) -> tuple[Integers, Integers]:
    """For groups of these sizes laid end to end: each element's group, and its place within the group."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (np.cumsum(counts) - counts)[group]
