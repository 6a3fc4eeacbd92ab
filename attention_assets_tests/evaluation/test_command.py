"""`attention evaluate`, on a small log with planted subjects."""

import json
import re
import shutil
from datetime import date

import pytest
from typer.testing import CliRunner

from attention_assets.cli import app
from attention_assets.engine.runner import Pipeline
from attention_assets.errors import UserError
from attention_assets.evaluation import evaluate_folder
from attention_assets.evaluation.held_out import trial_of
from attention_assets.folder import DataFolder
from attention_assets.stages.vectors.settings import Vectors
from attention_assets_tests.folders import build, make_folder, rows
from attention_assets_tests.groups.test_steps import SUBJECTS, planted_log, profile_text

SETTINGS = "[clusters]\nthreshold = 0.1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    late = [(f"late{n}", "tuba", "2026-03-06 12:00:00") for n in range(3)]
    sites = [f"http://www.{subject}{n}.example/,{subject}" for subject in SUBJECTS for n in range(10)]
    words = [f"{word},{subject}" for subject, words in SUBJECTS.items() for word in words]
    files = {
        "logs/log.tsv": [*planted_log(), *late],
        "attention.toml": SETTINGS,
        "senses.csv": "query,position,noun_senses\ntuba,0,bass_horn.n.01\noboe,0,\n",
        "sites.csv": "\n".join(["site,label", *sites]),
        "queries.csv": "\n".join(["query,label", *(f"My {line}" for line in words)]),
        "attentions.csv": "\n".join(["attention,label", *words]),
    }
    build(folder := make_folder(tmp_path_factory.mktemp("evaluated"), files))
    return folder


def evaluate(folder, *options):
    result = CliRunner().invoke(
        app, ["evaluate", "--data", str(folder.root), *map(str, options)], catch_exceptions=False
    )
    assert result.exit_code == 0
    # The trial of the published method needs no encoder.
    assert result.stderr.count("encoding") == ("--hold-out" not in options)
    return result.stdout


def contents(folder):
    return {path: path.read_bytes() for path in folder.root.rglob("*") if path.is_file()}


def test_it_measures_everything_changes_nothing_and_clears_up_after_a_kill(folder):
    before = contents(folder)
    (folder.scratch / "trial").mkdir(parents=True)
    (folder.scratch / "trial" / "left-behind").touch()
    labels = [f"--{kind}={folder.root / kind}.csv" for kind in ("queries", "senses", "sites", "attentions")]
    figures = {key: measure["figures"] for key, measure in json.loads(evaluate(folder, "--json", *labels)).items()}
    assert contents(folder) == before
    assert figures["clicks"]["your settings"] > figures["clicks"]["popularity"] > 0
    assert figures["clicks"]["published method"] not in (0, figures["clicks"]["your settings"])
    assert figures["coherence"]["topics"] > figures["coherence"]["random groups"]
    assert figures["topics"]["modularity"] > 0.5
    assert (figures["senses"]["precision"], figures["senses"]["recall"]) == (0.5, 1)
    assert figures["sites"] == {"categories": 1}
    assert figures["attentions"]["best depth"] == figures["queries"]["best depth"] == 1
    assert figures["coverage"]["typed words in a sense"] + figures["coverage"]["typed words in a name"] <= 1


def test_a_trial_finds_an_encoder_that_is_given_from_the_data_folder(folder, tmp_path):
    copy = DataFolder(shutil.copytree(folder.root, tmp_path / "copy"))
    copy.settings.write_text('[vectors]\nencoder = "./model"')
    with trial_of(Pipeline(copy), date(2026, 3, 4)) as trial:
        assert trial.settings[Vectors].encoder == str(copy.root / "model")


def test_a_trial_knows_nothing_of_the_later_days(folder):
    assert ("tuba",) in rows(folder, "SELECT keyword FROM keywords")
    with trial_of(Pipeline(folder), date(2026, 3, 4)) as trial:
        trial.build_up_to("louvain_hierarchy")
        assert ("tuba",) not in rows(trial.folder, "SELECT keyword FROM keywords")
        assert rows(trial.folder, "SELECT start FROM hierarchy_builds WHERE log_date = '2026-03-04'") == [("fresh",)]


def test_without_held_out_days_it_prints_what_needs_no_rebuild(folder):
    text = evaluate(folder, "--hold-out", 0)
    assert re.search(r"\d\.\d{3}  searches with a sense", text)
    assert "nDCG" not in text


def test_all_days_cannot_be_held_out(folder):
    with pytest.raises(UserError, match="at most 5"):
        evaluate_folder(folder, held_days=6)


def test_profiles_alone_get_what_can_be_measured_and_a_reason_for_the_rest(tmp_path):
    folder = make_folder(tmp_path, {"profiles/p.csv": profile_text(SUBJECTS)})
    with pytest.raises(UserError, match="no results yet"):
        evaluate_folder(folder)
    build(folder)
    measures = {measure.key: measure for measure in evaluate_folder(folder)}
    assert {key for key, measure in measures.items() if measure.figures} == {"coherence", "topics"}
    assert "two days" in measures["clicks"].reading
    assert "flatters" in measures["coherence"].reading
