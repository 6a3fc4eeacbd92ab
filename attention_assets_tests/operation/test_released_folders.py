"""A data folder that a release wrote opens, whole, in this one.

Each archive in `released/` holds a generated log and the `attention.duckdb` that the commit in its name built of it.
"""

import shutil
from pathlib import Path

import pytest

from attention_assets import open_warehouse
from attention_assets.erasure.erase import erase_users
from attention_assets.folder import DataFolder
from attention_assets_tests.folders import build
from attention_assets_tests.operation.support import clean_build, differences, published, snapshot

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


def test_a_run_keeps_its_topics_and_ends_as_a_clean_build_does(released, tmp_path):
    before = published(released, TOPICS)
    build(released)
    assert published(released, TOPICS) == before != []
    assert differences(snapshot(released), snapshot(clean_build(released, tmp_path / "clean"))) == []


def test_a_user_can_be_erased_before_any_run(released):
    [(user, others)] = published(
        released, "SELECT user_id, sum(count(*)) OVER () - count(*) FROM cleaned_log GROUP BY 1 ORDER BY 2 LIMIT 1"
    )
    erase_users(released, [user])
    assert published(released, "SELECT count(*) FROM cleaned_log") == [(others,)]
    assert published(released, "FROM search_keywords WHERE user_id = ?", user) == []
