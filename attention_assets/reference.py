"""Text that is written from the declarations: the reference pages, and the settings files of `attention init`.

`python -m attention_assets.reference docs` writes the pages.
"""

import sys
import textwrap
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from attention_assets.engine.settings import RemoteSource, Section, all_settings, toml_value
from attention_assets.engine.table import Table

MADE_BY = "<!-- Made by `make docs` from the declarations in attention_assets/. -->"

TABLES_INTRO = """\
Every table is in the default schema of `attention.duckdb`. User ids are text, and dates and times are in the data
folder's time zone. Most tables are workings. The schema `results` shows only the ones below, and `results.guide` lists
every table with its role, what it is built from and what reads it."""

PARTITIONS_INTRO = """\
A table that is no Dagster asset is written in the same transaction as the asset above it.

A **daily** asset's partition holds that day's rows and depends on them alone. A **model** covers a window of days and
is built once, however many partitions a run asks for. Its partition D says that the current model has taken in day D.
It is not a snapshot of that day."""

SETTINGS_INTRO = """\
Settings live in `attention.toml` in the data folder, and all are optional. `attention init DIR` writes the file with
every key in comments. An unknown key is an error. The column "Published" gives what `preset = "published"` changes.
Corrections have [their own file](fix-a-wrong-result.md#corrections)."""

SOURCES_HINT = """\
## A log may also be fetched from a bucket or a database; docs/fetch-your-log.md has a recipe for each. For example:
##   [sources.shop]
##   url = "s3://shop-exports/searches/*.csv.gz"
##
##   [sources.app]
##   database = "APP_DATABASE_URL"
##   query = "SELECT * FROM searches WHERE at >= :start AND at < :end"
##   first_day = 2026-03-01"""


def tables_page() -> str:
    from attention_assets.engine.registry import STEPS, TABLES, built_from, read_by, role_of

    results = [[f"[`{table.name}`](#{table.name})", table.description] for table in TABLES if table.is_result]
    parts = ["# Tables", MADE_BY, TABLES_INTRO, _grid(["Start from", "It holds"], results), PARTITIONS_INTRO]
    for group in dict.fromkeys(step.group for step in STEPS):
        parts.append(f"## {group.capitalize()}")
        for step in (step for step in STEPS if step.group == group):
            reads = _listed(built_from(step.assets[0])) or "the data folder's files"
            for table in step.tables:
                is_asset = table in step.assets
                origin = f"{step.kind.capitalize()} asset, from {reads}" if is_asset else f"Written with `{step.name}`"
                readers = f" Read by {_listed(names)}." if (names := read_by(table)) else ""
                parts += _table(table, "###" if is_asset else "####", f" {origin}.{readers}")
    parts.append("## The build itself")
    for table in TABLES:
        if role_of(table) == "bookkeeping":
            parts += _table(table, "###")
    return "\n\n".join(parts) + "\n"


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def settings_page() -> str:
    parts = ["# Settings", MADE_BY, SETTINGS_INTRO, "## Top level", _keys(all_settings())]
    for name, section in all_settings().sections().items():
        parts += [f"## `[{name}]`", str(section.__doc__), _keys(section)]
    parts += [
        "## `[sources.NAME]`",
        f"{RemoteSource.__doc__} See [the recipes](fetch-your-log.md).",
        _keys(RemoteSource),
    ]
    return "\n\n".join(parts) + "\n"


PAGES = {"tables.md": tables_page, "settings.md": settings_page}


def _table(table: Table, heading: str, origin: str = "") -> list[str]:
    rows = [[f"`{column.name}`", column.type, column.description] for column in table.columns]
    return [f"{heading} `{table.name}`", table.description + origin, _grid(["Column", "Type", "Meaning"], rows)]


def _keys(section: type[Section]) -> str:
    rows = [
        [
            f"`{name}`",
            _shown(field.default),
            _shown(section.PUBLISHED[name]) if name in section.PUBLISHED else "",
            _meaning(field),
        ]
        for name, field in plain_fields(section).items()
    ]
    return _grid(["Key", "Default", "Published", "Meaning"], rows)


def _shown(value: object) -> str:
    return "unset" if value is None else f"`{toml_value(value)}`"


def _meaning(field: FieldInfo) -> str:
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    return f"{field.description}{' One of ' + ', '.join(map(_shown, choices)) + '.' if choices else ''}"


def _grid(header: list[str], rows: list[list[str]]) -> str:
    cells = [
        [" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in [header, ["---"] * len(header), *rows]
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def commented_toml(kind: type[Section]) -> str:
    lines = [f"# {kind.__doc__}", "# To use a line, remove the # before it.", *_commented_keys(kind)]
    for name, section in kind.sections().items():
        lines += ["", "", f"[{name}]  # {section.__doc__}", *_commented_keys(section)]
    if "sources" in kind.model_fields:
        lines += ["", "", SOURCES_HINT]
    return "\n".join(lines) + "\n"


def plain_fields(kind: type[Section]) -> dict[str, FieldInfo]:
    return {name: field for name, field in kind.model_fields.items() if name not in {*kind.sections(), "sources"}}


def _commented_keys(kind: type[Section]) -> list[str]:
    lines = []
    for name, field in plain_fields(kind).items():
        shown = field.examples[0] if field.examples and field.default in (None, [], {}) else field.default
        description = textwrap.wrap(" ".join((field.description or "").split()), 110)
        lines += ["", *(f"## {line}" for line in description), f"# {name} = {toml_value(shown)}"]
    return lines


if __name__ == "__main__":
    for file_name, page in PAGES.items():
        Path(sys.argv[1], file_name).write_text(page(), encoding="utf-8")
