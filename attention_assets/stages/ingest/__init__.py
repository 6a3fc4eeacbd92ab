"""Reading logs, profiles and the knowledge base, and cleaning the log."""
