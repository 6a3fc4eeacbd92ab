"""What the columns of an input file mean, whatever container holds them.

Each kind of file (`LOG`, `PROFILE`, ...) declares its fields and their usual names, and the export formats that need
more than names. The functions find the header, or tell the user which settings to add.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from attention_assets.errors import UserError
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.times import looks_like_time

HEAD_ROWS = 100
"""The header is looked for in this many rows that are not blank."""
SHOWN_NAMES = 30
"""A message about a missing column lists at most this many of the file's columns."""

Cells = Sequence[str | None]
Keys = tuple[str, ...]
"""The keys that lead to a value in a nested JSON record."""


@dataclass(frozen=True)
class JsonFormat:
    """An export whose records are recognised by their keys."""

    name: str
    signs: list[tuple[str, ...]]
    """A file has this format if it has all the top-level keys of one of these."""
    fields: dict[str, list[Keys]]
    """Where each field may be. The first place that has a value wins."""
    interpret: Callable[[pl.DataFrame], pl.DataFrame]
    """Turns a block of these fields into the fields of its kind of file."""

    def fits(self, paths: list[Keys]) -> bool:
        return any(all((key,) in paths for key in keys) for keys in self.signs)


@dataclass(frozen=True)
class HeaderlessFormat:
    """An export without a header, which is recognised by the shape of most of its rows."""

    fits: Callable[[Cells], bool]
    positions: dict[str, int]


@dataclass(frozen=True)
class Kind:
    """A kind of input file."""

    setting: str
    """The key under [input] with which the user names its columns."""
    usual: dict[str, str]
    """Each field, and its usual names with the likeliest first. Names match whatever their case and punctuation."""
    required: tuple[str, ...]
    json_formats: tuple[JsonFormat, ...] = ()
    headerless_formats: tuple[HeaderlessFormat, ...] = ()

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
        if "searches" in found:
            return [] if "query" in found else ["query"]
        return [role for role in self.required if role not in found and not (role == "time" and "date" in found)]


def _ubi_searches_and_clicks(fields: pl.DataFrame) -> pl.DataFrame:
    action = pl.col("action").str.to_lowercase()
    is_click = action.is_in(["click", "click_through", "item_click", "result_click"])
    is_search = action.is_null() | action.is_in(["search", "on_search"]) & pl.col("query").is_not_null()
    return fields.with_columns(
        click=pl.when(is_click).then("click"),
        problem=pl.col("problem").fill_null(pl.when(~(is_search | is_click)).then(pl.lit("not a search or a click"))),
    ).drop("action")


UBI = JsonFormat(
    "UBI queries and events",
    [("query_id", "timestamp", "user_query"), ("query_id", "timestamp", "action_name")],
    {
        "user": [("client_id",), ("user_id",)],
        "account": [("user_id",)],
        "query": [("user_query",)],
        "time": [("timestamp",)],
        "click": [("event_attributes", "object", "object_id"), ("event_attributes", "object", "url")],
        "query_id": [("query_id",)],
        "action": [("action_name",)],
    },
    _ubi_searches_and_clicks,
)
"""OpenSearch's User Behavior Insights."""
EXCITE = HeaderlessFormat(
    lambda cells: 1 < len(cells) <= 3 and bool(re.fullmatch(r"\d{12}", cells[1] or "")),
    {"user": 0, "time": 1, "query": 2},
)

_USER = (
    "userid user anonid uid username customerid customer memberid accountid visitorid visitor userpseudoid "
    "anonymousid distinctid usertoken clientid cookieid deviceid sessionid session"
)
_TIME = (
    "querytime searchtime searchedat searchtimestamp timestamp datetime eventtime eventtimestamp time createdat "
    "occurredat ts timestamputc timeutc epoch"
)
_DATE = "date logdate searchdate querydate eventdate day"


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
        "searches": "searches",
        "clicks": "clicks",
        "results": "results resultcount",
        "revenue": "revenue",
    },
    ("user", "query", "time"),
    json_formats=(UBI,),
    headerless_formats=(EXCITE,),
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
    """The column that holds each field of one file."""

    positions: dict[str, int]
    header: Cells = ()
    header_row: int = -1
    """The header's index among the first rows that are not blank."""

    def __str__(self) -> str:
        names = {role: self.header[at] if self.header else f"column {at + 1}" for role, at in self.positions.items()}
        return ", ".join(f"{role} = {name}" for role, name in names.items())


def find_header(head: Sequence[Cells], kind: Kind, source: Source) -> Layout | None:
    """The layout given by the first row that names every required field. Rows above it are a title."""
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
    """The layout from the column numbers in the settings, or from a format without a header. Otherwise it raises."""
    numbered = {role: number - 1 for role, number in kind.given(source).items() if isinstance(number, int)}
    if not kind.missing(numbered):
        return Layout(numbered)
    for export in kind.headerless_formats:
        if not kind.candidates(head[0], source) and sum(map(export.fits, head)) > len(head) / 2:
            return Layout(export.positions)
    widths = [len(cells) for cells in head]
    table = [cells for cells in head if len(cells) >= max(widths, key=widths.count)]
    # The message may quote a header, but never a row of data. A log's header holds no time, and any other header
    # has to show a known name.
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
        problem = f"has no column for {' or '.join(missing)} among {', '.join(names[:SHOWN_NAMES])}; "
        problem += "add these lines to attention.toml, with the right names"
        lines = [f"{role} = " + (names[at] if at < len(names) else '"?"') for role, at in shown.items()]
    return UserError("\n".join([f"{source.name} {problem}:", "", f"[input.{kind.setting}]", *lines]))


def _guess(rows: Sequence[Cells], width: int, kind: Kind, known: dict[str, int]) -> dict[str, int]:
    """The likeliest column for each field that is not known, going by what its values look like."""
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


def named_json_fields(paths: list[Keys], kind: Kind, source: Source) -> dict[str, list[Keys]]:
    """Where each field may be in records of no known format, going by the names of their keys."""
    found = kind.candidates([".".join(path) for path in paths], source)
    return {role: [paths[at] for at in positions] for role, positions in found.items()}


def declared_json_fields(export: JsonFormat, kind: Kind, source: Source) -> dict[str, list[Keys]]:
    """Where each field may be in records of a known format. A key that the settings give goes first."""
    given = {role: [tuple(name.split("."))] for role, name in kind.given(source).items() if isinstance(name, str)}
    return {role: [*given.get(role, []), *paths] for role, paths in export.fields.items()}


NO_USER = ("-", "(not set)", "undefined", "NaN", "nan")
"""What exports write in place of a user id."""
NO_CLICK = (*NO_USER, "NA", "N/A", "n/a", "None", "none", "false", "FALSE", "False")


def present(field: str, *stand_ins: str) -> pl.Expr:
    """A field without the spaces around it, and NULL for what exports write in place of nothing."""
    text = pl.col(field).str.strip_chars()
    return pl.when(~text.is_in(["", "null", "NULL", "\\N", "#N/A", *stand_ins])).then(text)


def identifier(field: str, *stand_ins: str) -> pl.Expr:
    """As `present`, and `7.0` becomes `7`: data frames write whole numbers as floats where a column has a gap."""
    text = pl.col(field).str.strip_chars()
    whole = pl.when(text.str.contains(r"^[0-9]+\.0$")).then(text.str.strip_suffix(".0"))
    return whole.otherwise(present(field, *stand_ins))
