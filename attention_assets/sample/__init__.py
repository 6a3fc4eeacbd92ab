"""Seeded generators of search logs and profiles, for the demo, tests and benchmarks."""
