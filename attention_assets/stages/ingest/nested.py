"""Finding a value by its dotted name, whether a file nests it, flattens it, or holds it as JSON text.

`properties.query` is a column called that, or `properties_query`, or the key `query` in the JSON text of a column
`properties`. Containers hand over nothing but flat columns of text, so one mapping serves them all.
"""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate

import duckdb
import polars as pl

from attention_assets.engine.database import literal

MAX_KEY_DEPTH = 5
"""Fields are looked for this deep in a record."""
MAX_NESTING = 100
"""Deeper JSON is not parsed: parsers recurse, and far beyond this they run out of stack."""
MAX_NUMBERED = 4
"""Columns such as `items.0.id` make a list if their number has at most this many digits."""
LIST = "[]"
"""Ends the name of a column that holds lists, as JSON text."""

Keys = tuple[str, ...]
"""The keys that lead to a value in a nested record."""
Sample = Callable[[Sequence[int]], list[pl.Series]]
"""Gives the first values of the columns at these positions, as text."""

_ENVELOPE = "_source."
"""Elasticsearch and OpenSearch wrap each document in this."""
_NUMBERED = re.compile(rf"(?P<list>.+?)[._/\[](?P<number>\d{{1,{MAX_NUMBERED}}})\]?(?P<rest>[._/].+)?")
_NUMBERED_AFTER = re.compile(rf"(?P<rest>.+) \((?P<list>\w+) (?P<number>\d{{1,{MAX_NUMBERED}}})\)")


@dataclass(frozen=True)
class Place:
    """Where a file holds a value."""

    name: str
    columns: tuple[int | None, ...]
    """One column, or one for each element of a list."""
    keys: Keys = ()
    """What leads to the value within the column's JSON text."""


@lru_cache(4096)
def key_of(name: str) -> str:
    """Names match whatever their case and punctuation."""
    return re.sub(r"[\W_]+", "", name.removeprefix(_ENVELOPE)).casefold()


class Names:
    """The columns of a file. With a sample, also the keys of those that hold JSON objects."""

    def __init__(self, names: Sequence[str | None], sample: Sample | None = None) -> None:
        self.columns = [name or "" for name in names]
        self.values: list[Place] = []
        """Every place that is known to hold a value, in the file's order."""
        self._holders: dict[str, int] = {}
        for at, name in enumerate(self.columns):
            self._holders.setdefault(key_of(name), at)
            inner = _keys_in(sample([at])[0]) if sample and not name.endswith(LIST) else []
            self.values += [Place(".".join([name, *keys]), (at,), keys) for keys in inner or [()] if key_of(name)]
        self._by_key: dict[str, list[Place]] = defaultdict(list)
        for place in self.values:
            self._by_key[key_of(place.name)].append(place)

    def named(self, name: str, lists: bool = False) -> list[Place]:
        """The places of that name."""
        found = self._by_key.get(key_of(name), [])
        if not lists:
            return [place for place in found if not place.name.endswith(LIST)]
        return found or self._numbered.get(key_of(name), [])

    def reach(self, name: str) -> list[Place]:
        """The same, or else the name's place inside a column's JSON text, where it may first appear in any row."""
        if found := self.named(name, lists=True):
            return found
        keys = tuple(name.removeprefix(_ENVELOPE).split("."))
        for cut in reversed(range(1, len(keys))):
            if (at := self._holders.get(key_of(".".join(keys[:cut])))) is not None:
                return [Place(name, (at,), keys[cut:])]
        is_wrapped = _ENVELOPE[:-1] in self.columns
        return [Place(name, (self.columns.index(_ENVELOPE[:-1]),), keys)] if is_wrapped else []

    def has(self, name: str) -> bool:
        """Whether the file has that name. One that ends in a dot stands for any name that begins so."""
        key = key_of(name)
        if name.endswith("."):
            return any(known.startswith(key) for known in [*self._by_key, *self._numbered])
        return key in self._by_key or key in self._holders or key in self._numbered

    @cached_property
    def _numbered(self) -> dict[str, list[Place]]:
        lists: dict[str, dict[int, int]] = defaultdict(dict)
        for at, name in enumerate(self.columns):
            if parts := _NUMBERED.fullmatch(name) or _NUMBERED_AFTER.fullmatch(name):
                whole = f"{parts['list']}.{(parts['rest'] or '').lstrip('._/')}".rstrip(".")
                lists[whole][int(parts["number"])] = at
        return {
            key_of(name): [Place(name + LIST, (*map(found.get, range(max(found) + 1)), None))]
            for name, found in lists.items()
        }


