import random
import sys
import unicodedata

import duckdb
import polars as pl
import pytest

from attention_assets.text import lowered, lowered_sql, normalise, normalise_all, site_of, site_sql


def in_sql(expression, texts):
    db = duckdb.connect()
    db.register("texts", pl.DataFrame({"text": texts}).to_arrow())
    return db.sql(f"SELECT {expression} FROM texts").pl().to_series().to_list()


def test_python_and_sql_lower_alike():
    rng = random.Random(0)
    letters = [chr(code) for code in range(sys.maxunicode) if unicodedata.category(chr(code)) not in {"Cn", "Cs", "Co"}]
    texts = [f"a{letter}" for letter in letters]
    texts += ["".join(rng.choices("aZ  \t\n\xa0\u3000İΣςßẞe\u0301\u0307'😀", k=rng.randrange(9))) for _ in range(3000)]
    assert in_sql(lowered_sql("text"), texts) == [lowered(text) for text in texts]


def test_normalising_leaves_punctuation_and_accents():
    assert normalise(' 27"\xa0Monitor,  CAFE\u0301 ') == '27" monitor, café'


@pytest.mark.parametrize(
    ("logged", "meant"),
    [
        ("garden%20hose", "garden hose"),
        ("garden+hose+25", "garden hose 25"),
        ("garden%2520hose", "garden hose"),
        ("Cr%C3%A8me+br%C3%BBl%C3%A9e", "crème brûlée"),
        ("cr%E8me%20pot", "crème pot"),
        ("c%2B%2B+primer", "c++ primer"),
        ("c++%20primer", "c++ primer"),
        ("100%25%20wool", "100% wool"),
        ("pots &AMP; pans", "pots & pans"),
        ("men&amp;#39;s caf&eacute; &#x22;", "men's café \""),
        ("ＵＳＢ　３", "usb 3"),
        ("ｶﾞｽ", "ガス"),
        ("\u202agar\u00adden ho\u200bse\ufeff", "garden hose"),
        ("ﬁlter 𝐁ox™", "filter box"),
        ("1½ inch men’s", "1 1/2 inch men's"),
    ],
)
def test_encodings_and_unicode_forms_give_one_spelling(logged, meant):
    assert normalise(logged) == normalise(meant) == meant


def test_text_that_only_looks_encoded_or_decorated_stays():
    texts = ["c++", "c++17", "a+", "1+1", "tea + cake", "100% wool", "100%acrylic", "5%50", "b&b", "r&d; tax"]
    texts += ["pen&notebook;", "น้ำ", "किताब", "パン", "👩\u200d🚀"]
    assert normalise_all(pl.Series(texts)).to_list() == texts


def test_a_query_is_normalised_alike_alone_in_company_and_a_second_time():
    rng = random.Random(1)
    pieces = [*"aZ5 +%&;Ａé\u0301\u200bİΣ½", "%20", "%2B", "%C3%A9", "&amp;", "&#43;"]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(7))) for _ in range(500)]
    together = normalise_all(pl.Series(texts))
    assert together.to_list() == [normalise(text) for text in texts] == normalise_all(together).to_list()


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
