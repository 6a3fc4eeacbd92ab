"""Settings for the taxonomy and its clusters."""

from pydantic import Field

from attention_assets.engine.settings import Section


class Clusters(Section):
    """How synsets are clustered."""

    min_synsets: int = Field(default=10, ge=1)
    """A taxonomy of fewer synsets, ancestors included, is left empty, and so are clusters and profiles."""
    threshold: float | None = Field(default=None, ge=0, examples=[0.5])
    """How far a synset may lie from its cluster's seed. Unset, the best threshold of the sweep."""
    largest_share: float = Field(default=0.02, gt=0, le=1)
    """The sweep skips thresholds whose largest cluster has over 50 synsets and over this share of them."""
