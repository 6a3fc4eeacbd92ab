"""Settings for communities, categories and mappings."""

from attention_assets.settings.section import Section


class Groups(Section):
    """User communities and site categories."""


class Mappings(Section):
    """Which sites are offered to each user."""
