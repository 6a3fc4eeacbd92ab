"""The attention network and its hierarchy of topics."""
