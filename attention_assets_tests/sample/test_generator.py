import gzip
import re
from collections import Counter

import numpy as np
import polars as pl
import pytest
from rapidfuzz.distance import OSA

from attention_assets.sample import generator
from attention_assets.sample.generator import planted_queries, planted_topics, write_profiles, write_sample
from attention_assets.sample.searches import invented_words


def fields(paths):
    texts = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in paths]
    return [line.split("\t") for text in texts for line in text.decode().splitlines()[1:]]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return fields(write_sample(tmp_path_factory.mktemp("logs"), gzip_days=2))


@pytest.mark.parametrize(("rows", "days"), [(0, 1), (5, 9), (300, 3), (3000, 28), (60_000, 2)])
def test_writes_exactly_the_rows_and_days_asked_for(tmp_path, monkeypatch, rows, days):
    monkeypatch.setattr(generator, "BATCH_ROWS", 20_000)
    paths = write_sample(tmp_path, rows=rows, days=days)
    assert sorted(tmp_path.iterdir()) == paths
    assert (len(fields(paths)), len(paths)) == (rows, days)
    assert all(row[2][:10] in path.name and len(row) in (3, 5) for path in paths for row in fields([path]))


def test_the_seed_alone_decides_the_bytes(tmp_path):
    def written(name, seed):
        return [path.read_bytes() for path in write_sample(tmp_path / name, rows=900, days=3, seed=seed, gzip_days=1)]

    assert written("a", 1) == written("b", 1) != written("c", 2)


def test_every_site_is_an_example_host(sample):
    assert {row[4].rsplit(".", 1)[1] for row in sample if len(row) == 5} == {"example"}


def test_a_name_leads_to_the_site_that_it_spells(sample):
    sites = Counter(row[4] for row in sample if row[1] == "crumb hollow" and len(row) == 5)
    assert sites.most_common(1)[0][0] == "http://www.crumbhollow.example"
    assert planted_topics()["crumb hollow"] == [("food", "baking")]


def test_plants_unmet_demand_a_rising_topic_and_one_robot(sample):
    def clicked(word):
        return np.mean([len(row) == 5 for row in sample if word in row[1]])

    assert clicked("ferry") < 0.3 < 0.6 < clicked("bread")
    rising = [int(row[2][8:10]) for row in sample if re.search("kimchi|sauerkraut|pickles|kombucha", row[1])]
    assert sum(day > 21 for day in rising) > 3 * sum(day <= 7 for day in rising)
    (_, most), (_, next_most) = Counter((row[0], row[2][:10]) for row in sample).most_common(2)
    assert most == generator.ROBOT_SEARCHES > 10 * next_most


def test_most_users_search_once_and_most_queries_are_seen_once(sample):
    searches = {(row[0], row[1]) for row in sample}
    by_user, by_query = (np.array([*Counter(column).values()]) for column in zip(*searches, strict=True))
    assert np.mean(by_user == 1) > 0.8 and np.sum(by_user >= 10) > 300
    assert np.mean(by_query == 1) > 0.6


def test_a_large_log_keeps_its_returning_users(tmp_path):
    rows = fields(write_sample(tmp_path, rows=60_000, days=2))
    assert np.median([*Counter(row[0] for row in rows).values()]) > 10


def test_the_truth_covers_every_row_but_the_robot_and_the_noise(sample):
    truth = planted_queries()
    [(robot, _)] = Counter(row[0] for row in sample).most_common(1)
    typed = Counter(row[1] for row in sample if row[0] != robot and row[1] not in generator.NOISE)
    assert dict(truth.group_by("query").agg(pl.sum("rows")).rows()) == typed

    def reading(query):
        return truth.filter(query=query).select("top_topic", "subtopic", "names_a_site").rows()

    assert reading("edge of thunder 3") == [("games", "shooters", False)]
    assert reading("55 inch tv") == [("electronics", "televisions", False)]
    assert reading("www.crumbhollow.example") == [("food", "baking", True)]
    assert reading("crumb hollow bread") == [("food", "baking", False)]
    assert reading("bid barrow") == [(None, None, True)]
    assert {subtopic for _, subtopic, _ in reading("bass")} == {"fishing", "guitars"}


def test_about_one_search_in_twelve_has_one_slip_of_any_usual_kind():
    truth = planted_queries()
    wrong = truth.filter(pl.col("query") != pl.col("meant"))
    assert 0.06 < wrong["rows"].sum() / truth["rows"].sum() < 0.1
    pairs = wrong.select("query", "meant").rows()
    assert {OSA.distance(*pair) for pair in pairs} == {1}
    changes = {(len(typed) - len(meant), typed.count(" ") - meant.count(" ")) for typed, meant in pairs}
    assert changes == {(-1, 0), (0, 0), (1, 0), (1, 1), (-1, -1)}


def test_invented_words_differ():
    assert invented_words(np.arange(0, 10**8, 997)).is_unique().all()


def test_profiles_cover_the_users_and_attentions_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(generator, "BATCH_ROWS", 5000)
    write_profiles(tmp_path / "profiles.csv", users=2000, attentions=300, per_user=10, seed=1)
    profiles = pl.read_csv(tmp_path / "profiles.csv")
    assert (profiles["user"].n_unique(), profiles["attention"].n_unique()) == (2000, 300)
    assert profiles.select("user", "attention").is_unique().all()
    assert profiles["weight"].is_between(1, 2000).all()