def _keys_in(values: pl.Series) -> list[Keys]:
    """The keys in a column of JSON objects. Any other column has none."""
    filled = values.filter(~values.is_in(["", "{}", "null", "NULL", "\\N"]))
    if filled.is_empty() or not filled.str.contains(r'^\{\s*"').all() or first_too_deep(filled) is not None:
        return []
    with block_database() as db:
        records = db.from_arrow(filled.to_frame("record").to_arrow()).filter("json_valid(record)")
        return [keys for keys, _ in keys_of(records)]


def first_too_deep(texts: pl.Series) -> int | None:
    opened = texts.str.count_matches("{", literal=True) + texts.str.count_matches("[", literal=True)
    suspects = (opened > MAX_NESTING).arg_true()
    brackets = texts.gather(suspects).str.replace_all(r'"(?:[^"\\]|\\.)*"|[^"\[\]{}]+|"', "")
    for at, found in zip(suspects, brackets, strict=True):
        if max(accumulate(1 if bracket in "[{" else -1 for bracket in found), default=0) > MAX_NESTING:
            return at
    return None


def keys_of(records: duckdb.DuckDBPyRelation) -> list[tuple[Keys, bool]]:
    """The keys that lead to each value of any `record`, and whether that value is a list."""
    shapes = records.filter("record IS NOT NULL").select("json_structure(record)").distinct().fetchall()
    found: dict[Keys, bool] = defaultdict(bool)
    for (shape,) in shapes:
        for keys, is_list in _leaves(json.loads(shape), ()):
            found[keys] |= is_list
    # What is null in one record may have keys in another.
    inner = {keys[:depth] for keys in found for depth in range(len(keys))}
    return sorted(entry for entry in found.items() if entry[0] not in inner)


def _leaves(shape: object, keys: Keys) -> Iterator[tuple[Keys, bool]]:
    if isinstance(shape, dict) and len(keys) < MAX_KEY_DEPTH:
        for key, inner in shape.items():
            yield from _leaves(inner, (*keys, key))
    else:
        yield keys, isinstance(shape, list)


def pointer(keys: Keys) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


_THREAD = threading.local()


def block_database() -> duckdb.DuckDBPyConnection:
    """A database in memory for work on one block. It uses one thread and writes nothing to disk.

    Starting one takes longer than most such work, so each thread keeps its own. Only temporary objects go with a block.
    """
    if not hasattr(_THREAD, "db"):
        config = {"autoinstall_known_extensions": False, "threads": 1, "memory_limit": "1GB", "temp_directory": ""}
        _THREAD.db = duckdb.connect(config=config)  # type: ignore[arg-type]
    return _THREAD.db.cursor().execute("SET enable_progress_bar = false")


def values_at(block: pl.DataFrame, names: Sequence[str], places: Iterable[Place]) -> dict[Place, pl.Series]:
    """Each place's values in a block whose columns are called by their positions: text, or lists of text."""
    found, inside = {}, defaultdict(list)
    for place in dict.fromkeys(places):
        if place.keys:
            inside[place.columns[0]].append(place)
        elif len(place.columns) > 1:
            elements = [pl.lit(None, pl.String) if at is None else pl.col(str(at)) for at in place.columns]
            found[place] = block.select(pl.concat_list(elements)).to_series()
        else:
            found[place] = block[str(place.columns[0])]
    for at, its_places in inside.items():
        values = _inside(block[str(at)], names[at or 0], {place.keys for place in its_places})
        nothing = pl.repeat(None, block.height, dtype=pl.String, eager=True)
        found |= {place: values.get(place.keys, nothing) for place in its_places}
    return found


_PAIRS = r'^\[\s*\{\s*"(?:key|value)"\s*:'
"""BigQuery and Parquet write a map as a list of keys and values."""
_TYPED = "['/string_value', '/int_value', '/double_value', '/float_value', '']"
"""GA4 puts each value under the name of its type."""


