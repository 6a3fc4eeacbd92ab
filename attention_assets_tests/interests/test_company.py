from collections import defaultdict

import numpy as np
import pytest
from attention_assets.interests.company import SAMPLED_USERS, count_company
from attention_assets.interests.sessions import Searched, highest_cut

from attention_assets.sample.planted import QUALIFIERS
from attention_assets_tests.folders import build, rows

FILLER = {"best", "free", "online", "picture"}
COVERAGE = """SELECT count(DISTINCT search_id) / (SELECT count(DISTINCT search_id) FROM cleaned_log)
    FROM search_keywords JOIN attentions USING (keyword_id) WHERE excluded IS NULL"""


def excluded_as(folder, reason):
    return {word for (word,) in rows(folder, "SELECT attention FROM attentions WHERE starts_with(excluded, ?)", reason)}


@pytest.mark.parametrize("seed", [1, 2])
def test_company_is_the_distinct_sampled_users_of_each_pair(seed):
    random = np.random.default_rng(seed)
    groups = [(user, random.integers(30, size=random.integers(1, 7))) for user in sorted(random.integers(25, size=120))]
    lots, audience = random.random(25), np.array([2 * SAMPLED_USERS] + [5] * 19)
    pairs = defaultdict(set)
    for user, items in groups:
        for one, other in ((one, other) for one in items for other in items if one != other and one < 20):
            if one > 0 or lots[user] < 0.5:
                pairs[one, other].add(user)

    sizes = [len(items) for _, items in groups]
    users = np.repeat([user for user, _ in groups], sizes).astype(np.int32)
    items = np.concatenate([items for _, items in groups]).astype(np.int32)
    counted = count_company(np.cumsum([0, *sizes]), users, items, lots, audience)

    assert dict(counted.todok().items()) == {pair: len(found) for pair, found in pairs.items()}


def test_lone_searches_and_the_cut_ignore_sites():
    log = Searched(np.array([0, 3, 0, 1, 2, 3]), np.array([0, 2, 4, 5]))
    assert log.lone_searches(3).tolist() == [1, 0, 1]
    cuts = [highest_cut([log.best_scores(np.array([0.5, 0.75, 0.25]))], wanted) for wanted in range(1, 6)]
    assert cuts == [0.75, 0.5, 0.25, 0, 0]


def test_filler_is_learnt_from_the_log_and_words_of_two_subjects_stay(sample_folder):
    filler = excluded_as(sample_folder, "filler")
    assert filler >= FILLER
    assert len(filler) < 3 * len(FILLER) + len(QUALIFIERS.split(","))
    assert not filler & {"python", "bass", "mouse"}
    names = {part for (name,) in rows(sample_folder, "SELECT name FROM louvain_hierarchy") for part in name.split(", ")}
    assert not names & FILLER


def test_loose_ties_are_cut_only_as_far_as_coverage_allows(sample_copy):
    sample_copy.settings.write_text("[attentions]\nmin_tie = 1\nmin_coverage = 0.9\nmin_focus = 0")
    build(sample_copy, "user_attentions")
    [(coverage,)] = rows(sample_copy, COVERAGE)
    assert coverage == pytest.approx(0.9, abs=0.005)
    assert excluded_as(sample_copy, "loosely tied")
    assert not excluded_as(sample_copy, "filler")
