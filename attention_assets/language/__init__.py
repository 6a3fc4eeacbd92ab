"""Text on its own, with no log in sight: tokens, function words and the text encoder."""
