"""A data folder that a release wrote opens, whole, in this one.

Each archive in `released/` holds a generated log, and the databases that two runs of the named commit made of it.
"""

import shutil
from pathlib import Path

import pytest

from attention_assets import open_warehouse
from attention_assets.engine.database import attach
from attention_assets.engine.formats import FORMAT_VERSION, STORES_ROWS
from attention_assets.engine.registry import TABLES
from attention_assets.erasure import erase_users
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets_tests.folders import build
from attention_assets_tests.operation.support import COLD, clean_build, differences, published, snapshot

IDS = "SELECT topic_id FROM louvain_hierarchy"
FORMAT = "SELECT version FROM state.format"
KEPT = [
    "SELECT log_date, file, line, user_id, query, searched_at, click, query_id FROM raw_log ORDER BY ALL",
    "FROM supplied_profiles ORDER BY ALL",
    "FROM member_history WHERE log_date < '2025-03-03' ORDER BY ALL",
    "SELECT log_date FROM hierarchy_builds ORDER BY ALL",
]
COUNTED = """SELECT count(*), sum(searches), count(site), sum(clicked::INT), count(COLUMNS('results|revenue|segments'))
    FROM {}"""
TOPICS = "SELECT topic_id, name, attention FROM topic_members JOIN louvain_hierarchy USING (topic_id) ORDER BY ALL"


@pytest.fixture(params=sorted(Path(__file__).with_name("released").iterdir()), ids=lambda path: path.name)
def released(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "data")
    return DataFolder(tmp_path / "data")


def assert_each_search_counts_once(db):
    for table in ("cleaned_log", "window_log"):
        [(kept, searches, sites, clicked, *figures)] = db.sql(COUNTED.format(table)).fetchall()
        assert kept == searches > sites == clicked > 0 and figures == [0, 0, 0]
    assert db.sql("FROM search_topics WHERE searches IS DISTINCT FROM 1").fetchall() == []


def test_before_any_run_it_has_every_table_and_answers_questions(released):
    [(topic, _, attention), *_] = published(released, TOPICS)
    with open_warehouse(released.root) as warehouse:
        for table in TABLES:
            assert set(warehouse.db.sql(f"FROM {table.name}").columns) >= set(table.column_names)
        assert_each_search_counts_once(warehouse.db)
        leaves = warehouse.clustering()
        assert attention in leaves.communities[leaves.method_parameters["topic_ids"].index(topic)]
        if published(released, FORMAT) == [(1,)]:
            with pytest.raises(UserError, match="attention run"):
                warehouse.tag("canoe")
        else:
            assert warehouse.tag(attention)["topic_id"].to_list() == [topic]


def test_a_run_keeps_its_rows_history_and_ids_and_ends_as_a_clean_build_does(released, tmp_path):
    """Even if a log and the profiles went before the upgrade."""
    before, rows = set(published(released, IDS)), [published(released, sql) for sql in KEPT]
    assert len(rows[-1]) == 2
    [(version,)] = published(released, FORMAT)
    gone = {path: path.read_bytes() for path in (released.log_files()[0], *released.profile_files())}
    for path in gone:
        path.unlink()
    build(released)
    assert [published(released, sql) for sql in KEPT] == rows
    with attach(released.published, read_only=True) as db:
        assert_each_search_counts_once(db)
    # Topics are found in another way since format 1, so only those that it finds again keep their ids. And another
    # processor rounds vectors differently, which gives a warm start in place of the same tree.
    now = set(published(released, IDS))
    assert len(now & before) > len(now) * (0.5 if version == 1 else 0.9)
    assert published(released, FORMAT) == [(FORMAT_VERSION,)]
    assert {name for (name,) in published(released, "SHOW TABLES")} == {"window_log", *(t.name for t in TABLES)}
    assert released.published.stat().st_mode & 0o777 == 0o600
    assert not list(released.state.rglob("*.parquet"))
    # Freed blocks would still hold the replaced rows, with IP addresses that were not hashed then.
    free = "SELECT free_blocks FROM pragma_database_size() WHERE database_name = 'warehouse'"
    assert version >= STORES_ROWS or published(released, free) == [(0,)]
    for path, content in gone.items():
        path.write_bytes(content)
    with released.settings.open("a") as settings:
        settings.write(COLD)
    build(released)
    assert differences(snapshot(released), snapshot(clean_build(released, tmp_path / "clean"))) == []


def test_its_published_file_alone_is_enough(released):
    rows = [published(released, sql) for sql in KEPT]
    for folder in (released.state, released.logs, released.profiles):
        shutil.rmtree(folder)
    build(released, "cleaned_log", "supplied_profiles")
    with attach(released.working, read_only=True) as db:
        assert [db.sql(sql).fetchall() for sql in KEPT] == rows


def test_a_user_can_be_erased_before_any_run(released):
    [(user, others)] = published(
        released, "SELECT user_id, sum(count(*)) OVER () - count(*) FROM cleaned_log GROUP BY 1 ORDER BY 2 LIMIT 1"
    )
    theirs = "SELECT search_id FROM cleaned_log WHERE user_id = ?"
    kept = published(
        released,
        f"SELECT search_id, keyword_id FROM search_keywords WHERE search_id NOT IN ({theirs}) ORDER BY ALL",
        user,
    )
    erase_users(released, [user])
    assert published(released, "SELECT count(*) FROM cleaned_log") == [(others,)]
    assert published(released, "SELECT search_id, keyword_id FROM search_keywords ORDER BY ALL") == kept
    with attach(released.published, read_only=True) as db:
        assert_each_search_counts_once(db)