def _inside(texts: pl.Series, name: str, asked: set[Keys]) -> dict[Keys, pl.Series]:
    """What the keys lead to in each JSON text. A list of objects gives a list, with a value for each object."""
    # BigQuery's console saves a cell as an object whose one key is the column's name.
    if texts.str.starts_with("{").any() and re.fullmatch(r"\w+", name):
        texts = texts.str.replace(rf'(?s)^\{{\s*"{name}"\s*:\s*(\[.*\])\s*\}}$', "$1")
    # Parsing is slow, and most events have none of the keys. Those outside ASCII may be escaped.
    rows = texts.to_frame("text").with_row_index().with_columns(has_pairs=pl.col("text").str.contains(_PAIRS))
    named = '"(?:' + "|".join(sorted(pl.escape_regex(keys[0]) for keys in asked)) + ')[".]'
    is_pair, text = rows["has_pairs"], rows["text"]
    seen = text.set(~is_pair.fill_null(False), None).str.extract_all(rf":\s*{named}")
    seen = seen.fill_null(text.set(is_pair.fill_null(True), None).str.extract_all(named))
    known = {found.lstrip(": \t\n")[1:-1] for found in seen.explode(empty_as_null=False).drop_nulls().unique()}
    if not (wanted := sorted(keys for keys in asked if keys[0] in known or not keys[0].isascii())):
        return {}
    rows = rows.filter(seen.list.len() > 0) if all(keys[0].isascii() for keys in wanted) else rows
    pointers = f"[{', '.join(literal(pointer(keys)) for keys in wanted)}]"
    paired = f"""list_transform([{", ".join(literal(".".join(keys)) for keys in wanted)}], lambda wanted: list_filter(
        json_extract_string(list_filter(pairs, lambda pair: pair.key = wanted)[1].value, {_TYPED}),
        lambda value: value NOT LIKE '{{%')[1])"""
    with block_database() as db:
        db.register("rows", rows.to_arrow())
        found = db.sql(
            f"""SELECT index, NOT has_pairs AND starts_with(text, '[') AS is_list, CASE WHEN has_pairs THEN [{paired}]
                WHEN is_list THEN list_transform(json_extract(text, '$[*]'),
                    lambda element: json_extract_string(element, {pointers}))
                ELSE [json_extract_string(text, {pointers})] END AS found
            FROM (SELECT *, CASE WHEN has_pairs THEN from_json(text, '[{{"key": "VARCHAR", "value": "JSON"}}]') END
                AS pairs FROM rows WHERE json_valid(text))"""
        ).pl()
    lists = [pl.col("found").list.eval(pl.element().list.get(at, null_on_oob=True)) for at in range(len(wanted))]
    values = found.select(
        "index",
        *((each if found["is_list"].any() else each.list.first()).alias(str(at)) for at, each in enumerate(lists)),
    )
    every_row = texts.to_frame("text").with_row_index().select("index")
    return dict(zip(wanted, every_row.join(values, "index", "left", maintain_order="left").drop("index"), strict=True))


def as_lists(values: pl.Series) -> pl.Series:
    """Each value as a list: the elements of one that is written as a list, and any other alone."""
    if values.dtype != pl.String:
        return values
    with block_database() as db:
        db.register("rows", values.to_frame("text").to_arrow())
        # The cast reads a list as Python prints it.
        lists = db.sql(
            """SELECT CASE WHEN text IS NULL THEN NULL WHEN NOT regexp_full_match(text, '(?s)\\[.*\\]') THEN [text]
                WHEN json_valid(text) THEN json_extract_string(text, '$[*]')
                ELSE coalesce(TRY_CAST(text AS VARCHAR[]), [text]) END FROM rows"""
        )
        return lists.pl().to_series().alias(values.name)


def has_lists(values: pl.Series) -> bool:
    return values.dtype != pl.String or bool(values.str.starts_with("[").any())


def single(values: pl.Series) -> pl.Series:
    """Of each list, the first element that has a value."""
    return values.list.drop_nulls().list.first() if values.dtype == pl.List else values
