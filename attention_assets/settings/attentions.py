"""Settings for users' attentions."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from attention_assets.settings.section import Section


class Attentions(Section):
    """Which attentions and users enter the network."""

    PUBLISHED: ClassVar[dict[str, Any]] = {
        "min_weight": 2000,
        "min_per_user": 10,
        "basket": "user",
        "use_company": False,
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
    use_company: bool = True
    """Learn from the words and sites around each searched attention. Off, the next three settings do nothing."""
    min_focus: float = Field(default=0.7, ge=0, le=1)
    """A common attention whose `focus` is lower is filler, and stays out. 1 is the usual focus; 0 keeps filler."""
    min_tie: float = Field(default=0.5, ge=0, le=1)
    """An attention that is less like its closest companions is left unplaced. 0 keeps them all."""
    min_coverage: float = Field(default=0.82, ge=0, le=1)
    """`min_tie` is lowered as far as it takes for this share of searches to keep an attention."""
