"""Whatever happens to the logs or to one of the two databases, the results, their ids and their history stay."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import duckdb
import pytest

from attention_assets import open_warehouse
from attention_assets.engine import warehouse
from attention_assets.engine.registry import STEP_OF
from attention_assets.engine.runner import Pipeline
from attention_assets.engine.spare import Spare
from attention_assets.erasure import erase_users
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder, file_stamp
from attention_assets_tests.command import attention
from attention_assets_tests.folders import build, prune
from attention_assets_tests.operation.support import NO_ENCODER, hold_back_last_day, published, small_folder

KEPT = ["raw_log", "cleaned_log", "louvain_hierarchy", "topic_members", "hierarchy_builds", "member_history"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = small_folder(tmp_path_factory.mktemp("built"), settings=NO_ENCODER)
    put_back = hold_back_last_day(folder)
    build(folder)
    put_back()
    build(folder)
    assert len(published(folder, "FROM hierarchy_builds")) == 2
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return DataFolder(shutil.copytree(original.root, tmp_path / "data"))


def results(folder, names=KEPT):
    with open_warehouse(folder.root) as opened:
        return [opened.db.sql(f"FROM {name} ORDER BY ALL").fetchall() for name in names]


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


def test_without_its_logs_and_then_its_state_a_folder_keeps_everything(original, folder):
    shutil.rmtree(folder.logs)
    assert build(folder) == ["source_files"]
    assert results(folder) == results(original)
    assert "Held without a source: 1,500 rows" in attention("status", "--data", folder.root)[1]
    shutil.rmtree(folder.state)
    assert build(folder) == []
    assert folder.calendar() == original.calendar()
    shutil.copytree(original.logs, folder.logs)
    assert build(folder) == ["source_files"]
    assert results(folder) == results(original)


def test_a_fresh_build_drops_the_history_and_no_row(original, folder):
    folder.log_files()[0].unlink()
    Pipeline(folder).warehouse.reset()
    build(folder)
    assert results(folder, KEPT[:2]) == results(original, KEPT[:2])
    assert published(folder, "SELECT start FROM hierarchy_builds") == [("fresh",)]


def test_prune_shows_what_it_would_drop_and_takes_one_file(folder):
    first, second, third, _ = folder.log_files()
    first.unlink()
    second.unlink()
    data, days = ("--data", folder.root), "SELECT DISTINCT day(log_date) FROM search_topics ORDER BY 1"
    _, shown = attention("prune", "--dry-run", *data)
    assert all(f"logs/{path.name}: " in shown for path in (first, second))
    assert "still has all its rows" in attention("prune", third.name, *data)[1]
    assert published(folder, days) == [(1,), (2,), (3,), (4,)]
    succeeded, shown = attention("prune", first.name, *data)
    assert succeeded, shown
    assert published(folder, days) == [(2,), (3,), (4,)]
    assert published(folder, "SELECT file FROM source_files WHERE held") == [(f"logs/{second.name}",)]
    assert first.name.encode() not in folder.published.read_bytes()


def test_pruning_every_log_empties_every_table(folder):
    shutil.rmtree(folder.logs)
    prune(folder)
    build(folder)
    assert folder.calendar() is None
    assert [asset for asset, rows in zip(STEP_OF, results(folder, STEP_OF), strict=True) if rows] == []


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.97])
@pytest.mark.parametrize("database", ["working", "published"])
def test_a_cut_off_database_is_restored_from_the_other(original, folder, database, share):
    cut(getattr(folder, database), share)
    for cache in folder.state.glob("*.json"):
        cut(cache, share)
    if database == "published":
        with pytest.raises(UserError, match=r"attention\.duckdb is cut off or damaged; `attention run` restores"):
            open_warehouse(folder.root)
    assert build(folder) == []
    assert results(folder) == results(original)
    assert folder.calendar() == original.calendar()


def test_two_cut_off_databases_give_one_sentence_and_are_left_alone(folder):
    for database in (folder.working, folder.published):
        cut(database, 0.5)
    before = folder.working.read_bytes(), folder.published.read_bytes()
    with pytest.raises(UserError, match=r"attention\.duckdb is damaged and has no good copy; restore"):
        build(folder)
    assert (folder.working.read_bytes(), folder.published.read_bytes()) == before


@pytest.fixture
def large(folder, monkeypatch):
    monkeypatch.setattr(warehouse, "LARGE_BYTES", 0)
    assert build(folder) == []
    assert not folder.working.exists()
    return folder


def test_a_large_warehouse_rests_as_one_file_which_only_a_write_copies(large):
    stamp, parts = file_stamp(large.published), {path: file_stamp(path) for path in large.spare.glob("raw_log*")}
    assert build(large) == []
    assert (file_stamp(large.published), large.published.stat().st_mode & 0o777) == (stamp, 0o600)
    large.log_files()[0].unlink()
    with open_warehouse(large.root) as old:
        assert build(large) == ["source_files"]
        assert not old.db.sql("FROM source_files WHERE held").fetchall()
    assert published(large, "FROM source_files WHERE held")
    assert not large.working.exists()
    assert {path: file_stamp(path) for path in large.spare.glob("raw_log*")} == parts != {}


def test_a_cut_off_large_warehouse_is_built_again_from_its_spare(original, large):
    shutil.rmtree(large.logs)
    cut(large.published, 0.5)
    build(large)
    kept = [*KEPT[:4], "member_history", "rejected_rows"]
    assert results(large, kept) == results(original, kept)


@pytest.mark.parametrize("file", ["working.duckdb", "index.json", "attention.duckdb"])
def test_a_run_that_stops_before_any_file_takes_its_place_loses_nothing(original, large, file):
    def replace_others(path, target, replace=Path.replace):
        if target.name == file:
            raise KeyboardInterrupt
        replace(path, target)

    large.log_files()[0].unlink()
    with patch.object(Path, "replace", replace_others), pytest.raises(KeyboardInterrupt):
        build(large)
    assert not published(large, "FROM source_files WHERE held")
    assert Spare(large.spare).build()
    build(large)
    assert results(large) == results(original)
    assert published(large, "FROM state.published") == [(Spare(large.spare).build(),)]


def test_a_cut_off_spare_is_written_again(large):
    part = next(large.spare.glob("raw_log*"))
    size = part.stat().st_size
    cut(part, 0.5)
    assert build(large) == []
    assert (part.stat().st_size, large.working.exists()) == (size, False)


def test_erasing_a_user_leaves_no_spare_with_their_rows(large):
    [(user,)] = published(large, "SELECT min(user_id) FROM cleaned_log")
    erase_users(large, [user])
    assert (large.spare.exists(), large.working.exists()) == (False, True)
    assert not published(large, "FROM previous.user_communities WHERE user_id = ?", user)


def test_the_published_file_is_private_until_its_owner_says_otherwise(original, folder):
    assert original.published.stat().st_mode & 0o777 == 0o600
    folder.published.chmod(0o644)
    folder.log_files()[0].unlink()
    build(folder)
    assert published(folder, "FROM source_files WHERE held")
    assert folder.published.stat().st_mode & 0o777 == 0o644


@contextmanager
def notebook(database):
    """A plain connection, which takes the lock for writing. It writes once the block ends."""
    script = """import duckdb, os, sys
