"""Settings for the catalogue."""

from typing import Any, ClassVar

from pydantic import Field

from attention_assets.engine.settings import Section


class Catalogue(Section):
    """How far the titles and categories of `catalogue.csv` shape the topics."""

    PUBLISHED: ClassVar[dict[str, Any]] = {"weight": 0}

    weight: float = Field(default=2, ge=0, le=100)
    """How much the titles that a query led to count, against 1 for its own text. With 0, titles place neither
    queries nor supplied items, but are still shown and still name topics. Without an encoder, only 0 matters."""
    encoded_titles: int = Field(default=20_000, ge=1, le=250_000)
    """The encoder reads the titles of only so many clicked items, those of the most users, and as many categories."""
