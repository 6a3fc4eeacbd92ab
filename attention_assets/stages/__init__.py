"""Stages of the pipeline. Each holds its tables, settings, steps and Dagster pages."""
