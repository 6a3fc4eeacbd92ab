"""A settings file with every key in comments, made from the settings' own documentation."""

import json
import textwrap
from datetime import date, time
from typing import Any

from pydantic import ByteSize
from pydantic.fields import FieldInfo

from attention_assets.settings.section import Section


def commented_toml(kind: type[Section]) -> str:
    lines = [f"# {kind.__doc__}", "# To use a line, remove the # before it.", *_keys(kind)]
    for name, section in kind.sections().items():
        lines += ["", "", f"[{name}]  # {section.__doc__}", *_keys(section)]
    return "\n".join(lines) + "\n"


def plain_fields(kind: type[Section]) -> dict[str, FieldInfo]:
    return {name: field for name, field in kind.model_fields.items() if name not in kind.sections()}


def toml_value(value: Any) -> str:
    """
    >>> print(toml_value({"red pine": ["rpo", 2, True]}))
    { "red pine" = ["rpo", 2, true] }
    """
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, ByteSize):
        return toml_value(value.human_readable(decimal=True))
    return str(value) if isinstance(value, date | time) else json.dumps(value, ensure_ascii=False)


def _keys(kind: type[Section]) -> list[str]:
    lines = []
    for name, field in plain_fields(kind).items():
        shown = field.examples[0] if field.examples and field.default in (None, [], {}) else field.default
        description = textwrap.wrap(" ".join((field.description or "").split()), 110)
        lines += ["", *(f"## {line}" for line in description), f"# {name} = {toml_value(shown)}"]
    return lines
