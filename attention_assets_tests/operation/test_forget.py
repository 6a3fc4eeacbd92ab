"""Erasure, and what may reach Dagster and the report."""

import dagster as dg
import duckdb
import pytest

from attention_assets.erasure.erase import erase_users
from attention_assets.orchestration.home import prepare_home
from attention_assets.orchestration.launch import materialize
from attention_assets.pipeline.runner import Pipeline
from attention_assets.pipeline.steps import TABLES
from attention_assets.warehouse.connection import attach
from attention_assets_tests.folders import build, log_text
from attention_assets_tests.operation.support import (
    COLD,
    attention,
    clean_build,
    differences,
    published,
    small_folder,
    snapshot,
)

USER = "qx-lone-visitor"
# None is among the general words, which every build holds whatever its log.
TRACES = [USER, "xylotheque", "zzvqhidden", "numismatist"]
QUERIES = [
    "xylotheque numismatist",
    "numismatist",
    "fresh",
    "xylotheque",
    *(f"xylotheque {word}" for word in "abcdefghijklmnop"),
]


def with_lone_visitor(root, settings=COLD):
    folder = small_folder(root, settings=settings)
    rows = [
        (USER, query, f"2025-03-0{day} 10:{minute:02}:00", "zzvqhidden.example")
        for day in (2, 3)
        for minute, query in enumerate(QUERIES)
    ]
    (folder.logs / "extra.tsv").write_text(log_text(rows))
    return folder


def files_with_traces(paths):
    contents = {path: path.read_bytes() for path in paths if path.is_file()}
    return sorted({(path.name, trace) for path in contents for trace in TRACES if trace.encode() in contents[path]})


def tables_with_traces(folder):
    """Compression can hide a text from a search of the bytes."""
    pattern, found = "|".join(TRACES), set()
    for database in (folder.working, folder.published):
        with attach(database, read_only=True) as db:
            for name in [t.name for t in TABLES] + [f"previous.{t.name}" for t in TABLES if t.remembered]:
                if db.execute(f"FROM {name} t WHERE regexp_matches(t::VARCHAR, ?) LIMIT 1", [pattern]).fetchall():
                    found.add(name)
    for staged in folder.state.rglob("*.parquet"):
        if duckdb.execute(
            "FROM read_parquet(?) t WHERE regexp_matches(t::VARCHAR, ?)", [str(staged), pattern]
        ).fetchall():
            found.add(staged.name)
    return found


def written_files(folder):
    return [path for path in folder.root.rglob("*") if folder.logs not in path.parents]


def test_forget_leaves_no_trace_and_keeps_the_user_out(tmp_path):
    folder = with_lone_visitor(tmp_path / "data", "min_users = 1\n" + COLD)
    materialize(folder)
    assert {"raw_log", "user_attentions", "keywords"} <= tables_with_traces(folder)
    assert files_with_traces([folder.published])
    with dg.DagsterInstance.from_config(str(prepare_home(folder))) as instance:
        instance.add_run_tags(instance.get_runs()[0].run_id, {"asked about": USER})

    result = attention("forget", USER, "--data", folder.root)

    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[-1].strip() == "logs/extra.tsv"
    assert tables_with_traces(folder) == set()
    assert files_with_traces(written_files(folder)) == []
    assert folder.report.exists()
    assert differences(snapshot(folder), snapshot(clean_build(folder, tmp_path / "clean"))) == []
    (folder.logs / "late.tsv").write_text(log_text([(USER, "numismatist", "2025-03-04 10:00:00")]))
    Pipeline(folder).warehouse.reset()
    build(folder)
    assert tables_with_traces(folder) == set()


def test_erasure_does_not_wait_for_a_run_that_cannot_succeed(tmp_path):
    folder = with_lone_visitor(tmp_path / "data")
    build(folder)
    others = published(folder, "SELECT count(*) FROM cleaned_log WHERE user_id <> ?", USER)
    clicks = published(folder, "SELECT count(*) FROM cleaned_log WHERE user_id <> ? AND site NOTNULL", USER)
    folder.settings.write_text("not toml")

    assert erase_users(folder, [USER]) == {"logs/extra.tsv"}

    assert tables_with_traces(folder) == set()
    assert files_with_traces(written_files(folder)) == []
    assert published(folder, "SELECT count(*) FROM cleaned_log") == others
    assert published(folder, "SELECT count(*) FROM search_clicks") == clicks
    assert [t.name for t in TABLES if "vector" in t.column_names and published(folder, f"FROM {t.name} LIMIT 1")] == []
    assert published(folder, "SELECT start FROM hierarchy_builds") == [("fresh",)], "Their word, but our row."
    folder.settings.write_text(COLD)
    build(folder)
    assert differences(snapshot(folder), snapshot(clean_build(folder, tmp_path / "clean"))) == []


@pytest.mark.parametrize("preset", ["default", "published"])
def test_one_users_words_reach_neither_dagster_nor_the_report_nor_the_terminal(tmp_path, preset):
    folder = with_lone_visitor(tmp_path, f'preset = "{preset}"\n')
    result = attention("run", "--data", folder.root)
    assert result.returncode == 0, result.stderr
    assert "cleaned_log" in tables_with_traces(folder)
    assert files_with_traces([folder.report, *folder.dagster_home.rglob("*")]) == []
    assert not any(trace in result.stdout + result.stderr for trace in TRACES)
