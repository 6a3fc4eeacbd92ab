"""Finding WordNet, and holding it as arrays."""
