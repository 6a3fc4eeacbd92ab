import random
import sys
import unicodedata

import duckdb
import polars as pl
import pytest

from attention_assets.text import normalise, normalise_sql, site_of, site_sql


def in_sql(expression, texts):
    db = duckdb.connect()
    db.register("texts", pl.DataFrame({"text": texts}).to_arrow())
    return db.sql(f"SELECT {expression} FROM texts").pl().to_series().to_list()


def test_python_and_sql_normalise_alike():
    rng = random.Random(0)
    letters = [chr(code) for code in range(sys.maxunicode) if unicodedata.category(chr(code)) not in {"Cn", "Cs", "Co"}]
    texts = [f"a{letter}" for letter in letters]
    texts += ["".join(rng.choices("aZ  \t\n\xa0\u3000İΣςßẞe\u0301\u0307'😀", k=rng.randrange(9))) for _ in range(3000)]
    assert in_sql(normalise_sql("text"), texts) == [normalise(text) for text in texts]


def test_normalising_leaves_punctuation_and_accents():
    assert normalise(' 27"\xa0Monitor,  CAFE\u0301 ') == '27" monitor, café'


@pytest.mark.parametrize(
    ("address", "host", "section"),
    [
        ("http://www.Example.com", "example.com", "example.com"),
        ("HTTPS://name:word@shop.example.com:8443//a/b?c=/d", "shop.example.com", "shop.example.com/a"),
        ("www.example.com/A/", "example.com", "example.com/a"),
        ("//www2.example.com#top", "www2.example.com", "www2.example.com"),
        ("http://example.com?to=a@example.org", "example.com", "example.com"),
        ("http://[::1]:80/x", "[::1]", "[::1]/x"),
        ("", "", ""),
    ],
)
def test_a_site_in_python_and_in_sql(address, host, section):
    assert [site_of(address), site_of(address, 1)] == [host, section]
    assert in_sql(site_sql("text"), [address]) + in_sql(site_sql("text", 1), [address]) == [host, section]
