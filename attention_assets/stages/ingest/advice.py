"""The message for a file that lacks a needed column. It suggests only a column whose values look the part."""

import json
import re
from collections.abc import Callable, Sequence

import polars as pl

from attention_assets.errors import UserError
from attention_assets.stages.ingest.nested import LIST, Names, Place
from attention_assets.stages.ingest.times import looks_like_time

SHOWN_NAMES = 30
"""A message about a missing column lists at most this many of the file's columns."""
TYPED_SHARE, FEW_VALUES = 1 / 3, 8
"""Queries look typed in more than this share of the rows, and have more distinct values than this in a long file."""

Cells = Sequence[str | None]

_DESCRIBES = set(
    """rank position page pages offset limit rows size count hits results total value price amount currency score ctr
    country city region geo locale language lang device platform os browser agent channel source medium campaign store
    market category type kind status method host domain index application app version variant sort filter filters facets
    latency duration took ms qtime bytes url path referrer referer title event action label""".split()  # noqa: SIM905
)
"""A column whose name ends in one of these words holds neither the query nor the user."""
_IDENTIFIES = {"id", "ids", "uuid", "key", "token", "hash", "code", "sku", "name", "email", "ip"}


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)] or [""]


def is_dates(values: pl.Series) -> bool:
    """Whether most values are times or dates."""
    filled = values.replace("", None).drop_nulls()
    return (looks_like_time(filled) | filled.str.contains(r"^20\d\d[01]\d[0-3]\d$")).sum() > len(filled) / 2


def may_be_user(name: str, values: pl.Series) -> bool:
    if _words(name)[-1] in _DESCRIBES or name.endswith(LIST) or is_dates(values):
        return False
    return not values.str.contains(r"(?i)^(?:[01]?|true|false|(?:https?:)?/.*)$").all()


def _may_be_query(name: str, values: pl.Series) -> bool:
    """People type in lower case, and in words. Countries have capitals, and ids have digits."""
    if _words(name)[-1] in _DESCRIBES | _IDENTIFIES or {"geo", "country"} & set(_words(name)):
        return False
    typed = values.str.contains(r"^[^\p{Lu}\[{]") & values.str.contains(r"^[\pL'-]{3,}$|\pL{2}.* \S|\S .*\pL{2}")
    is_varied = values.n_unique() > min(FEW_VALUES, len(values) / FEW_VALUES)
    return typed.sum() > TYPED_SHARE * len(values) and is_varied and not is_dates(values)


def _all_match(pattern: str) -> Callable[[str, pl.Series], bool]:
    return lambda _, values: bool(values.str.contains(pattern).all())


_SIGNS: dict[str, Callable[[str, pl.Series], bool]] = {
    "time": lambda _, values: is_dates(values),
    "date": lambda _, values: is_dates(values),
    "click": _all_match(r"^(https?:)?/"),
    "query": _may_be_query,
    "weight": _all_match(r"^[\d.,]+$"),
    "searches": lambda name, values: (
        _words(name)[-1] not in {"rank", "position", "results", *_IDENTIFIES}
        and _all_match(r"^[\d., ]+$")(name, values)
    ),
}
"""The order is that in which fields take their columns."""


def guess_columns(columns: dict[Place, pl.Series], missing: list[str], optional: list[str]) -> dict[str, Place]:
    """The first column that may hold each missing field, and each optional one that is plain to see."""
    free = {place: values.replace("", None).drop_nulls() for place, values in columns.items()}
    free = {place: values for place, values in free.items() if len(values)}
    wanted = {*missing, *({"click", "weight"} if "time" in missing + optional else {"date", "weight"}) & {*optional}}
    guess: dict[str, Place] = {}
    for role in (role for role in dict.fromkeys([*_SIGNS, *missing]) if role in wanted):
        sign = _SIGNS.get(role, may_be_user if role == "user" else lambda *_: True)
        fitting = [place for place, values in free.items() if sign(place.name, values)]
        # A user's id is more often the first of several numbers, and a weight the last.
        if fitting and (role != "weight" or len(free) > len(set(missing) - guess.keys())):
            guess[role] = fitting[-1 if role == "weight" else 0]
            del free[guess[role]]
    return guess


def has_header(table: Sequence[Cells], known_names: int, is_dated: bool) -> bool:
    """Whether the first row is a header. A message may quote a header, but never a row of data."""
    if not is_dated:
        return known_names > 0
    dated = [any(looks_like_time(pl.Series(cells, dtype=pl.String))) for cells in table]
    digits = [bool(re.search(r"\d", "".join(filter(None, cells)))) for cells in table]
    return not dated[0] and (any(dated) or known_names > 1 or (not digits[0] and len(table) > 1 and all(digits[1:])))


def refusal(file: str, setting: str, names: Names | None, missing: list[str], guess: dict[str, Place]) -> UserError:
    """`names` is None for a file without a header."""
    if names is None:
        problem = f"{file} has no header that is recognised"
        lines = [f"{role} = {(place.columns[0] or 0) + 1}" for role, place in guess.items()]
    else:
        shown = ", ".join(_quoted(place.name) for place in names.values[:SHOWN_NAMES])
        problem = f"{file} has no column for {' or '.join(missing)} among {shown}"
        lines = [f"{role} = {_quoted(place.name)}" for role, place in guess.items()]
    by = "number" if names is None else "name"
    if unknown := [role for role in missing if role not in guess and role != "user"]:
        return UserError(
            f"{problem}. Fix or remove this file. If it does have a column for {' and '.join(unknown)}, give its {by} "
            f"under [input.{setting}] in attention.toml."
        )
    cure = f"add these lines to attention.toml, with the right {by}s"
    if "query" in missing:
        cure = f"Fix or remove this file, or {cure}"
    elif missing == ["user"] and setting == "columns":
        cure = f"If it names no users, set without_users = true under [input]. Otherwise {cure}"
    return UserError("\n".join([f"{problem}. {cure[0].upper()}{cure[1:]}:", "", f"[input.{setting}]", *lines]))


def _quoted(name: str) -> str:
    return json.dumps(name.removesuffix(LIST), ensure_ascii=False)
