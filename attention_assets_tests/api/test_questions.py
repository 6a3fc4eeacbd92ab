import json
from math import log

import networkx as nx
import pytest

from attention_assets import open_warehouse
from attention_assets.errors import UserError
from attention_assets_tests.command import attention
from attention_assets_tests.folders import build, make_folder


@pytest.fixture
def warehouse(anglers):
    with open_warehouse(anglers.root) as opened:
        yield opened


def test_similar_users_and_sites_share_an_interest(warehouse):
    users = warehouse.similar_users("player-7", limit=4)
    assert [user.user_id[:6] for user in users] == ["player"] * 4
    assert "player-7" not in [user.user_id for user in users]
    assert all(user.shared for user in users)
    sites = [site.site for site in warehouse.similar_sites("https://www.music.example/")]
    assert sites[0] == "strings.example"
    assert not {"music.example", "lonely.example"} & set(sites)


def test_recommendations_leave_out_visited_sites_unless_asked(warehouse):
    assert "music.example" not in [found.site for found in warehouse.recommend("player-7")]
    known = {found.site: found for found in warehouse.recommend("player-7", visited=True)}
    assert known["music.example"].visited
    assert set(known["music.example"].interests) <= {
        "guitar",
        "violin",
        "piano",
        "cello",
        "bass guitar",
        "banjo",
        "ticket",
    }
    assert known["music.example"].interests


def test_a_query_goes_where_its_searchers_or_the_users_community_went(warehouse):
    assert warehouse.route("where to tune violins")[0].site == "strings.example"
    assert {route.site: route.score for route in warehouse.route("tickets")} == {
        "fish-tickets.example": 0.5,
        "music-tickets.example": 0.5,
    }
    assert warehouse.route("tickets", user="angler-7")[0].site == "fish-tickets.example"
    assert warehouse.route("tickets", user="player-7")[0].site == "music-tickets.example"
    assert warehouse.route("qqqq") == []


def test_unseen_queries_get_keywords_and_topics(warehouse):
    profile = warehouse.profile(["A bass guitar for the cellos!", "qqqq"])
    assert [keyword.attention for keyword in profile.keywords] == ["bass guitar", "cello"]
    assert sum(topic.weight for topic in profile.topics) == pytest.approx(1)
    assert "player-1" in warehouse.audience(profile.topics[0].topic_id)
    assert "angler-1" not in warehouse.audience(profile.topics[0].topic_id)


def test_a_word_that_the_log_lacks_counts_toward_its_hypernym(warehouse):
    profile = warehouse.profile("stradavarius")
    assert [(keyword.attention, keyword.synset) for keyword in profile.keywords] == [(None, "stradavarius.n.01")]
    assert profile.clusters == warehouse.profile("violin").clusters
    # Topics come from the tagger, which reads words and not senses.
    assert [topic.topic_id for topic in profile.topics] == warehouse.tag("stradavarius")[
        "topic_id"
    ].drop_nulls().to_list()


def test_a_users_own_queries_give_their_stored_profile(sample_folder):
    with open_warehouse(sample_folder.root) as warehouse:
        [(user,)] = warehouse.db.sql("SELECT mode(user_id) FROM user_profiles").fetchall()
        searches = warehouse.db.execute("SELECT DISTINCT search_id, query FROM cleaned_log WHERE user_id = ?", [user])
        found = warehouse.profile([query for _, query in searches.fetchall()])
        stored = warehouse.db.execute("SELECT cluster_id, weight FROM user_profiles WHERE user_id = ?", [user])
        expected = dict(stored.fetchall())
    weights = {cluster.cluster_id: cluster.weight for cluster in found.clusters}
    assert {cluster: weights[cluster] for cluster in expected} == pytest.approx(expected, rel=1e-4, abs=1e-9)


def test_an_ambiguous_word_means_what_suits_the_user(warehouse):
    angler, player = warehouse.meanings("angler-4", "Bass"), warehouse.meanings("player-4", "bass")
    assert (angler[0].attention, player[0].attention) == ("sea bass", "bass guitar")
    assert angler[0].topic_id != player[0].topic_id
    assert angler[0].probability > angler[0].overall == 0.5
    assert sum(meaning.probability for meaning in angler) == pytest.approx(1)


def test_expansion_reaches_new_concepts_and_says_how(warehouse):
    found = {each.concept: each for each in warehouse.expand("player-1")}
    assert found["violin"].path.endswith("[includes] violin")
    assert "cello" not in found
    assert "trout" not in found
    assert "xylophone" not in found


def test_reranking_lifts_what_suits_the_user_and_keeps_every_site(warehouse):
    given = ["fish.example", "unknown.example", "https://music.example/scales"]
    ranked = warehouse.rerank("player-7", given)
    assert ranked[0].site == given[2]
    assert sorted(site.site for site in ranked) == sorted(given)
    assert {site.site: site.score for site in ranked}["unknown.example"] == -log(2)
    assert warehouse.rerank("angler-7", given)[0].site == given[0]
    assert warehouse.rerank("angler-7", []) == []


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["similar-users", "nobody"], "no such user"),
        (["route", "trout", "--user", "nobody"], "no such user"),
        (["similar-sites", "musik.example"], "did you mean `music.example`?"),
        (["export", "audience", "99999", "a.csv", "--private"], "no such topic"),
        (["export", "table", "clustrs", "a.csv"], "did you mean `clusters`?"),
    ],
)
def test_what_is_unknown_gets_one_sentence(anglers, command, said):
    succeeded, printed = attention(*command, "--data", anglers.root)
    assert not succeeded
    assert said in printed
    assert "\n" not in printed


def test_commands_mirror_the_api_as_json(anglers, warehouse):
    _, printed = attention("route", "sea", "bass", "--user", "angler-1", "--json", "--data", anglers.root)
    assert json.loads(printed) == [vars(route) for route in warehouse.route("sea bass", user="angler-1")]


def test_the_network_is_the_one_that_was_split_and_survives_graphml(sample_folder, tmp_path):
    with open_warehouse(sample_folder.root) as warehouse:
        warehouse.export_network(tmp_path / "n.graphml", private=True)
        stored = warehouse.db.sql("SELECT attention, weight_inside + weight_outside FROM topic_members").fetchall()
        graph = warehouse.network()
    assert dict(graph.degree(weight="weight")) == pytest.approx(dict(stored), rel=1e-3, abs=1e-4)
    assert {"users" in edge for *_, edge in graph.edges(data=True)} == {True, False}
    assert nx.utils.edges_equal(nx.read_graphml(tmp_path / "n.graphml").edges(data=True), graph.edges(data=True))


def test_a_tiny_log_gives_empty_answers(tmp_path):
    folder = make_folder(tmp_path / "tiny", {"logs/a.tsv": [("u", "trout", "2025-03-01 10:00:00")]})
    with pytest.raises(UserError, match="no results yet"):
        open_warehouse(folder.root)
    build(folder)
    with open_warehouse(folder.root) as warehouse:
        assert warehouse.similar_users("u") == warehouse.recommend("u") == warehouse.expand("u") == []
        assert warehouse.route("trout", user="u") == warehouse.profile("trout").topics == []
        assert [meaning.probability for meaning in warehouse.meanings("u", "trout")] == [1]
        assert warehouse.export_hierarchy(tmp_path / "h.json").rows == 0
        assert warehouse.export_network(tmp_path / "n.graphml").rows == 0
        assert warehouse.explain("trout").explanations[0].examples[0]["line"] == 2
