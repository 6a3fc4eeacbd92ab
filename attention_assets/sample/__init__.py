"""Seeded generators of search logs and profiles, for the demo, tests and benchmarks.

`searches.py` draws what is searched for and clicked. `generator.py` decides who searches when, and writes the files.
The numbers in both only shape made-up data, and no result on a real log depends on them.
"""
