"""The declaration of every table, a module for each part of the pipeline."""