db = duckdb.connect(sys.argv[1]); print(flush=True); input()
db.execute('CREATE TABLE mine AS SELECT 1'); os._exit(0)"""
    with subprocess.Popen(
        [sys.executable, "-c", script, database], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as held:
        held.stdout.readline()
        yield held
        held.communicate(b"\n")


def test_a_notebook_that_holds_the_file_for_writing_is_named_and_stops_no_run(original, folder):
    with notebook(folder.published) as holder:
        with pytest.raises(UserError, match=rf"held by .*PID {holder.pid}\b.*read_only=True"):
            open_warehouse(folder.root)
        folder.log_files()[0].unlink()
        build(folder)
        assert published(folder, "FROM source_files WHERE held")
    assert results(folder) == results(original)


def test_open_warehouse_gives_the_new_build_while_the_old_one_is_still_open(folder):
    held = "SELECT count(*) FROM source_files WHERE held"
    with duckdb.connect(folder.published, read_only=True) as plain, open_warehouse(folder.root) as old:
        folder.log_files()[0].unlink()
        build(folder)
        with open_warehouse(folder.root) as new, duckdb.connect(folder.published, read_only=True) as plain_again:
            assert [db.sql(held).fetchall() for db in (old.db, plain, plain_again, new.db)] == [[(0,)]] * 3 + [[(1,)]]
    with duckdb.connect(folder.published, read_only=True) as plain:
        assert plain.sql(held).fetchall() == [(1,)]


def test_deleted_rows_do_not_pile_up_when_a_day_is_written_again_and_again(folder):
    def stored():
        return published(folder, "SELECT estimated_size FROM duckdb_tables() WHERE table_name = 'rejected_rows'")

    pipeline, [(before,)] = Pipeline(folder), published(folder, "SELECT count(*) FROM rejected_rows")
    with pipeline.connect() as db:
        db.execute("INSERT INTO rejected_rows (line) SELECT -1 - (range % 1000 > 0)::INT FROM range(1000000)")
        db.execute("CHECKPOINT; DELETE FROM rejected_rows WHERE line = -2")
    pipeline.warehouse.publish()
    assert stored() == [(before + 1000,)]
