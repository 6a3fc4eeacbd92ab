from attention_assets_tests.attentions.test_attentions import baskets, built, profiles, weights

LOG = [
    ("u", "zorblat", "2024-03-01 10:00:00"),
    ("u", "quindle", "2024-03-01 10:05:00"),
    ("u", "vexmor", "2024-03-01 15:00:00"),
]


def test_a_log_gives_a_basket_for_each_session_and_a_profile_one_more(tmp_path):
    supplied = profiles([("u", "vexmor", 1), ("u", "Opera", 8), ("u", "Ballet", 8)])
    folder = built(tmp_path, {"logs/a.tsv": LOG, "profiles/p.csv": supplied, "attention.toml": "min_users = 1"})
    assert baskets(folder) == [["Ballet", "Opera", "vexmor"], ["quindle", "zorblat"], ["vexmor"]]
    assert weights(folder, "u")["vexmor"] == 2000


def test_a_whole_history_can_be_one_basket(tmp_path):
    folder = built(tmp_path, {"logs/a.tsv": LOG, "attention.toml": 'min_users = 1\n[attentions]\nbasket = "user"'})
    assert baskets(folder) == [["quindle", "vexmor", "zorblat"]]
