import bz2
import csv
import gzip
import io
import json
import lzma
import random
import tomllib
from datetime import UTC, datetime

import polars as pl
import pyarrow as pa
import pytest

from attention_assets.errors import UserError
from attention_assets.stages.ingest import source
from attention_assets_tests.ingest.reading import parquet, parsed, searches, workbook, zipped

HEADER = ("user", "query", "time", "click")
ROWS = [
    ("007", "crème brûlée, easy", "2026-03-01 12:00:00", "http://example.com/a"),
    ("7", '27" monitor', "2026-03-02 06:00:00", None),
]


def written(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


CSV = written()
TSV = "".join("\t".join(filter(None, row)) + "\n" for row in [HEADER, *ROWS])
JSONL = "".join(json.dumps({k: v for k, v in zip(HEADER, row, strict=True) if v}) + "\n" for row in ROWS)
FRAME = pl.DataFrame(ROWS, HEADER, orient="row")
FORMS = {
    "csv": CSV,
    "tsv": TSV,
    "tsv from a spreadsheet": written(delimiter="\t"),
    "tsv all quoted": written(delimiter="\t", quoting=csv.QUOTE_ALL),
    "semicolons": "sep=;\n" + written(delimiter=";"),
    "bars": written(delimiter="|"),
    "backslash escapes": CSV.replace('27""', '27\\"'),
    "title and blank rows": "Searches, March\n\n" + CSV.replace("\n", "\n,,,\n\n"),
    "other names": CSV.replace("user,query,time,click", " User ID ,SEARCH_TERM,@timestamp,Click URL"),
    "joined files": written([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "ids as floats, and padding": CSV.replace("\n7,", "\n7.0\0,"),
    "no last line end": CSV.rstrip(),
    "mixed line ends": CSV.replace("\n", "\r", 1).replace("\n", "\r\n", 1),
    **{name: CSV.encode(name) for name in ["utf-8-sig", "cp1252", "utf-16", "utf-16-be"]},
    "gzip": gzip.compress(CSV[:40].encode()) + gzip.compress(CSV[40:].encode()),
    "bz2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "zstd": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "zip": zipped({"log.csv": CSV, "__MACOSX/._log.csv": "x"}),
    "json lines": JSONL,
    "json array": json.dumps(FRAME.to_dicts(), indent=2),
    "json array on one line": json.dumps(FRAME.to_dicts()),
    "json printed over lines": "\n".join(json.dumps(row, indent=1) for row in FRAME.to_dicts()),
    "nested json": JSONL.replace('"user": "007"', '"User": {"id": "007"}').replace('"7"', "7"),
    "parquet": parquet(FRAME),
    "typed parquet": gzip.compress(parquet(FRAME.with_columns(pl.col("time").str.to_datetime(time_zone="UTC")))),
    "xlsx": workbook([["Notes"]], [[], ["Searches"], HEADER, ROWS[0], [7, ROWS[1][1], 46083.25]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(tmp_path, form):
    assert searches(tmp_path, FORMS[form]) == ROWS


@pytest.mark.parametrize(
    ("form", "lines"), [("title and blank rows", [6, 9]), ("json lines", [1, 2]), ("parquet", [1, 2]), ("xlsx", [4, 5])]
)
def test_lines_are_those_an_editor_shows(tmp_path, form, lines):
    assert parsed(tmp_path, FORMS[form])["line"].to_list() == lines


@pytest.mark.parametrize("block_bytes", [700, 10**6])
def test_quoting_and_lines_agree_with_the_csv_module(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    rng = random.Random(1)
    queries = ["".join(rng.choices('ab é,"\n', k=rng.randrange(1, 9))) + "z" for _ in range(300)]
    text = written([HEADER, *((f"u{n}", query, ROWS[0][2], "") for n, query in enumerate(queries))])
    reader, starts = csv.reader(io.StringIO(text)), []
    for _ in reader:
        starts.append(reader.line_num + 1)
    assert parsed(tmp_path, text).select("line", "query").rows() == list(zip(starts, queries, strict=False))


def test_a_stray_quote_swallows_no_row(tmp_path):
    queries = ['"red kite', "plain", 'blue kite"', '"open']
    text = "user,query,time\n" + "".join(f"1,{query},2026-03-01\n" for query in queries)
    assert parsed(tmp_path, text)["query"].to_list() == queries


def test_a_quote_between_tabs_is_part_of_the_query(tmp_path):
    queries = ['27" monitor', "next row", '"exact words"', '"open']
    text = "user\tquery\ttime\n" + "".join(f"1\t{query}\t2026-03-01\n" for query in queries)
    assert parsed(tmp_path, text)["query"].to_list() == queries


def test_unreadable_rows_keep_their_line_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 300_000)
    lines = ["user,time,query", "1,soon,a", ",2026-03-01,a", "1,2026-03-01,a,b", "x" * 2_500_000, "1,2026-03-01,a,,"]
    rows = parsed(tmp_path, "\n".join(lines))
    assert rows["reason"].to_list() == ["unreadable time", None, "too many fields", "line too long", None]
    assert rows.select("line", "user_id", "query").rows() == [
        (2, None, None),
        (3, None, "a"),
        (4, None, None),
        (5, None, None),
        (6, "1", "a"),
    ]
    assert parsed(tmp_path, JSONL + '{"user": \n5\n')["reason"].to_list()[2:] == ["not a JSON object"] * 2


def test_the_encoding_is_found_however_late_it_matters(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 200)
    start = "user,time,query\n" + "1,2026-03-01,plain\n" * 50 + "1,2026-03-01,"
    for query, encoding in [("günstige flüge", "cp1252"), ("天气预报", "gb18030"), ("天气 😀😀 ü", "utf-8")]:
        assert parsed(tmp_path, (start + query).encode(encoding))["query"][-1] == query
    assert parsed(tmp_path, (start + "погода").encode("cp1251"), encoding="cp1251")["query"][-1] == "погода"


def test_one_broken_byte_garbles_no_other_row(tmp_path):
    assert searches(tmp_path, CSV.encode() + b"9,caf\xc3,2026-03-01\n")[:2] == ROWS


def test_a_json_key_may_first_appear_late(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 5000)
    clicked, unclicked = JSONL.splitlines(keepends=True)
    assert searches(tmp_path, unclicked * 300 + clicked)[-1] == ROWS[0]


def test_parquet_ids_that_became_floats_and_nested_columns(tmp_path):
    frame = pl.DataFrame({"user": [{"id": 7.0}], "q": ["kite"], "ts": [datetime(2026, 3, 1, 23, tzinfo=UTC)]})
    assert searches(tmp_path, parquet(frame), zone="Asia/Tokyo") == [("7", "kite", "2026-03-02 08:00:00", None)]


def test_the_excite_shape_needs_no_settings(tmp_path):
    text = "A1\t970916095309\tkite string\nA1\t970916095310\t\n"
    assert searches(tmp_path, text)[0] == ("A1", "kite string", "1997-09-16 09:53:09", None)


RENAMED = ("who", "typed", "when", "opened")


@pytest.mark.parametrize(
    "content",
    [
        "March\n" + written([RENAMED, *ROWS]),
        written([(time, click, query, user) for user, query, time, click in ROWS]),
        "".join(json.dumps(dict(zip(RENAMED, row, strict=True))) + "\n" for row in ROWS),
        parquet(pl.DataFrame(ROWS, RENAMED, orient="row")),
        workbook([["March"], RENAMED, *ROWS]),
    ],
    ids=["names", "no header", "json", "parquet", "xlsx"],
)
def test_the_lines_that_the_error_shows_make_the_file_readable(tmp_path, content):
    with pytest.raises(UserError, match="logs/input has no") as error:
        parsed(tmp_path, content)
    sentence, lines = str(error.value).split("\n\n")
    assert "monitor" not in sentence
    assert "007" not in sentence
    assert searches(tmp_path, content, **tomllib.loads(lines)["input"]) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *((FORMS[form][:-12], "cut off") for form in ["gzip", "bz2", "xz", "zstd", "zip", "parquet", "xlsx"]),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "unpack it"),
        (workbook([HEADER], [HEADER]), "2 sheets"),
        (json.dumps([HEADER, *ROWS], indent=2), "no whole records"),
        (FORMS["json array"][:-12], "cut off"),
        (random.Random(0).randbytes(5000), "not text"),
        ("x" * 1_100_000, "no line under"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=f"logs/input .*{message}"):
        parsed(tmp_path, content)


@pytest.mark.parametrize(("opening", "closing"), [('{"a":', "}"), ("[", "]")])
def test_json_that_is_nested_too_deep_is_refused_with_its_line(tmp_path, opening, closing):
    def log(depth):
        record = '{"user": "1", "query": "%s", "time": "2026-03-01", "more": %s}\n'
        return record % ('\\"' + "[" * 200, [[]] * 200) + record % ("kite", opening * depth + "1" + closing * depth)

    assert len(searches(tmp_path, log(99))) == 2
    with pytest.raises(UserError, match="logs/input, line 2: JSON nested over 100 deep"):
        searches(tmp_path, log(2_000))
