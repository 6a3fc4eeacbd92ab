"""Settings for the attention network."""

from typing import Any, ClassVar

from pydantic import Field

from attention_assets.engine.settings import Section


class Network(Section):
    """The edges between attentions."""

    PUBLISHED: ClassVar[dict[str, Any]] = {"strongest_edges": 0, "min_shared_users": 1, "discount": 0.0}

    strongest_edges: int = Field(default=10, ge=0, le=1000)
    """An edge is kept if it is among so many strongest of either end. 0 keeps every edge."""
    min_shared_users: int = Field(default=2, ge=1)
    """The fewest users who must have both ends of an edge. Use 1 for a very small log."""
    discount: float = Field(default=0.75, ge=0, lt=1)
    """Taken off an edge's users before it is weighed, since the smallest counts owe the most to chance."""
    triangles_only: bool = False
    """Keep an edge only if its ends share a neighbour. Topics get cleaner, and fewer attentions are placed."""

    def what_an_edge_needs(self) -> str:
        """These settings in words, for a note on why there is no edge."""
        return (
            f"an edge needs two attentions with enough users in common (network.min_shared_users = "
            f"{self.min_shared_users}), whose own users add up to fewer than all users"
            + (", and which share a neighbour (network.triangles_only = true)" if self.triangles_only else "")
        )


class Similarity(Section):
    """The edges between attentions that are alike."""

    PUBLISHED: ClassVar[dict[str, Any]] = {"neighbours": 0, "min_focus": 0}

    neighbours: int = Field(default=12, ge=0, le=100)
    """Each attention is joined to so many of those most like it. With 0, topics come from co-occurrence alone."""
    min_focus: float = Field(default=0.4, ge=0, le=1)
    """A searched attention whose `focus` is lower is filler, like `free`, and joins no topic. 0 keeps filler."""
