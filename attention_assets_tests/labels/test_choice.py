import networkx as nx
import numpy as np
import polars as pl
import pytest

from attention_assets.stages.labels.knowledge_base import from_edges, label_topics

FIGURE_5 = [
    ("Culture", "root"),
    ("Life", "root"),
    ("movie", "Culture"),
    ("war movie", "movie"),
    ("event", "Life"),
    ("battle", "event"),
    *((f"film {number}", "war movie") for number in range(3)),
    ("film 3", "movie"),
    *((f"siege {number}", "battle") for number in range(3)),
]


def label(edges, attentions):
    """{domain: (concept, coverage)} for one topic."""
    knowledge, domains = from_edges(edges)
    ids = np.array([knowledge.names.index_of(name) for name in attentions])
    entries = domains.with_columns(attention_id="concept")
    found = label_topics(knowledge, entries, pl.DataFrame({"topic_id": 0, "attention_id": ids}))
    return {row["domain"]: (knowledge.names[row["concept"]], row["coverage"]) for row in found.to_dicts()}


def test_the_labels_of_figure_5():
    attentions = [child for child, _ in FIGURE_5[-7:]]
    assert label(FIGURE_5, attentions) == {"Culture": ("war movie", 0.75), "Life": ("battle", 1)}


def test_half_is_not_enough_and_one_member_gives_no_label():
    assert label(FIGURE_5, ["film 0", "film 3", "siege 0"]) == {"Culture": ("movie", 1)}


def test_without_a_root_the_tops_are_the_domains():
    assert label(FIGURE_5[2:], ["siege 0", "siege 1"]) == {"Life": ("battle", 1)}
    assert label([("apple", "fruit"), ("pear", "fruit")], ["apple", "pear"]) == {"fruit": ("fruit", 1)}


@pytest.mark.parametrize("seed", range(25))
def test_labels_agree_with_the_plain_rule(seed):
    rng = np.random.default_rng(seed)
    names = [f"c{number:02}" for number in rng.permutation(40)]
    edges = [(name, names[0]) for name in names[1:4]]
    edges += {(names[at], names[parent]) for at in range(4, 40) for parent in rng.integers(1, at, rng.integers(1, 3))}
    graph = nx.DiGraph(edges)
    attentions = rng.choice(names[4:], rng.integers(2, 12), replace=False).tolist()
    above = {name: nx.descendants(graph, name) | {name} for name in names}
    depth = {name: nx.dag_longest_path_length(graph.subgraph(above[name])) for name in names}
    expected = {}
    for domain in names[1:4]:
        inside = [attention for attention in attentions if domain in above[attention]]
        if len(inside) > 1:
            coverage = {name: sum(name in above[member] for member in inside) / len(inside) for name in names}
            majority = {name for name in names if coverage[name] > 0.5}
            low = [name for name in majority if not nx.ancestors(graph, name) & majority]
            best = min(low, key=lambda name: (-depth[name], -coverage[name], name))
            expected[domain] = (best, coverage[best])
    assert label(edges, attentions) == expected
