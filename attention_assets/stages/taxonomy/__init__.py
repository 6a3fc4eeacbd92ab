"""The is-a taxonomy of the searched senses, and its clusters."""
