"""One thing measured, beside what it is compared with."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    figures: dict[str, float]
    """Empty if it could not be measured."""
    reading: str
    """How to read the figures, or why there are none."""
