"""Labelling topics with the concepts of a knowledge base."""
