"""One thing measured, beside what it is compared with."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    figures: dict[str, float]
    """Empty if it could not be measured."""
    reading: str
    """How to read the figures, or why there are none."""
    warnings: list[str] = field(default_factory=list)
    """What the figures show to be wrong."""
