"""What the docs tell a developer is true: where each formula is, and how to add an asset."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from attention_assets.stages import STAGES
from attention_assets_tests.folders import make_folder
from attention_assets_tests.operation.support import published

ROOT = Path(__file__).parent.parent
SOURCE_ROWS = re.findall(
    r"^\| (Thesis|Paper), (.*?) \|.*\| (.*) \|$", (ROOT / "docs/method.md").read_text("utf-8"), re.M
)

_BUILD = """
import sys
from attention_assets.engine.registry import STEP_OF
from attention_assets.engine.runner import Pipeline
from attention_assets.engine.page import page_of
from attention_assets.folder import DataFolder
from attention_assets.orchestration.assembly import definitions_for

pipeline = Pipeline(DataFolder(sys.argv[1]))
assert pipeline.run() == ["topic_hours"]
[check] = STEP_OF["topic_hours"].checks
assert pipeline.check(STEP_OF["topic_hours"], check) == []
with pipeline.connect() as db:
    assert page_of("topic_hours", db, 3)
graph = definitions_for(pipeline.folder).resolve_asset_graph()
[node] = [graph.get(key) for key in graph.get_all_asset_keys() if key.path == ["topic_hours"]]
print(*sorted(key.path[0] for key in node.parent_keys | node.child_keys))
"""


@pytest.mark.parametrize(("source", "place", "link"), SOURCE_ROWS)
def test_the_method_links_to_a_function_whose_docstring_cites_that_place(source, place, link):
    name, file = re.fullmatch(r"\[`([\w.]+)`\]\(\.\./(\S+\.py)\)", link).groups()
    node = ast.parse((ROOT / file).read_bytes())
    for part in name.split("."):
        [node] = [inner for inner in node.body if getattr(inner, "name", None) == part]
    assert source.lower() in ast.get_docstring(node).lower()
    assert place in ast.get_docstring(node)


def test_the_method_lists_every_algorithm_and_definition_of_the_thesis():
    places = " ".join(place for _, place, _ in SOURCE_ROWS).replace("Definitions 5 and 6", "Definition 5")
    assert set(re.findall(r"Definition (\d+)", places)) == {str(number) for number in range(1, 12)}
    assert set(re.findall(r"Algorithm (\S+)", places)) == {"5.1", "5.2", "5.3", "6.1"}


def test_a_stage_imports_only_the_stages_before_it():
    folders = {path.parent.name for path in (ROOT / "attention_assets/stages").glob("*/steps.py")}
    assert folders == set(STAGES)
    for number, stage in enumerate(STAGES):
        source = "".join(path.read_text("utf-8") for path in (ROOT / "attention_assets/stages" / stage).glob("*.py"))
        assert set(re.findall(r"attention_assets\.stages\.(\w+)", source)) <= set(STAGES[: number + 1]), stage


def test_the_asset_that_the_page_adds_is_built_and_has_its_lineage(sample_copy, tmp_path):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT / "attention_assets", checkout / "attention_assets")
    make_folder(checkout, dict(re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL)))
    stages = checkout / "attention_assets/stages/__init__.py"
    stages.write_text(stages.read_text().replace("\n]\n", '\n    "hours",\n]\n', 1))

    sample_copy.settings.write_text("[busy_hours]\nmin_searches = 1")
    command = [sys.executable, "-c", _BUILD, sample_copy.root]
    printed = subprocess.check_output(command, cwd=checkout, env=os.environ | {"PYTHONPATH": ""}, text=True)
    assert printed.split() == ["cleaned_log", "published_warehouse", "search_topics"]
    [(searches, expected)] = published(
        sample_copy, "SELECT sum(searches), (SELECT count(*) FROM search_topics) FROM results.topic_hours"
    )
    assert searches == expected
    assert published(sample_copy, "SELECT built_from FROM results.guide WHERE table_name = 'topic_hours'") == [
        (["search_topics", "cleaned_log"],)
    ]


def test_the_schema_of_results_shows_a_few_tables_and_the_guide_lists_all(sample_folder):
    views = "SELECT view_name FROM duckdb_views() WHERE schema_name = 'results' ORDER BY 1"
    results = "SELECT table_name FROM results.guide WHERE role = 'result' ORDER BY 1"
    assert published(sample_folder, views) == published(sample_folder, results)
    assert published(sample_folder, "FROM results.search_topics EXCEPT FROM search_topics") == []
    unlisted = (
        "SELECT table_name FROM duckdb_tables() WHERE schema_name = 'main' EXCEPT SELECT table_name FROM results.guide"
    )
    assert published(sample_folder, unlisted) == []
