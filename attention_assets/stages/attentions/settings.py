"""Settings for users' attentions."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from attention_assets.engine.settings import Section


class Attentions(Section):
    """Which attentions and users enter the co-occurrence network."""

    PUBLISHED: ClassVar[dict[str, Any]] = {
        "min_weight": 2000,
        "min_per_user": 10,
        "basket": "user",
    }

    min_weight: int = Field(default=1, ge=1, le=2000)
    """The least weight at which a user's attention counts. 2000 keeps core attentions only."""
    min_per_user: int = Field(default=2, ge=1)
    """Users with fewer attentions left after the other filters stay out of the network."""
    max_per_user: int = Field(default=10_000, ge=1)
    """A user keeps only so many attentions, the heaviest."""
    basket: Literal["session", "user"] = "session"
    """Whether two searched attentions co-occur within one search session, or anywhere in a user's history."""
    max_per_basket: int = Field(default=250, ge=2)
    """A basket keeps only so many attentions, the heaviest. Its cost grows with the square of this."""
