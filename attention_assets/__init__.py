"""Learn what people are interested in from a search log."""
