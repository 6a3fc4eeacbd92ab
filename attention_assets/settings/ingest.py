"""Settings for reading and cleaning logs."""

from attention_assets.settings.section import Section


class Input(Section):
    """How to read the log files."""


class Cleaning(Section):
    """Which searches are kept."""
