import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from attention_assets.language.tokens import tokenise, tokenise_as_typed
from attention_assets_tests.keywords.logs import background, built, keywords, searches


def words(*queries):
    tokens = tokenise(pl.Series(queries))
    return tokens.words.texts.gather(tokens.word).to_list()


@pytest.mark.parametrize(
    ("one", "other"),
    [("crème brûlée", "creme brulee"), ("straße", "strasse"), ("łódź", "lodz"), ("καφές", "καφεσ"), ("ёлка", "елка")],
)
def test_accents_that_people_leave_out_make_no_new_word(one, other):
    assert words(one) == words(other)


@pytest.mark.parametrize("word", ["किताब", "कुल", "ข้าว", "ガス", "パン", "мой", "한국"])
def test_marks_that_tell_words_apart_stay(word):
    assert words(word) == [word]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("3.5mm 35mm .5mm 3,5mm", ["3.5mm", "35mm", ".5mm", "3.5mm"]),
        ("1/2 inch 1,200w usb3.0", ["1/2", "inch", "1200w", "usb3.0"]),
        (".net net ado.net vue.js", [".net", "net", "adonet", "vuejs"]),
        ("www.kites.net kites.org .com", ["kites", "com", "kites", "com", "com"]),
        ("u.s.a. end.start", ["usa", "end", "start"]),
        ("蓝牙耳机 usb耳机", ["蓝牙", "耳机", "usb", "耳机"]),
        ("京都のホテル", ["京都", "の", "ホテル"]),
        ("東京観光", ["東京", "観光"]),
        ("รองเท้าวิ่ง", ["รองเท้า", "วิ่ง"]),
    ],
)
def test_sizes_dotted_names_and_scripts_without_spaces(query, expected):
    assert words(query) == expected


def test_pieces_spell_the_query_as_typed():
    query = "kites.co.uk crème 蓝牙耳机 3,5mm"
    _, piece, pieces = tokenise_as_typed(pl.Series([query]))
    assert "".join(pieces["typed"].gather(piece)) == query + " "


def test_a_few_plain_queries_are_tokenised_as_they_are_among_many():
    queries = pl.Series(["red kite 2", "kite", "oak red oak"])
    few, general = tokenise(queries), tokenise_as_typed(queries)[0]
    assert few.words.texts.equals(general.words.texts)
    for name in ("starts", "word", "query", "position", "room"):
        np.testing.assert_array_equal(getattr(few, name), getattr(general, name), strict=True)


def test_word_breakers_load_only_when_needed_and_say_nothing():
    script = """import sys, polars as pl
from attention_assets.language.tokens import tokenise
tokenise(pl.Series(["joe's café"]))
assert not {"rjieba", "icu4py"} & set(sys.modules)
tokenise(pl.Series(["蓝牙耳机 京都のホテル"]))"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    queries = """zorbix 7, zorbix 8, zorbix8, violin 3/4, 40 inch shelf, 3.5mm plug, 35mm plug, .net,
    net, ado.net, ado, kites.org coupons, purée, puree, 蓝牙耳机, 运动耳机, call 555-010-9999, soufflé, souffle pan"""
    log = background() + [row for query in queries.split(",") for row in searches(query.strip(), 4)]
    log += searches("wide oak shelf 48 inch", 1)
    folder = built(tmp_path_factory.mktemp("text"), log, overrides='blocked_keywords = ["soufflé"]')
    return lambda query: [attention for attention, _ in keywords(folder, query)]


def test_model_numbers_and_sizes_are_keywords(shown):
    assert shown("zorbix 7") == ["zorbix 7", "zorbix"]
    assert set(shown("zorbix 8")) == set(shown("zorbix8")) == {"zorbix 8", "zorbix"}
    assert "violin 3/4" in shown("violin 3/4")
    assert "40 inch" in shown("40 inch shelf") and "48 inch" in shown("wide oak shelf 48 inch")
    assert shown("3.5mm plug")[0].startswith("3.5mm") and shown("35mm plug")[0].startswith("35mm")
    assert shown("call 555-010-9999") == []


def test_dotted_names_are_distinct_and_no_ending_is_invented(shown):
    assert [shown(query) for query in [".net", "net", "ado.net", "ado"]] == [[".net"], ["net"], ["ado.net"], ["ado"]]
    assert all(keyword in "kites.org coupons" for keyword in shown("kites.org coupons"))


def test_spellings_with_and_without_accents_are_one_keyword_and_blocked_together(shown):
    assert shown("purée") == shown("puree") != []
    assert shown("soufflé") == [] and "souffle" not in shown("souffle pan")


def test_chinese_queries_share_their_common_word(shown):
    assert "耳机" in set(shown("蓝牙耳机")) & set(shown("运动耳机"))
