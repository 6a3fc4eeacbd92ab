"""Noticing topics that cannot serve as an overview of the log."""

import pytest

from attention_assets.cli.terminal import print_summary
from attention_assets.engine.database import attach
from attention_assets.engine.registry import STEP_OF
from attention_assets.engine.runner import Pipeline
from attention_assets.evaluation import evaluate_folder
from attention_assets.stages.topics import views as module
from attention_assets.stages.topics.views import Health, topic_health
from attention_assets_tests.command import attention
from attention_assets_tests.folders import build
from attention_assets_tests.report.warehouses import empty_warehouse, insert

GOOD = Health(40_000, 4000, placed=0.98, confidence=0.9, top_topics=20, largest=0.12, largest_id=1, site_agreement=0.6)
[CHECK] = STEP_OF["search_topics"].checks


@pytest.mark.parametrize(
    ("figure", "said"),
    [
        ({"placed": 0.8}, "20% of searches have no topic"),
        ({"placed": 0, "confidence": 0, "top_topics": 0}, "No search has a topic"),
        ({"largest": 0.42}, "holds 42% of all searches"),
        ({"top_topics": 4}, "only 4 top topics"),
        ({"top_topics": 300}, "too many"),
        ({"confidence": 0.4}, "confidence is 0.40"),
        ({"site_agreement": 0.0}, "by chance"),
    ],
)
def test_each_fault_gets_one_sentence_unless_the_log_is_tiny(figure, said):
    assert GOOD.faults() == GOOD._replace(site_agreement=None).faults() == []
    [fault] = GOOD._replace(**figure).faults()
    assert said in fault
    assert GOOD._replace(**figure, queries=50).faults() == GOOD._replace(**figure, searches=500).faults() == []


def test_the_figures_of_a_worked_example(monkeypatch):
    monkeypatch.setattr(module, "LEAST_SITES", 2)
    db = empty_warehouse()
    insert(db, "topic_centres", "topic_id top_id", [(10, 1), (11, 1), (20, 2)])
    judged = [("a", 10, 1.0), ("b", 11, 0.5), ("c", 20, 0.5), ("d", 20, 0.5), ("e", None, 0.0)]
    insert(db, "query_topics", "query topic_id confidence", judged)
    insert(db, "search_topics", "query topic_id", [row[:2] for row in [*judged, *judged[:1] * 3]])
    clicks = {"x": "aab", "y": "cd", "z": "ace", "alone": "a"}
    insert(db, "cleaned_log", "site query", [(site, query) for site in clicks for query in clicks[site]])
    db.execute("CREATE VIEW window_log AS FROM cleaned_log")
    # The queries of two sites in three agree, where chance gives a half.
    assert topic_health(db) == pytest.approx((8, 5, 7 / 8, 5.5 / 7, 2, 5 / 8, 1, (2 / 3 - 0.5) / 0.5), abs=1e-6)


def test_the_sample_passes_and_its_shares_add_up(sample_folder, capsys):
    topics = evaluate_folder(sample_folder, held_days=0)[0]
    assert topics.warnings == []
    assert topics.figures["agreement of the queries that led to one site"] > 0.5
    print_summary(sample_folder)
    printed = capsys.readouterr().out
    top = [line for line in printed.splitlines() if line.startswith(("├", "└"))]
    shares = [float(line.split("%")[0].split()[-1]) for line in top]
    assert sum(shares) == pytest.approx(100, abs=0.05 * len(shares))
    assert shares[:-2] == sorted(shares[:-2], reverse=True)
    assert "Other" in top[-1]
    assert "Warning" not in printed


def test_the_check_and_the_command_say_the_same_of_ruined_topics(sample_copy):
    assert not CHECK.blocking
    assert Pipeline(sample_copy).check(STEP_OF["search_topics"], CHECK) == []
    sample_copy.settings.write_text("[hierarchy]\ntop_topics = 3\n")
    build(sample_copy)
    faults = Pipeline(sample_copy).check(STEP_OF["search_topics"], CHECK)
    assert any("One top topic holds" in fault for fault in faults)
    succeeded, printed = attention("evaluate", "--hold-out", "0", "--data", sample_copy.root)
    assert succeeded
    assert all(fault in " ".join(printed.split()) for fault in faults)


def test_topics_dealt_out_at_random_are_noticed_by_the_clicks(sample_copy):
    with attach(sample_copy.published) as db:
        leaves = "(SELECT list(topic_id ORDER BY topic_id) FROM topic_centres)"
        db.execute(f"UPDATE query_topics SET topic_id = {leaves}[1 + (hash(query) % len({leaves}))::INT]")
        health = topic_health(db)
    assert health.site_agreement == pytest.approx(0, abs=0.05)
    assert ["by chance" in fault for fault in health.faults()] == [True]
