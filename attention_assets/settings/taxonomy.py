"""Settings for the taxonomy and its clusters."""

from attention_assets.settings.section import Section


class Clusters(Section):
    """How synsets are clustered."""
