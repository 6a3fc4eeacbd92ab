"""User communities, site categories, and the sites to offer each user."""
