from collections import Counter, defaultdict

import pytest

from attention_assets_tests.folders import build, make_folder, rows
from attention_assets_tests.taxonomy.logs import noun_log
from attention_assets_tests.taxonomy.references import plain_profile

SETTINGS = "[clusters]\nthreshold = 0.2\n[profiles]\n"


def built(root, log, settings=""):
    folder = make_folder(root, {"logs/a.tsv": log, "attention.toml": SETTINGS + settings})
    build(folder, "user_profiles", "site_profiles")
    return folder


@pytest.mark.parametrize("half_life", [None, 1.5])
def test_the_tables_follow_the_definition(tmp_path, half_life):
    log = noun_log()
    second_clicks = [(*row[:3], "four.example") for row in log[:20]]
    folder = built(tmp_path, log + second_clicks, f"half_life_days = {half_life}" if half_life else "")
    links = {(child, parent): distance for child, parent, distance in rows(folder, "FROM cluster_links")}
    everyone = {cluster: 0 for (cluster,) in rows(folder, "SELECT cluster_id FROM cluster_summaries")}
    counts = defaultdict(Counter)
    for user, cluster, day, sites in rows(
        folder,
        """SELECT any_value(user_id), cluster_id, day(any_value(log_date)), list(site)
           FROM cleaned_log JOIN query_keywords USING (query) JOIN clusters USING (synset)
           GROUP BY search_id, synset, cluster_id""",
    ):
        weight = 0.5 ** ((4 - day) / half_life) if half_life else 1
        everyone[cluster] += weight
        for owner in [user, *filter(None, sites)]:
            counts[owner][cluster] += weight
    expected = {
        (owner, cluster): weight
        for owner, own in counts.items()
        for cluster, weight in plain_profile(links, everyone, own).items()
    }
    stored = rows(folder, "FROM user_profiles UNION ALL FROM site_profiles")
    assert len(stored) == len(expected) > 100
    assert {(owner, cluster): weight for owner, cluster, weight in stored} == pytest.approx(expected, rel=1e-6)


def test_batches_and_row_order_change_nothing_and_small_weights_can_go(tmp_path, monkeypatch):
    whole = rows(built(tmp_path / "whole", noun_log(), "half_life_days = 3"), "FROM user_profiles ORDER BY ALL")
    monkeypatch.setattr("attention_assets.engine.step.MOST_ROWS", 20)
    batched = built(tmp_path / "batched", noun_log()[::-1], "half_life_days = 3\nmin_weight = 0.3")
    kept = rows(batched, "FROM user_profiles ORDER BY ALL")
    assert kept == [row for row in whole if row[2] >= 0.3] != whole


def test_a_log_without_clicks_has_no_site_profiles(tmp_path):
    folder = built(tmp_path, [row[:3] for row in noun_log()])
    assert rows(folder, "SELECT count(DISTINCT user_id), (SELECT count(*) FROM site_profiles) FROM user_profiles") == [
        (8, 0)
    ]
    assert "has a click" in rows(folder, "SELECT note FROM build_notes WHERE step = 'site_profiles'")[0][0]
