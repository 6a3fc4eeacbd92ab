"""Settings for vectors."""

from typing import Any, ClassVar

from pydantic import Field

from attention_assets.engine.settings import Section


class Vectors(Section):
    """How words, queries and attentions are placed by their meaning and their use."""

    PUBLISHED: ClassVar[dict[str, Any]] = {"encoder": "none"}

    encoder: str = Field(default="sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    """A BERT sentence encoder: its name on the Hugging Face hub, or its folder. With `none`, only the log is used.
    For a log that is not in English, use `sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2`."""
    clicks: float = Field(default=3, ge=0, le=100)
    """How much the other queries that led to the same sites count, against 1 for a query's own text."""
    sessions: float = Field(default=2, ge=0, le=100)
    """The same for the other queries of its sessions."""
    subjects: float = Field(default=2, ge=0, le=100)
    """The same for the general subjects that a query is nearest to. It falls to 0 in a log of one trade."""
    encoded_queries: int = Field(default=60_000, ge=1, le=250_000)
    """The encoder sees only so many queries, those of the most users. The others are placed by their words."""
