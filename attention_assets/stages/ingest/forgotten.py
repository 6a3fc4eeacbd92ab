"""The list of forgotten users: a salted SHA-256 a line, so the list itself names nobody."""

import hashlib
import re
import secrets
from dataclasses import dataclass

from attention_assets.errors import UserError
from attention_assets.folder import DataFolder, write_text

_HEADER = "# Users to keep out of every table, as salt:SHA-256 of salt and id. `attention forget` adds to this file.\n"
_ENTRY = re.compile(r"([0-9a-f]{32}):([0-9a-f]{64})")


@dataclass(frozen=True)
class Forgotten:
    entries: tuple[tuple[str, str], ...] = ()
    """(salt, hash). A folder uses one salt, but the lists of two folders can be joined."""

    def __contains__(self, user_id: str) -> bool:
        return any(_hash(salt, user_id) == digest for salt, digest in self.entries)

    def sql(self, user_id: str) -> str:
        """An SQL condition: the user that this expression gives is forgotten."""
        tests = [
            f"sha256('{salt}' || {user_id}) IN ({', '.join(repr(h) for s, h in self.entries if s == salt)})"
            for salt in sorted({salt for salt, _ in self.entries})
        ]
        return f"coalesce({' OR '.join(tests)}, false)" if tests else "false"

    def in_raw_log(self) -> str:
        """The same for a row of `raw_log`. Each id is hashed once, however many rows it has."""
        return " OR ".join(
            f"{id_} IN (FROM (SELECT DISTINCT {id_} FROM raw_log) WHERE {self.sql(id_)})"
            for id_ in ("user_id", "account_id")
        )


def load_forgotten(folder: DataFolder) -> Forgotten:
    entries = []
    for number, line in enumerate(_text(folder).splitlines(), start=1):
        if entry := _ENTRY.fullmatch(line.strip()):
            entries.append((entry[1], entry[2]))
        elif line.strip() and not line.startswith("#"):
            raise UserError(
                f"{folder.forgotten.name}, line {number}, was not written by `attention forget`; "
                "delete that line and use the command."
            )
    return Forgotten(tuple(entries))


def forget(folder: DataFolder, user_id: str) -> bool:
    """Add a user to the list. False if they were on it already."""
    user_id, known = user_id.strip(), load_forgotten(folder)
    if user_id in known:
        return False
    salt = known.entries[0][0] if known.entries else secrets.token_hex(16)
    write_text(folder.forgotten, f"{(_text(folder) or _HEADER).rstrip()}\n{salt}:{_hash(salt, user_id)}\n")
    return True


def _text(folder: DataFolder) -> str:
    return folder.forgotten.read_text(encoding="utf-8-sig", errors="replace") if folder.forgotten.exists() else ""


def _hash(salt: str, user_id: str) -> str:
    return hashlib.sha256((salt + user_id).encode()).hexdigest()
