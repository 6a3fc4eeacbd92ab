"""Titles and categories for the items that are clicked or supplied.

`reading.py` reads `catalogue.csv` through the reader of the ingest stage. `matching.py` finds the log's sites and the
profiles' items in it. Later stages read only those, in `titles`, so an edit to an item that nobody has costs nothing.
"""
