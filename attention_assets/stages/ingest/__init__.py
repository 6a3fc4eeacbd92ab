"""Reading logs, profiles and the knowledge base, and cleaning the log.

Every input file goes through one reader:

    source.py      bytes -> numbered lines, whatever the compression and encoding
    containers.py  CSV, JSON Lines, Parquet or a workbook -> blocks of rows
    columns.py     which column holds which field; a new export format is declared here
    times.py       text -> times in the folder's zone, and which days make the calendar

`logs.py` parses the log files and puts their rows in `raw_log`, where `store.py` keeps them after their file is gone.
`cleaning.py` makes `cleaned_log` of them. `supplied_profiles.py` and `knowledge_base.py` read the two other inputs,
and `notes.py` tells the user what was set aside.
"""
