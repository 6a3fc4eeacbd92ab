"""What the tests of sources share: generated searches, a DuckDB source, and fetching below Dagster."""

import gzip
from datetime import datetime, timedelta

import duckdb

from attention_assets.engine.runner import Pipeline
from attention_assets.sources.fetch import fetch_sources
from attention_assets.sources.ledger import load_ledger
from attention_assets_tests.folders import make_folder, rows

QUERY = "SELECT * FROM searches WHERE searched_at >= :start AND searched_at < :end"
COLUMNS = "user_id VARCHAR, query VARCHAR, searched_at TIMESTAMP"


def searches(days, per_day=5):
    """Of March 2026."""
    return [
        (f"u{n}", f"tent {day} {n}", datetime(2026, 3, day, 9) + timedelta(minutes=n))
        for day in days
        for n in range(per_day)
    ]


def as_csv(found):
    return "".join(f"{user},{query},{time}\n" for user, query, time in [("user", "query", "time"), *found])


def database_source(database, query=QUERY, more=""):
    return f'[sources.shop]\ndatabase = "{database}"\nfirst_day = 2026-03-01\nquery = """{query}"""\n{more}\n'


def duckdb_folder(root, found, settings="", more=""):
    folder = make_folder(root, {"attention.toml": settings + database_source("shop.duckdb", more=more)})
    change(folder, f"CREATE TABLE searches ({COLUMNS})")
    insert(folder, found)
    return folder


def change(folder, sql, *parameters):
    with duckdb.connect(folder.root / "shop.duckdb", config={"threads": 1}) as db:
        db.execute(sql, list(parameters))


def insert(folder, found):
    change(folder, "INSERT INTO searches SELECT unnest(?), unnest(?), unnest(?)", *map(list, zip(*found, strict=True)))


def edit(folder, old, new):
    assert old in folder.settings.read_text()
    folder.settings.write_text(folder.settings.read_text().replace(old, new))


def fetch(folder, source="shop", refetch=False):
    pipeline = Pipeline(folder)
    fetch_sources(pipeline.warehouse, pipeline.settings, [source], refetch=refetch)
    return load_ledger(folder, source)


def refresh(folder, refetch=False):
    """Fetch and read. Returns the source's ledger, and whether there was anything to read."""
    return fetch(folder, refetch=refetch), bool(Pipeline(folder).build_up_to())


def stored(folder):
    return sorted(rows(folder, "SELECT user_id, query, searched_at FROM raw_log"))


def held(folder):
    return rows(folder, "SELECT coalesce(sum(rows), 0) FROM source_days WHERE held")[0][0]


def files_with(text, directory):
    """Also inside gzip."""
    contents = {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
    return [
        path
        for path, content in contents.items()
        if text.encode() in (gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)
    ]
