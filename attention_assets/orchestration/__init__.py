"""The Dagster layer: assets, checks, jobs, schedule and sensors. No other package imports Dagster."""
