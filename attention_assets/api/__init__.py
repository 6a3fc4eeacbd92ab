"""The Python API, which puts a published warehouse to use.

`warehouse.PublishedWarehouse` is the whole public surface, and `results.py` holds what it returns. Its methods check
their arguments and call `queries.py` (about any query), `users.py` (about one user or site) or `exports.py` (files).
"""
