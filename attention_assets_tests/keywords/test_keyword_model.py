import polars as pl
import pytest

from attention_assets.api.exports import shared_rows
from attention_assets.api.queries import read_queries
from attention_assets.engine.database import attach
from attention_assets.engine.settings import load_settings
from attention_assets.engine.table import all_tables
from attention_assets.erasure import erase_users
from attention_assets.explain.reader import Reader
from attention_assets.stages.keywords.keyword_model import read_keywords
from attention_assets.stages.keywords.settings import Senses
from attention_assets_tests.folders import rows
from attention_assets_tests.keywords.logs import built, searches, shop
from attention_assets_tests.keywords.test_names import LOG

COLUMNS = ["query", "first_word", "last_word", "keyword", "synset", "reason", "keyword_id"]
AWKWARD = ["c++ book", "at&t phones", "mice", "rpo 2", "red pine.com", "auto", "zor-bix", "zorbix", "无线鼠标", "the"]
OVERRIDES = """blocked_keywords = ["auto", "hose"]
senses = {mouse = "mouse.n.04"}
names = {"Red Pine Outfitters" = ["rpo"]}"""


def applied(folder, queries):
    with attach(folder.working, read_only=True) as db:
        return read_keywords(
            lambda sql, **values: db.sql(sql, params=values).pl(), pl.Series(queries), load_settings(folder)[Senses]
        )


@pytest.mark.parametrize("settings", ["", 'preset = "published"', "[names]\nunderstood_queries = 0.99"])
def test_applying_the_model_gives_the_rows_of_the_build(tmp_path, settings):
    log = [*shop(), *LOG, *(row for query in AWKWARD for row in searches(query, 1))]
    folder = built(tmp_path, log, attention=settings, overrides=OVERRIDES)
    queries = [query for (query,) in rows(folder, "SELECT DISTINCT query FROM cleaned_log ORDER BY 1")]
    expected = rows(folder, f"SELECT {', '.join(COLUMNS)} FROM query_keywords")
    assert len(expected) > 20
    # In several batches, since a query's reading must not depend on the others.
    found = [row for start in range(3) for row in applied(folder, queries[start::3]).select(COLUMNS).rows()]
    assert sorted(found, key=str) == sorted(expected, key=str)


def test_unseen_queries_read_as_the_build_reads_their_parts(tmp_path):
    expected = {
        "c++ book": ["c++", "book"],
        "at&t phones": ["at&t", "phone"],
        "book of winds of wintr 2": ["book", "winds of winter", "winds of winter 2"],
        "lighthuose book": ["lighthouse", "book"],
        "silent-tides qqqq": ["silent tides", None],
    }
    folder = built(tmp_path, shop())
    found = applied(folder, list(expected)).sort("first_word", "last_word")
    assert {query: found.filter(query=query)["keyword"].to_list() for query in expected} == expected
    with attach(folder.working, read_only=True) as db:
        asked = read_queries(Reader(db), ["C++ book", "AT&T  phones"], load_settings(folder)[Senses])
    assert [keyword.attention for keyword in asked] == ["c++", "book", "at&t", "phone"]


def test_what_one_user_typed_is_not_shared_and_is_erased_with_them(tmp_path):
    own = [("lone", query, "2026-01-01 11:00:00") for query in ["lighthousse: 2", "winds of winner 3"]]
    folder = built(tmp_path, shop() + own)

    def holding(shared=False):
        def texts(table):
            [declared] = [each for each in all_tables() if each.name == table]
            return str(rows(folder, shared_rows(declared, 3) if shared else f"FROM {table}"))

        tables = ["misspellings", "name_phrases", "keyword_forms"]
        return [table for table in tables if "lighthousse" in texts(table) or "winner" in texts(table)]

    assert holding() == ["misspellings", "name_phrases", "keyword_forms"]
    assert holding(shared=True) == []
    erase_users(folder, ["lone"])
    assert holding() == []
    assert rows(folder, "SELECT reason FROM name_phrases WHERE phrase = 'winds of winter'")
