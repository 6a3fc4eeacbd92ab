"""overrides.toml: the user's corrections.

Values are kept as written. The step that applies one normalises it as it does its input, and notes it if it matches
nothing.
"""

from pydantic import Field

from attention_assets.folder import DataFolder
from attention_assets.settings.section import Section, read_toml, validated


class Overrides(Section):
    """Corrections that survive every rebuild."""

    blocked_users: list[str] = Field(default=[], examples=[["load-test"]])
    """Users whose rows are set aside."""
    blocked_sites: list[str] = Field(default=[], examples=[["ads.example.com"]])
    """Sites whose clicks are ignored."""
    blocked_keywords: list[str] = Field(default=[], examples=[["login", "bank (financial institution)"]])
    """Words, names or attentions that count for nothing."""
    senses: dict[str, str] = Field(default={}, examples=[{"mouse": "mouse.n.04"}])
    """A word or phrase, and the synset it always means."""
    names: dict[str, list[str]] = Field(default={}, examples=[{"red pine outfitters": ["redpine", "rpo"]}])
    """A name, and its other spellings if it has any."""
    topic_names: dict[str, str] = Field(default={}, examples=[{"sourdough": "Home baking"}])
    """A topic's id, or an attention that stands for its leaf topic, and the name to give that topic."""


def load_overrides(folder: DataFolder) -> Overrides:
    return validated(Overrides, read_toml(folder.overrides), folder.overrides.name)
