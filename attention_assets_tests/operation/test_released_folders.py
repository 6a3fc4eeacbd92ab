"""A data folder that a release wrote opens, whole, in this one.

Each archive in `released/` holds a generated log and the `attention.duckdb` that the commit in its name built of it.
"""

import shutil
from pathlib import Path

import pytest

from attention_assets import open_warehouse
from attention_assets.erasure.erase import erase_users
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.pipeline.steps import TABLES
from attention_assets.warehouse.formats import FORMAT_VERSION
from attention_assets_tests.folders import build
from attention_assets_tests.operation.support import clean_build, differences, published, snapshot

IDS = "SELECT topic_id FROM louvain_hierarchy"
TOPICS = "SELECT topic_id, name, attention FROM topic_members JOIN louvain_hierarchy USING (topic_id) ORDER BY ALL"


@pytest.fixture(params=sorted(Path(__file__).with_name("released").iterdir()), ids=lambda path: path.name)
def released(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "data")
    return DataFolder(tmp_path / "data")


def test_it_answers_questions_before_any_run(released):
    [(topic, _, attention), *_] = published(released, TOPICS)
    with open_warehouse(released.root) as warehouse:
        leaves = warehouse.clustering()
    assert attention in leaves.communities[leaves.method_parameters["topic_ids"].index(topic)]


def test_before_any_run_it_has_every_table_and_says_that_tagging_needs_a_run(released):
    with open_warehouse(released.root) as warehouse:
        for table in TABLES:
            assert set(warehouse.db.sql(f"FROM {table.name}").columns) >= set(table.column_names)
        with pytest.raises(UserError, match="attention run"):
            warehouse.tag("canoe")


def test_a_run_keeps_its_rows_history_and_ids_and_ends_as_a_clean_build_does(released, tmp_path):
    kept = ["SELECT * FROM raw_log ORDER BY ALL", "SELECT log_date FROM hierarchy_builds ORDER BY ALL"]
    before, rows = set(published(released, IDS)), [published(released, sql) for sql in kept]
    build(released)
    assert [published(released, sql) for sql in kept] == rows
    # Topics are found in another way since format 1, so only those that it finds again keep their ids.
    now = set(published(released, IDS))
    assert len(now & before) > len(now) / 2
    assert differences(snapshot(released), snapshot(clean_build(released, tmp_path / "clean"))) == []
    assert published(released, "SELECT version FROM state.format") == [(FORMAT_VERSION,)]
    assert {name for (name,) in published(released, "SHOW TABLES")} == {"window_log", *(t.name for t in TABLES)}


def test_a_user_can_be_erased_before_any_run(released):
    [(user, others)] = published(
        released, "SELECT user_id, sum(count(*)) OVER () - count(*) FROM cleaned_log GROUP BY 1 ORDER BY 2 LIMIT 1"
    )
    erase_users(released, [user])
    assert published(released, "SELECT count(*) FROM cleaned_log") == [(others,)]
    assert published(released, "FROM search_keywords WHERE user_id = ?", user) == []
