"""Removing a user from everything that was written about them."""
