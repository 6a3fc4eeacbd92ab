"""Logs that are not in the data folder: remote files, and a query's rows day by day.

A run fetches them into private copies under `.attention/sources/`, which are then read like any file in `logs/`.

    fetch.py      what is due, and fetching it
    files.py      a URL of files, through fsspec
    databases.py  a query, through SQLAlchemy or DuckDB
    failures.py   bounded waits, and saying what went wrong without quoting a driver
    ledger.py     what has been fetched, and what the last fetch had to say
    copies.py     deleting the copies that may not stay
"""
