"""Reading logs, profiles and the knowledge base, and cleaning the log.

Every input file goes through one reader:

    source.py       bytes -> text and numbered lines, whatever the compression and encoding
    containers.py   CSV, JSON, a server's log, Parquet or a workbook -> blocks of flat columns
                    (with delimited.py, json_records.py and server_logs.py)
    nested.py       a dotted name -> its values, whether nested, flattened or held as JSON text
    columns.py      which column holds which field; advice.py says what to set if that is not known
    log_columns.py  the same for logs and reports; a new export is declared in exports.py
    log_events.py   which rows are searches, clicks and purchases
    log_rows.py     a log's fields -> rows, with times.py, figures.py and addresses.py

`logs.py` parses the log files and puts their rows in `raw_log`, where `store.py` keeps them after their file is gone.
`cleaning.py` makes `cleaned_log` of them. `supplied_profiles.py` and `knowledge_base.py` read the two other inputs,
and `notes.py` tells the user what was set aside.
"""
