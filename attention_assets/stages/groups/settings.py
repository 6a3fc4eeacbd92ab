"""Settings for communities, categories and mappings."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from attention_assets.engine.settings import Section


class Groups(Section):
    """User communities and site categories."""

    PUBLISHED: ClassVar[dict[str, Any]] = {"by": "profiles", "communities": 25, "categories": 25}

    by: Literal["vectors", "profiles"] = "vectors"
    """What k-means groups: the vectors learnt from the log, or the profiles over WordNet clusters."""
    communities: int | None = Field(default=None, ge=1, le=1000, examples=[12])
    """How many communities of users. Unset, the number that separates them best."""
    categories: int | None = Field(default=None, ge=1, le=1000, examples=[40])
    """How many categories of sites. Unset, the number that separates them best."""


class Mappings(Section):
    """Which sites are offered to each user."""

    PUBLISHED: ClassVar[dict[str, Any]] = {"method": "distance", "candidates": 10_000}

    method: Literal["clicks", "distance"] = "clicks"
    """`clicks` learns from what like users clicked; `distance` takes the sites whose profiles are nearest."""
    per_user: int = Field(default=20, ge=1, le=1000)
    """How many unvisited sites each user gets."""
    candidates: int = Field(default=3000, ge=1, le=20_000)
    """Only so many sites, the most used, are offered. With `clicks`, memory grows with the square of this."""
    max_distance: float | None = Field(default=None, gt=0, examples=[1.5])
    """With `distance`: map a user to every candidate nearer than this, however many or few."""

    @model_validator(mode="after")
    def _threshold_needs_distances(self) -> Self:
        if self.max_distance and self.method != "distance":
            raise ValueError('max_distance needs method = "distance"')
        return self
