"""What attention.toml may say of a source."""

import tomllib
from pathlib import Path

import pytest

from attention_assets.engine.settings import parse_settings
from attention_assets.errors import UserError
from attention_assets_tests.sources.support import QUERY
from attention_assets_tests.test_docs import blocks

DAYS = {"query": QUERY, "first_day": "2026-03-01"}


@pytest.mark.parametrize(
    "source",
    [
        {"database": "postgresql://ann:hunter2@db/shop", **DAYS},
        {"database": "postgresql://ann:hun/ter2@db/shop", **DAYS},
        {"database": "postgresql://db/shop?user=ann&password=hunter2", **DAYS},
        {"database": "mssql+pyodbc:///?odbc_connect=PWD%3Dhunter2", **DAYS},
        {"database": "host=db password=hunter2", **DAYS},
        {"url": "s3://AKIA:hunter2@bucket/*.csv"},
        {"url": "https://hunter2@files.example/a.csv"},
        {"url": "https://files.example/a.csv?X-Amz-Signature=hunter2"},
        {"url": "az://logs/a.csv?sv=2024&sig=hunter2"},
        {"url": "s3://bucket/*.csv", "options": {"secret": "hunter2"}},
        {"url": "az://logs/*.csv", "options": {"account_key": "hunter2"}},
    ],
    ids=lambda source: str(source.get("options") or source.get("url") or source["database"]),
)
def test_a_credential_in_the_settings_is_refused_and_not_repeated(source):
    with pytest.raises(UserError, match=r"sources\.shop.*environment") as refusal:
        parse_settings({"sources": {"shop": source}})
    assert "ter2" not in f"{refusal.value} {refusal.value.__context__}"


@pytest.mark.parametrize(
    "url", ["s3://logs/key=search/*.csv", "abfs://logs@shop.dfs.core.windows.net/*", "http://host:8080/a@b.csv"]
)
def test_an_address_that_only_looks_like_a_credential_is_taken(url):
    assert parse_settings({"sources": {"shop": {"url": url}}}).sources["shop"].url == url


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"url": "s3://logs"}, "give each source a name"),
        ({"../shop": {"url": "s3://logs"}}, "small letters"),
        ({"shop": {}}, "either a `url`"),
        ({"shop": {"ulr": "s3://logs"}}, "did you mean `url`"),
        ({"shop": {"url": "s3://logs", "first_day": "2026-03-01"}}, "`first_day` does not go with a `url`"),
        ({"shop": {"database": "URL", "query": QUERY}}, "needs a `query` and a `first_day`"),
        ({"shop": {"database": "URL", **DAYS, "query": "SELECT at::day FROM s WHERE at > :start"}}, "select one day"),
        ({"shop": {"database": "URL", **DAYS, "last_day": "2026-02-01"}}, "before `first_day`"),
    ],
)
def test_a_mistake_in_a_source_is_named(sources, message):
    with pytest.raises(UserError, match=message):
        parse_settings({"sources": sources})


def test_every_recipe_is_valid():
    recipes = [block for language, block in blocks(Path("docs/fetch-your-log.md")) if language == "toml"]
    assert len(recipes) > 5
    assert all(parse_settings(tomllib.loads(recipe)).sources for recipe in recipes)
