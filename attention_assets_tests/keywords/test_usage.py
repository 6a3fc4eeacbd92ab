import pytest

from attention_assets_tests.folders import rows
from attention_assets_tests.keywords.logs import background, built, keywords, searches

MAKES = ["ford", "toyota", "dodge", "honda"]
WANTED = ["dealer", "trucks", "car parts", "minivan", "sedan lease", "brake pads", "pickup"]
ALONE = ["wok", "cardigan", "sconce"]


def log():
    cars = [searches(f"{make} {what}", 3, f"{make}-cars.example", "cars.example") for make in MAKES for what in WANTED]
    sequels = [searches(f"portal {number}", 8, "games.example") for number in (2, 3)]
    return [*background(), *(row for rows in [*cars, *sequels, *(searches(word, 8) for word in ALONE)] for row in rows)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return built(tmp_path_factory.mktemp("cars"), log())


@pytest.mark.parametrize("make", ["ford", "toyota", "dodge"])
def test_a_word_whose_use_fits_no_sense_is_a_name(folder, make):
    assert keywords(folder, f"{make} minivan") == [(make, None), ("minivan", "minivan.n.01")]
    assert rows(folder, "SELECT reason FROM name_phrases WHERE phrase = ?", make) == [("no sense fits",)]


def test_a_word_with_sequels_is_a_title(folder):
    assert keywords(folder, "portal 2") == [("portal 2", None), ("portal", None)]


@pytest.mark.parametrize("word", ALONE)
def test_a_rare_noun_that_is_searched_alone_keeps_its_sense(folder, word):
    [(_, synset)] = keywords(folder, word)
    assert synset.startswith(f"{word}.n.")


def test_without_an_encoder_ordinary_words_keep_their_senses(tmp_path):
    folder = built(tmp_path, log(), attention='[vectors]\nencoder = "none"')
    assert keywords(folder, "honda minivan") == [("honda", None), ("minivan", "minivan.n.01")]
    assert keywords(folder, "garden hose") == [("garden hose", "garden_hose.n.01")]
