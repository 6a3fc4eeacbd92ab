"""The explorer: one offline HTML file about a published warehouse."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

import duckdb
import jinja2
import polars as pl
from plotly.offline import get_plotlyjs

from attention_assets.folder import replacing
from attention_assets.report.demand import demand_tables
from attention_assets.report.shown import choose_shown
from attention_assets.report.structure import structure_tables

SCRIPTS = ["data", "elements", "charts", "topics", "clusters", "demand", "search", "main"]


def write_report(db: duckdb.DuckDBPyConnection, target: Path, min_users: int) -> None:
    """Write the explorer of the warehouse that `db` has open. It leaves temporary tables on that connection."""
    choose_shown(db, min_users)
    tables = structure_tables(db, min_users) | demand_tables(db, min_users)
    tables["notes"] = db.sql("SELECT note FROM build_notes ORDER BY ALL").pl()
    scripts = [get_plotlyjs(), "\n".join(_static(f"{name}.js") for name in SCRIPTS)]
    template = jinja2.Template(_static("page.html"), autoescape=True, undefined=jinja2.StrictUndefined)
    page = template.generate(
        style=_static("style.css"),
        tables={name: _columns(table) for name, table in tables.items()},
        scripts=scripts,
        script_hashes=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
        min_users=min_users,
    )
    with replacing(target) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(page)


def _static(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text(encoding="utf-8")


def _columns(table: pl.DataFrame) -> str:
    """JSON with a list for each column, and no `<` that could end its script element."""
    return table.select(pl.all().implode()).write_ndjson().replace("<", "\\u003c")
