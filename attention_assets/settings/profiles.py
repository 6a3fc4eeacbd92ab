"""Settings for profiles."""

from attention_assets.settings.section import Section


class Profiles(Section):
    """How searches count toward a user's or a site's interests."""
