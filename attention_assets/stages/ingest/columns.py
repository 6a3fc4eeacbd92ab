"""Which column holds which field: the usual names, finding the header, and what to tell the user otherwise."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from attention_assets.errors import UserError
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.times import looks_like_time

HEAD_ROWS = 100
"""The header is looked for in so many rows that are not blank."""

Cells = Sequence[str | None]

_USER = (
    "userid user anonid uid username customerid customer memberid accountid visitorid visitor userpseudoid "
    "anonymousid distinctid usertoken clientid cookieid deviceid sessionid session"
)
_TIME = (
    "querytime searchtime searchedat searchtimestamp timestamp datetime eventtime eventtimestamp time createdat "
    "occurredat ts timestamputc timeutc epoch"
)
_DATE = "date logdate searchdate querydate eventdate day"


@dataclass(frozen=True)
class Kind:
    """A kind of input file."""

    setting: str
    usual: dict[str, str]
    """Each field, and its usual names with the likeliest first."""
    required: tuple[str, ...]

    def given(self, source: Source) -> Mapping[str, str | int]:
        return getattr(source.settings, self.setting)

    def candidates(self, names: Cells, source: Source) -> dict[str, list[int]]:
        """For each field found among these names, the positions that may hold it, best first."""
        given = {role: _key(name) for role, name in self.given(source).items() if isinstance(name, str)}
        keys = [_key(name or "") for name in names]
        found = {}
        for role, usual in self.usual.items():
            wanted = [given[role]] if role in given else []
            wanted += [name for name in usual.split() if name not in given.values()]
            if positions := [at for name in wanted for at, key in enumerate(keys) if key and key == name]:
                found[role] = positions
        return found

    def missing(self, found: Mapping[str, object]) -> list[str]:
        return [role for role in self.required if role not in found and not (role == "time" and "date" in found)]


LOG = Kind(
    "columns",
    {
        "user": _USER,
        "query": "userquery query searchquery searchterm searchterms querytext searchtext searchphrase searchstring "
        "searchkeyword keyword keywords search term terms q querystring",
        "time": _TIME,
        "date": _DATE,
        "click": "clickurl clickedurl clickeditem clickeditemid clickedproduct clickedproductid clickedresult "
        "clickedsite resulturl click itemid productid objectid docid documentid sku site url",
        "query_id": "queryid searchid",
    },
    ("user", "query", "time"),
)
QUERIES = Kind("columns", {"query": LOG.usual["query"]}, ("query",))
PROFILE = Kind(
    "profile_columns",
    {
        "user": _USER,
        "attention": "attention interest item itemname itemid tag topic keyword product productid artist artistid",
        "weight": "weight score count plays playcount rating",
        "date": f"{_DATE} {_TIME}",
    },
    ("user", "attention"),
)
KNOWLEDGE = Kind(
    "knowledge_base_columns",
    {
        "child": "child narrower hyponym subclass subcategory instance entity item attention concept",
        "parent": "parent broader hypernym superclass parentconcept isa category class concept",
    },
    ("child", "parent"),
)


@dataclass(frozen=True)
class Layout:
    positions: dict[str, int]
    header: Cells = ()
    header_row: int = -1
    """Its index among the first rows."""

    def __str__(self) -> str:
        names = {role: self.header[at] if self.header else f"column {at + 1}" for role, at in self.positions.items()}
        return ", ".join(f"{role} = {name}" for role, name in names.items())


def find_header(head: Sequence[Cells], kind: Kind, source: Source) -> Layout | None:
    for index, cells in enumerate(head):
        found = {role: positions[0] for role, positions in kind.candidates(cells, source).items()}
        if not kind.missing(found) and len(set(found.values())) == len(found):
            note_absent(cells, kind, source)
            for role in {"click", "weight"}.intersection(kind.usual).difference(found):
                if sum(map(bool, cells)) > len(found):
                    source.notes.add(f"has no column known as `{role}`; if it has one, name it in input.{kind.setting}")
            if any(sum(map(bool, above)) >= sum(map(bool, cells)) for above in head[:index]):
                source.notes.add("has full rows above its header, which were taken for a title and not read")
            return Layout(found, cells, index)
    return None


def note_absent(names: Cells, kind: Kind, source: Source) -> None:
    for role, name in kind.given(source).items():
        if isinstance(name, str) and _key(name) not in {_key(present or "") for present in names}:
            source.notes.add(f"has no column `{name}`, which input.{kind.setting} gives for `{role}`")


def without_header(head: Sequence[Cells], kind: Kind, source: Source) -> Layout:
    """By the numbers in the settings, or in the Excite log's shape."""
    numbered = {role: number - 1 for role, number in kind.given(source).items() if isinstance(number, int)}
    if not kind.missing(numbered):
        return Layout(numbered)
    excite = [1 < len(cells) <= 3 and re.fullmatch(r"\d{12}", cells[1] or "") for cells in head]
    if kind is LOG and not kind.candidates(head[0], source) and sum(map(bool, excite)) > len(head) / 2:
        return Layout({"user": 0, "time": 1, "query": 2})
    widths = [len(cells) for cells in head]
    table = [cells for cells in head if len(cells) >= max(widths, key=widths.count)]
    # A row of data is never quoted. A log's header holds no time; any other has to show a known name.
    if kind is LOG:
        dated = [any(looks_like_time(pl.Series(cells, dtype=pl.String))) for cells in table]
        has_header = not dated[0] and (any(dated) or len(kind.candidates(table[0], source)) > 1)
    else:
        has_header = bool(kind.candidates(table[0], source))
    raise unmapped(table[0] if has_header else None, table[has_header:], kind, source)


