import pytest

from attention_assets_tests.folders import build, make_folder, real_data, rows


def profiles(entries, header="user,attention,weight"):
    return "\n".join([header, *(",".join(map(str, entry)) for entry in entries)]) + "\n"


def built(root, files):
    folder = make_folder(root, files)
    build(folder, "user_attentions")
    return folder


def weights(folder, user):
    return dict(rows(folder, "SELECT attention, weight FROM user_attentions WHERE user_id = ?", user))


def baskets(folder):
    sql = """SELECT list(attention ORDER BY attention) FROM baskets JOIN attentions USING (attention_id)
        GROUP BY basket_id ORDER BY basket_id"""
    return [basket for (basket,) in rows(folder, sql)]


def excluded(folder):
    return dict(rows(folder, "SELECT attention, excluded FROM attentions WHERE excluded IS NOT NULL"))


def notes(folder):
    return " ".join(note for (note,) in rows(folder, "SELECT note FROM build_notes WHERE step = 'user_attentions'"))


def test_the_heavier_half_is_core_and_the_rest_in_proportion(tmp_path):
    given = {"a": 900, "b": 40, "c": 40, "d": 40, "e": 10, "f": 0.001}
    folder = built(tmp_path, {"profiles/p.csv": profiles(("u", *pair) for pair in given.items())})
    assert weights(folder, "u") == {"a": 2000, "b": 2000, "c": 2000, "d": 2000, "e": 500, "f": 1}


def test_no_user_has_more_than_250_core_attentions(tmp_path):
    folder = built(tmp_path, {"profiles/p.csv": profiles(("u", f"item{n}", 5) for n in range(300))})
    assert sorted(weights(folder, "u").values()) == [1999] * 50 + [2000] * 250


def test_weights_that_are_already_on_the_scale_are_kept(tmp_path):
    entries = [("u", "a", 2000), ("u", "b", 7), ("v", "a", 30), ("v", "b", 20)]
    assert weights(built(tmp_path, {"profiles/p.csv": profiles(entries)}), "v") == {"a": 30, "b": 20}


def test_spread_over_days_outweighs_repeats(tmp_path):
    log = [("u", "zorblat", f"2024-03-01 {hour:02}:00:00") for hour in range(10)]
    log += [("u", "quindle", f"2024-03-0{day} 20:00:00") for day in (1, 2)]
    assert weights(built(tmp_path, {"logs/a.tsv": log}), "u") == {"quindle": 2000, "zorblat": 1900}


def test_half_life_favours_recent_searches_and_profile_rows(tmp_path):
    files = {
        "logs/a.tsv": [("u", "zorblat", "2024-03-01 10:00:00"), ("u", "quindle", "2024-03-05 10:00:00")],
        "profiles/p.csv": profiles([("v", "old", "2024-03-03"), ("v", "new", "2024-03-05")], "user,attention,date"),
        "attention.toml": "[profiles]\nhalf_life_days = 2",
    }
    folder = built(tmp_path, files)
    assert weights(folder, "u") == {"quindle": 2000, "zorblat": 500}
    assert weights(folder, "v") == {"new": 2000, "old": 1000}


def test_dated_profile_rows_obey_the_window(tmp_path):
    entries = [("u", f"day{day}", f"2024-03-0{day}") for day in range(1, 6)] + [("u", "undated", "")]
    files = {
        "profiles/p.csv": profiles(entries, "user,attention,date"),
        "attention.toml": "[window]\ndays = 2\nas_of = 2024-03-04",
    }
    assert set(weights(built(tmp_path, files), "u")) == {"day3", "day4", "undated"}


def test_blocked_items_and_users_of_profiles_count_for_nothing(tmp_path):
    files = {
        "profiles/p.csv": profiles([("u", "Big Band", 1), ("u", "Swing", 1), ("tester", "Swing", 1)]),
        "overrides.toml": 'blocked_keywords = ["big  BAND"]\nblocked_users = ["tester"]',
    }
    assert rows(built(tmp_path, files), "SELECT user_id, attention FROM user_attentions") == [("u", "Swing")]


def test_limits_keep_the_heaviest(tmp_path):
    files = {
        "profiles/p.csv": profiles(("u", item, n) for n, item in enumerate("abcd", start=1)),
        "attention.toml": "min_users = 1\n[attentions]\nmax_per_user = 3\nmax_per_basket = 2",
    }
    folder = built(tmp_path, files)
    assert set(weights(folder, "u")) == {"b", "c", "d"}
    assert baskets(folder) == [["c", "d"]]
    assert "max_per_user = 3" in excluded(folder)["a"]
    assert "max_per_basket = 2" in excluded(folder)["b"]
    assert "max_per_user = 3" in notes(folder)


@pytest.mark.parametrize(
    ("words", "setting"),
    [(["zorblat", "quindle", "vexmor"], "min_users = 3"), (["zorblat"] * 3, "attentions.min_per_user = 2")],
)
def test_users_with_one_keyword_each_get_the_filter_named(tmp_path, words, setting):
    folder = make_folder(tmp_path, {"logs/a.tsv": [(n, word, "2024-03-01 10:00:00") for n, word in enumerate(words)]})
    build(folder, "louvain_hierarchy")
    assert rows(folder, "FROM louvain_hierarchy") == []
    assert setting in notes(folder)
    assert [setting in reason for reason in excluded(folder).values()] == [True] * len(set(words))


def test_the_published_preset_keeps_core_attentions_of_users_with_ten(tmp_path):
    entries = [(user, f"item{n:02}", n + 1) for user in "uvw" for n in range(20)]
    entries += [("light", f"item{n}", 1) for n in range(10, 19)]
    folder = built(tmp_path, {"profiles/p.csv": profiles(entries), "attention.toml": 'preset = "published"'})
    assert baskets(folder) == [[f"item{n}" for n in range(10, 20)]] * 3
    assert "min_weight = 2000" in excluded(folder)["item00"]


def test_the_published_preset_finds_topics_in_real_profiles(tmp_path):
    data = real_data("lastfm/profiles.csv.gz").read_bytes()
    folder = make_folder(tmp_path, {"profiles/p.csv.gz": data, "attention.toml": 'preset = "published"'})
    build(folder, "louvain_hierarchy")
    assert len(rows(folder, "FROM louvain_hierarchy")) > 3
