"""Settings for labels."""

from attention_assets.settings.section import Section


class Labels(Section):
    """How topics are labelled with concepts."""
