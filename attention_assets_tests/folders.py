"""Laying out small data folders, and building them below Dagster."""

import os
import threading
from functools import cache
from pathlib import Path

import duckdb
import pytest

from attention_assets.engine.database import literal
from attention_assets.engine.runner import Pipeline
from attention_assets.folder import DataFolder
from attention_assets.stages.ingest.store import drop_held, held_files

AOL_HEADER = "AnonID\tQuery\tQueryTime\tItemRank\tClickURL"


def log_text(rows):
    """AOL-format text from (user, query, time) or (user, query, time, site) rows."""
    lines = ["\t".join([str(u), q, str(t), *(["1", f"http://{site[0]}"] if site else [])]) for u, q, t, *site in rows]
    return "\n".join([AOL_HEADER, *lines]) + "\n"


def make_folder(root, files):
    """A data folder from {relative name: text, bytes or log rows}."""
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else log_text(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return DataFolder(root)


def build(folder, *assets):
    """Build and publish everything, or build only these assets and what they need. Returns the steps that ran."""
    return Pipeline(folder).build_up_to(*assets) if assets else Pipeline(folder).run()


def prune(folder, file=None):
    """Drop the held rows, or those of one file, without the run that `attention prune` adds."""
    build(folder, "supplied_profiles")
    with Pipeline(folder).connect() as db:
        drop_held(db, [held.file for held in held_files(db) if file is None or held.is_from(file)])


def rows(folder, sql, *parameters):
    """Query the working database."""
    with _engine(threading.get_ident()).cursor() as db:
        db.execute(f"SET TimeZone = 'UTC'; ATTACH {literal(str(folder.working))} AS warehouse (READ_ONLY)")
        try:
            return db.execute("USE warehouse").execute(sql, list(parameters)).fetchall()
        finally:
            db.execute("USE memory; DETACH warehouse")


@cache
def _engine(_thread):
    """Starting DuckDB takes longer than most queries."""
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def real_data(name):
    if "ATTENTION_REAL_DATA" not in os.environ:
        pytest.skip("ATTENTION_REAL_DATA is not set")
    return Path(os.environ["ATTENTION_REAL_DATA"]).resolve() / name
