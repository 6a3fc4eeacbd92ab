"""Text on its own, apart from any log: tokens, function words, spelling, titles, the encoder and word vectors."""
