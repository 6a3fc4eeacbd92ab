import gzip
from collections import Counter

import numpy as np
import polars as pl
import pytest

from attention_assets.sample import generator
from attention_assets.sample.generator import planted_topics, write_profiles, write_sample
from attention_assets.sample.tail import invented_words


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
    kimchi = [int(row[2][8:10]) for row in sample if "kimchi" in row[1]]
    assert sum(day > 21 for day in kimchi) > 3 * sum(day <= 7 for day in kimchi)
    (_, most), (_, next_most) = Counter((row[0], row[2][:10]) for row in sample).most_common(2)
    assert most == generator.ROBOT_SEARCHES > 10 * next_most


def test_invented_words_differ():
    assert invented_words(np.arange(0, 10**8, 997)).is_unique().all()


def test_profiles_cover_the_users_and_attentions_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(generator, "BATCH_ROWS", 5000)
    write_profiles(tmp_path / "profiles.csv", users=2000, attentions=300, per_user=10, seed=1)
    profiles = pl.read_csv(tmp_path / "profiles.csv")
    assert (profiles["user"].n_unique(), profiles["attention"].n_unique()) == (2000, 300)
    assert profiles.select("user", "attention").is_unique().all()
    assert profiles["weight"].is_between(1, 2000).all()
