"""User and site profiles over the clusters."""
