"""One space for words, queries, sites and attentions, from what they mean and how they are used."""
