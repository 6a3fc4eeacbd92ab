"""The hierarchy of topics, their names, the topic of each search, and what is known of each topic."""
