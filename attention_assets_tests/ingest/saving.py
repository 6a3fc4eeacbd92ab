"""The same records, saved in each of the ways in which people save them."""

import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

from attention_assets_tests.ingest.reading import workbook


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def flat(value, mark=".", lists=False, name=""):
    """A record with a key for each nested value. Lists are numbered, or else left whole."""
    if isinstance(value, list) and lists and not any(isinstance(each, dict) and "key" in each for each in value):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {name: value}
    inner = (flat(each, mark, lists, f"{name}{mark}{key}" if name else key) for key, each in value.items())
    return {key: each for found in inner for key, each in found.items()}


def table(records):
    names = list(dict.fromkeys(key for record in records for key in record))
    cells = [[record.get(name) for name in names] for record in records]
    return [
        names,
        *([cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in row] for row in cells),
    ]


def delimited(records, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(table(records))
    return text.getvalue()


def nested_parquet(records, **options):
    data = io.BytesIO()
    pq.write_table(pa.Table.from_struct_array(pa.array(records)), data, **options)
    return data.getvalue()


WAYS = {
    "json array": lambda records: json.dumps(records, indent=2, ensure_ascii=False),
    "json array on one line": lambda records: gzip.compress(json.dumps(records).encode()),
    "search hits": lambda records: json.dumps(
        {"took": 1, "hits": {"total": {"value": 9}, "hits": [{"_id": "a", "_source": record} for record in records]}}
    ),
    "parquet": nested_parquet,
    "csv with json text": delimited,
    "csv with dotted names": lambda records: delimited([*map(flat, records)], delimiter=";").encode("utf-16"),
    "csv with numbered lists": lambda records: delimited([flat(record, "_", lists=True) for record in records]),
    "xlsx": lambda records: workbook(table(records)),
}
