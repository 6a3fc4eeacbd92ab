import random

import polars as pl
import pytest
from rapidfuzz.distance import OSA

from attention_assets.language.spelling import SpellingIndex
from attention_assets_tests.folders import build, make_folder, rows
from attention_assets_tests.keywords.logs import built, keywords, searches, shop


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return built(tmp_path_factory.mktemp("shop"), shop())


def test_a_title_of_everyday_words_is_a_name(folder):
    assert keywords(folder, "winds of winter") == [("winds of winter", None)]
    assert keywords(folder, "silent tides") == [("silent tides", None)]


def test_a_sequel_is_a_keyword_and_so_is_its_series(folder):
    series = ("winds of winter", None)
    assert keywords(folder, "winds of winter 2") == [("winds of winter 2", None), series]
    assert keywords(folder, "winds of winter 3 gold edition")[:2] == [("winds of winter 3", None), series]
    assert ("silent tides", None) in keywords(folder, "silent tides reborn")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("lighthuose", "lighthouse"),
        ("light house", "lighthouse"),
        ("lihgthouse 2", "lighthouse 2"),
        ("lighthouse2", "lighthouse 2"),
        ("lighthose2", "lighthouse 2"),
        ("winds of wintr 3", "winds of winter 3"),
        ("wings of winter 2", "winds of winter 2"),
        ("wind of winter", "winds of winter"),
        ("silenttides", "silent tides"),
    ],
)
def test_a_misspelling_reads_as_what_was_meant(folder, typed, meant):
    assert sorted(keywords(folder, typed)) == sorted(keywords(folder, meant))


@pytest.mark.parametrize("pair", [("cat", "car"), ("horse", "house"), ("marlow", "harlow"), ("zx100", "zx200")])
def test_real_words_other_names_and_numbers_stay_apart(folder, pair):
    assert [[text for text, _ in keywords(folder, word)] for word in pair] == [[word] for word in pair]


def test_clicks_tell_a_slip_from_another_name(tmp_path):
    log = searches("zorna", 30, "a.example") + searches("zorma", 2, "a.example") + searches("zorta", 2, "b.example")
    assert rows(built(tmp_path, shop() + log), "SELECT spelling, word FROM misspellings WHERE word = 'zorna'") == [
        ("zorma", "zorna")
    ]


def test_a_word_that_a_correction_names_is_no_misspelling(tmp_path):
    folder = built(tmp_path, shop(), overrides="names = {lighthuose = []}")
    assert keywords(folder, "lighthuose") == [("lighthuose", None)]


def test_the_index_finds_what_comparing_every_pair_finds():
    draw = random.Random(0)
    words = sorted({"".join(draw.choices("abcé", k=draw.randint(6, 14))) for _ in range(700)})
    texts, targets = words[::2], words[1::2]
    expected = [
        (one, other, edits)
        for one, text in enumerate(texts)
        for other, target in enumerate(targets)
        if (edits := OSA.distance(text, target)) <= 2
    ]
    assert len(expected) > 100
    assert SpellingIndex(pl.Series(targets), 2).near(pl.Series(texts)).rows() == expected


def test_a_number_that_is_never_typed_alone_is_split_off_too(tmp_path):
    folder = built(tmp_path, shop() + searches("lighthouse9", 1))
    assert set(keywords(folder, "lighthouse9")) == {("lighthouse 9", None), *keywords(folder, "lighthouse")}


def test_a_name_is_not_taken_for_another_names_spelling(tmp_path):
    """These letters are so spaced that a simple sum of the hashes of a name and its spelling is the same for two."""
    log = [(user, query, "2026-03-01 10:00:00") for query in ("subiba", "suviba", "sugiba") for user in range(3)]
    folder = make_folder(tmp_path, {"logs/a.tsv": log, "overrides.toml": 'names.subiba = ["suviba"]'})
    build(folder, "query_keywords")
    assert [keywords(folder, query) for query in ("suviba", "sugiba")] == [[("subiba", None)], [("sugiba", None)]]
