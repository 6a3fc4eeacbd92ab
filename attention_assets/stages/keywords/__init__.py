"""What the words of a query mean: WordNet senses and names."""
