"""Lines for overrides.toml that stay valid beside what the file already holds."""

import json
import tomllib
from pathlib import Path
from typing import Any

from attention_assets.explain.result import Correction


class OverridesFile:
    """The file as plain TOML: checking it is the build's job."""

    def __init__(self, path: Path | None, quotable: bool = True) -> None:
        """Unless it is `quotable`, no line repeats the file's entries, which may be rare words."""
        self._text = path.read_text(encoding="utf-8-sig", errors="replace") if path and path.exists() else ""
        # A broken file is for `attention run` to report; the published result can still be explained.
        self._entries = _parsed(self._text) or {}
        self._quotable = quotable

    def listed(self, key: str) -> list[str]:
        entries = self._entries.get(key)
        return [str(entry) for entry in entries] if isinstance(entries, list) else []

    def append(self, purpose: str, key: str, value: str, about: str | None = None) -> Correction:
        """TOML cannot add to a list, so the line repeats what is there."""
        kept = self.listed(key) if self._quotable else []
        line = f"{key} = {toml(list(dict.fromkeys([*kept, value])))}"
        return Correction(f"{purpose}{self._replaces(key)}", line, about)

    def assign(self, purpose: str, key: str, name: str, value: str | list[str], about: str | None = None) -> Correction:
        """A dotted key, which can be added at the end unless the file has that entry or closes that table."""
        line = f"{key}.{toml(name)} = {toml(value)}"
        present = self._entries.get(key)
        if not isinstance(present, dict) or name in (_parsed(f"{self._text}\n{line}") or {}).get(key, {}):
            return Correction(purpose, line, about)
        entries = (present if self._quotable else {}) | {name: value}
        return Correction(f"{purpose}{self._replaces(key)}", f"{key} = {toml(entries)}", about)

    def _replaces(self, key: str) -> str:
        how = "in place of" if self._quotable else "merge it into"
        return f" ({how} the `{key}` that you have)" if key in self._entries else ""


def toml(value: Any) -> str:
    r"""
    >>> print(toml({'27" tv': ["é\x7f"]}))
    { "27\" tv" = ["é\U0000007f"] }
    """
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml(key)} = {toml(item)}" for key, item in value.items()) + " }"
    written = json.dumps(value, ensure_ascii=False, default=str)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in written)


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None
