"""IP addresses, which are stored only as salted hashes.

The salt lies beside the user's own files, so that ids outlive the working database. Whoever has it can try every
address, so it is private.
"""

import hmac
import ipaddress
import re
import secrets

import duckdb
import polars as pl

from attention_assets.errors import UserError
from attention_assets.folder import DataFolder, replacing

PREFIX, DIGITS = "ip-", 16
"""An address becomes this prefix and so many hex digits."""

_HOLDS_ONE = r"(?:^|[^0-9.])[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?:$|[^0-9.])|^\[?(?:[0-9a-fA-F]{1,4}:){7}|^\[?[0-9a-fA-F:]*::"
_HEADER = "# The secret with which IP addresses are hashed. Keep it private, and back it up with the folder.\n"


def load_salt(folder: DataFolder) -> str | None:
    text = folder.address_salt.read_text("utf-8-sig", "replace") if folder.address_salt.exists() else ""
    return "".join(line.strip() for line in text.splitlines() if not line.startswith("#")) or None


def new_salt() -> str:
    return secrets.token_hex(32)


def save_salt(folder: DataFolder, salt: str) -> None:
    with replacing(folder.address_salt) as partial:
        partial.touch(0o600)
        partial.write_text(f"{_HEADER}{salt}\n", encoding="utf-8")


def refuse_lost_salt(folder: DataFolder, db: duckdb.DuckDBPyConnection, read_again: list[str]) -> None:
    """Without its salt, an address cannot be found in rows whose file is not read again, nor erased from them."""
    if (
        not folder.address_salt.exists()
        and db.execute(
            """FROM (SELECT user_id, file FROM raw_log UNION ALL SELECT user_id, file FROM supplied_profiles)
        WHERE regexp_full_match(user_id, ?) AND NOT list_contains(?::VARCHAR[], file) LIMIT 1""",
            [f"{PREFIX}[0-9a-f]{{{DIGITS}}}", read_again],
        ).fetchall()
    ):
        raise UserError(
            f"{folder.address_salt.name} is missing, and stored rows have addresses that were hashed with it; restore "
            "it, or make an empty file of that name to give addresses new ids from now on."
        )


def holds_address(ids: pl.Series) -> pl.Series:
    return ids.str.contains(_HOLDS_ONE).fill_null(False)


def canonical(text: str) -> str:
    """One spelling for an address: without its port or the proxies after it. Any other text stays as it is.

    >>> [canonical(text) for text in ["192.0.2.1:80, 10.0.0.1", "::ffff:192.0.2.1", "[2001:DB8:0::1]:443"]]
    ['192.0.2.1', '192.0.2.1', '2001:db8::1']
    """
    if ":" not in text and "," not in text:
        return text
    try:
        address = ipaddress.ip_address(
            re.sub(r"^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$", r"\1\2", text.split(",")[0].strip())
        )
    except ValueError:
        return text
    return str(getattr(address, "ipv4_mapped", None) or address)


def hashed(address: str, salt: str) -> str:
    return PREFIX + hmac.digest(salt.encode(), canonical(address).encode(errors="replace"), "sha256").hex()[:DIGITS]


def stored_id(folder: DataFolder, user_id: str) -> str:
    """The id under which the tables know a user who may be given by an address."""
    salt = load_salt(folder)
    return hashed(user_id, salt) if salt and re.search(_HOLDS_ONE, user_id) else user_id
