"""Writes the reference pages from the declarations: `python -m attention_assets.reference docs`."""

import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from attention_assets.pipeline.steps import STEPS, TABLES
from attention_assets.settings import Settings
from attention_assets.settings.section import Section
from attention_assets.settings.template import plain_fields, toml_value
from attention_assets.tables.table import Table

MADE_BY = "<!-- Made by `make docs` from the declarations in attention_assets/. -->"

TABLES_INTRO = """\
Every table is in the default schema of `attention.duckdb`. User ids are text, and dates and times are in the data
folder's time zone. A table that is no Dagster asset is written in the same transaction as the asset above it.

A **daily** asset's partition holds that day's rows and depends on them alone. A **model** covers a window of days and
is built once, however many partitions a run asks for. Its partition D says that the current model has taken in day D.
It is not a snapshot of that day."""

SETTINGS_INTRO = """\
Settings live in `attention.toml` in the data folder, and all are optional. `attention init DIR` writes the file with
every key in comments. An unknown key is an error. The column "Published" gives what `preset = "published"` changes.
Corrections have [their own file](corrections.md)."""


def tables_page() -> str:
    parts = ["# Tables", MADE_BY, TABLES_INTRO]
    for group in dict.fromkeys(step.group for step in STEPS):
        parts.append(f"## {group.capitalize()}")
        for step in (step for step in STEPS if step.group == group):
            reads = ", ".join(f"`{table.name}`" for table in step.needs) or "the data folder's files"
            for table in step.assets:
                parts += _table(table, "###", f" {step.kind.capitalize()} asset, from {reads}.")
            for table in step.companions:
                parts += _table(table, "####")
    parts.append("## The build itself")
    for table in TABLES:
        if not any(table in step.tables for step in STEPS):
            parts += _table(table, "###")
    return "\n\n".join(parts) + "\n"


def settings_page() -> str:
    parts = ["# Settings", MADE_BY, SETTINGS_INTRO, "## Top level", _keys(Settings)]
    for name, section in Settings.sections().items():
        parts += [f"## `[{name}]`", str(section.__doc__), _keys(section)]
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


if __name__ == "__main__":
    for file_name, page in PAGES.items():
        Path(sys.argv[1], file_name).write_text(page(), encoding="utf-8")
