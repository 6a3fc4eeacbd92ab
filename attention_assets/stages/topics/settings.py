"""Settings for the hierarchy of topics."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from attention_assets.engine.settings import Section


class Hierarchy(Section):
    """How the network is split into topics."""

    PUBLISHED: ClassVar[dict[str, Any]] = {
        "every_level": True,
        "split_size": 1000,
        "min_size": 1,
        "split_share": 0,
        "top_topics": 0,
        "warm_start": False,
    }
    OF_WARM_STARTS: ClassVar[set[str]] = {"warm_start", "inertia", "compare_every", "max_drift"}
    """A change to any other setting makes the next build start afresh."""

    algorithm: Literal["louvain", "walktrap", "greedy_modularity", "label_propagation_raghavan"] = "louvain"
    """`louvain` is built in. The others are cdlib's: much slower, and without a warm start."""
    resolution: float = Field(default=1.0, gt=0, le=100)
    """Louvain's resolution. Higher gives each topic more and smaller children."""
    every_level: bool = False
    """Keep each level of Louvain's dendrogram as topics. Otherwise keep the coarsest, and split its topics again."""
    split_size: int = Field(default=16, ge=3)
    """A topic of so many attentions or more is split again."""
    split_share: float = Field(default=0.0025, ge=0, le=1)
    """A topic with less than this share of the log's searched keywords is not split again."""
    top_topics: int = Field(default=28, ge=0, le=1000)
    """Of more top topics, those that are alike are gathered, and the smallest share a heading. 0 for no limit."""
    min_size: int = Field(default=3, ge=1)
    """A smaller community joins the sibling that it fits best (not with `every_level`), or is left unplaced."""
    warm_start: bool = True
    """Start from the previous build's topics, so that they stay stable. Ids carry over either way."""
    inertia: float = Field(default=0.35, ge=0, le=1)
    """In a warm start, an attention changes topic only for a gain above this share of its edges' weight."""
    compare_every: int = Field(default=7, ge=1)
    """After so many warm builds, compare with a cold start."""
    max_drift: float = Field(default=0.05, ge=0, le=1)
    """Start afresh when that comparison finds modularity this share below the cold start's."""