def unmapped(header: Cells | None, rows: Sequence[Cells], kind: Kind, source: Source) -> UserError:
    """The error that shows the lines to add, filled in as well as the content allows."""
    known = {role: at[0] for role, at in kind.candidates(header or [], source).items()}
    missing, guess = kind.missing(known), _guess(rows, len(header or []), kind, known)
    shown = {role: at for role, at in guess.items() if role not in known or role in kind.given(source)}
    if header is None:
        problem = "has no header that is recognised; add these lines to attention.toml, with its columns' numbers "
        problem += '(or, if it has a header, their "names")'
        lines = [f"{role} = {at + 1}" for role, at in shown.items()]
    else:
        names = [json.dumps(name or "", ensure_ascii=False) for name in header]
        problem = f"has no column for {' or '.join(missing)} among {', '.join(names[:30])}; "
        problem += "add these lines to attention.toml, with the right names"
        lines = [f"{role} = " + (names[at] if at < len(names) else '"?"') for role, at in shown.items()]
    return UserError("\n".join([f"{source.name} {problem}:", "", f"[input.{kind.setting}]", *lines]))


def _guess(rows: Sequence[Cells], width: int, kind: Kind, known: dict[str, int]) -> dict[str, int]:
    width = max([width, *map(len, rows)])
    columns = [pl.Series([r[at] or None for r in rows if at < len(r)], dtype=pl.String) for at in range(width)]
    signs = {
        "time": looks_like_time,
        "date": looks_like_time,
        "click": lambda values: values.str.contains(r"^(https?:)?/"),
        "query": lambda values: values.str.contains(r"^\D+$|\pL \pL"),
        "weight": lambda values: values.str.contains(r"^[\d.,]+$"),
    }
    guess = dict(known)
    for role in {"columns": ["time", "click", "query", "user"]}.get(kind.setting, list(kind.usual)):
        free = [at for at in range(width + len(kind.usual)) if at not in guess.values()]
        shares = {at: signs[role](columns[at]).mean() or 0 for at in free if at < width and role in signs}
        best = max(reversed(shares), key=lambda at: shares[at], default=None)
        if role in kind.missing(guess):
            guess[role] = best if best is not None and shares[best] else free[0]
        elif role not in guess and role not in kind.required and best is not None and shares[best] == 1:
            guess[role] = best
    return {role: guess[role] for role in kind.usual if role in guess}


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
