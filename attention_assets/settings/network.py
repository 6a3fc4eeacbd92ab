"""Settings for the attention network and its hierarchy."""

from attention_assets.settings.section import Section


class Network(Section):
    """The edges between attentions."""


class Hierarchy(Section):
    """How the network is split into topics."""
