"""Card, phone and social-security numbers are set aside, and the numbers that people search for are not."""

import re
from datetime import datetime, timedelta

import polars as pl
import pytest

from attention_assets.engine.database import open_published
from attention_assets.errors import UserError
from attention_assets.explain import explain
from attention_assets.explain.result import to_markdown
from attention_assets.stages.ingest.personal_numbers import with_personal_numbers
from attention_assets.stages.ingest.tables import BLOCKED_PROFILES, RAW_LOG
from attention_assets.text import normalise_all
from attention_assets_tests.explain.anglers import angler_rows
from attention_assets_tests.folders import build, make_folder, rows
from attention_assets_tests.ingest.test_cleaning import cleaned, fates, notes

PERSONAL = """4111 1111 1111 1111 | 4111-1111-1111-1111 | 4111.1111.1111.1111 | 4111111111111111 | 4111 1111 1111 1112
| 3782 822463 10005 | 4111 1111 1111 | 4000 0000 0000 0010 | 41111111 11111111 | 4111 2014 2018 1111
| ４１１１　１１１１　１１１１　１１１１ | 078-05-1120 | 078 05 1120 | 219 09 9999 | 219.09.9999 | 219099999
| 1 85 05 78 006 084 36 | 2345 6789 0123 | 130 692 544 | (202) 555-0100 | (202)5550100 | 202 555 0100 | 202.555.0100
| 202/555-0100 | 202 - 555 - 0100 | 2025550100 | 202 5550100 | 202555 0100 | 202 555 2019 | 1-800-555-0100
| +1 202 555 0100 | +1 (202) 555-0100 | %2B1+202+555+0100 | 202+555+0100 | +44 (0)20 7946 0958 | 44 20 7946 0958
| 020 7946 0958 | 07700 900123 | 447700900123 | +49 30 901820 | 030/901820 | 4915112345674 | 219–09–9999
| 01 99 00 12 34 | +33 1 99 00 12 34 | +45 20 12 34 56 | 612 34 56 78 | 8 912 345 67 89 | 98765 43210
| (11) 98765-4321 | 11 98765-4321 | 138 0013 8000 | ٠٥٠١٢٣٤٥٦٧"""
USABLE = """iphone 15 | rtx 4090 | 1080p | 1920x1080 144hz | rtx 4090 4080 3090 | iphone 11 12 13 14 15 | 600 400 300
| iphone 15 256 2023 | size 38 39 40 41 42 | 205/55 r16 91v | 205/55 16 2019 | 0.5 0.75 1.25 2.5 | 1,000,000,000
| 2006-2007 | 2019 2020 2021 2022 | silverado 1500 2014-2018 | f150 2015 2016 | ram 1500 2019 5.7 | lego 75192 2017
| 90210 | 90210-1234 | sw1a 1aa | 100-0001 | 01310-100 | 2026-03-14 10:30 | 01/01/2026 - 31/12/2026 | 0x80070005
| 9780306406157 | 978-0-306-40615-7 | 4006381333931 | isbn 0-306-40615-2 | upc 036000291452 | c++ 11 14 17 20"""


def found(texts, *options):
    return set(with_personal_numbers(pl.Series(texts), *options))


def spellings(listed, *frames):
    return normalise_all(pl.Series([frame.format(text.strip()) for text in listed.split("|") for frame in frames]))


def test_every_usual_spelling_is_found_alone_or_inside_a_query():
    texts = spellings(PERSONAL, "{}", "refund {} please", "tel:{}", "no{}x", "order 12 {} 09 27", "({})")
    assert set(texts) - found(texts, []) == set()


def test_models_years_sizes_postcodes_and_barcodes_stay():
    assert found(spellings(USABLE, "{}", "buy {} cheap"), []) == set()


def test_an_items_id_is_no_personal_number():
    items = ["9999169100050027", "123e4567-1234-1234-1234-426614174000", "Tent 2025550100", "Call 202-555-0100"]
    assert found(items, [], True) == {"Call 202-555-0100"}


def test_a_sites_own_numbers_can_be_kept(tmp_path):
    log = [("1", "filter 90915-10003", 0, "a.com"), ("2", "202-555-0100", 0, "a.com")]
    folder = cleaned(tmp_path, log)
    assert fates(folder) == ["personal number"] * 2
    assert "2 rows set aside (personal number), first logs/a, line 2" in notes(folder)
    assert "cleaning.own_numbers" in notes(folder)
    assert fates(cleaned(tmp_path, log, "cleaning.own_numbers = ['\\d{5}-\\d{5}']")) == ["a.com", "personal number"]
    with pytest.raises(UserError, match="own_numbers"):
        cleaned(tmp_path, log, "cleaning.own_numbers = ['(']")


def test_what_is_logged_while_a_number_is_typed_goes_with_it(tmp_path):
    typed = ["visa", "visa 4111", "visa 4111 1111", "visa 4111 1111 1111 1111", "visa 4111 11", "visa 2026"]
    log = [("1", query, minute) for minute, query in enumerate(typed)] + [("2", "visa 4111", 0)]
    assert fates(cleaned(tmp_path, log)) == [None, *["personal number"] * 4, None, None]


def test_a_number_of_many_users_is_in_nothing_that_is_shared(tmp_path):
    pieces = ["7391", "8264", "5519", "6083"]
    asked = ["4111 7391 8264 5519", "trout (202) 555-6083", "219-09-7391 guitar", "tuna 2025558264x"]
    start = datetime(2025, 3, 4, 9)
    log = [
        (f"angler-{user}", query, start + timedelta(minutes=at)) for user in range(4) for at, query in enumerate(asked)
    ]
    calls = "".join(f"player-{user},piano,2025-03-04 09:00,tel:+12025556083\n" for user in range(4))
    profiles = "".join(f"player-{user},{item}\n" for user in range(4) for item in ("202 555 5519", "Pianos"))
    files = {"logs/b.csv": f"user,query,time,click\n{calls}", "profiles/a.csv": f"user,attention\n{profiles}"}
    build(folder := make_folder(tmp_path, {"logs/a.tsv": [*angler_rows(), *log], **files}))

    # Whatever is shown or exported comes from these tables.
    tables = rows(
        folder,
        """SELECT table_name, list(column_name) FROM duckdb_columns()
        WHERE database_name = 'warehouse' AND schema_name = 'main' AND data_type LIKE 'VARCHAR%' GROUP BY 1""",
    )
    holding = {
        table
        for table, columns in tables
        for row in rows(folder, f"SELECT DISTINCT COLUMNS({columns}) FROM {table}")
        for text in map(str, row)
        if any(piece in text for piece in pieces) and not re.fullmatch("[0-9a-f]{16,}|-?[0-9]{14,}", text)
    }
    assert holding == {"raw_log", "blocked_profiles"}
    assert RAW_LOG.shared is BLOCKED_PROFILES.shared is None
    with open_published(folder) as db:
        for kind, text in [("query", asked[1]), ("keyword", "7391")]:
            answer = to_markdown(explain(db, text, kind, 3, folder))
            assert "logs\\/a\\.tsv" in answer
            assert not any(piece in answer for piece in pieces)
