"""Running the steps, without Dagster: their order, what is up to date, and building what is not."""
