"""Settings for users' attentions."""

from attention_assets.settings.section import Section


class Attentions(Section):
    """Which attentions and users enter the network."""
