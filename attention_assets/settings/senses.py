"""Settings for word senses and names."""

from attention_assets.settings.section import Section


class Senses(Section):
    """How one query is split into words and senses."""


class Names(Section):
    """How the whole log decides names and senses."""
