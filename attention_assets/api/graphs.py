"""The network for networkx and GraphML, and the hierarchy for cdlib."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import networkx as nx

from attention_assets.api.exports import exporting
from attention_assets.api.results import Export
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import plain
from attention_assets.stages.topics.views import shown_topics

if TYPE_CHECKING:
    from cdlib import NodeClustering

_OF_EDGES = ("users", "similarity", "weight")


def network(reader: Reader, min_users: int) -> nx.Graph:
    """The network that Louvain split."""
    graph = nx.Graph()
    for node in reader.rows(
        f"""SELECT attention, users, topic_id, name AS topic FROM attentions JOIN topic_members USING (attention)
        JOIN (SELECT topic_id, name FROM {shown_topics(min_users)}) USING (topic_id)
        WHERE users >= $least ORDER BY attention""",
        least=min_users,
    ):
        graph.add_node(node.pop("attention"), **node)
    edges = reader.run(
        "SELECT source, target, users, round(similarity::DOUBLE, 4), weight FROM topic_network ORDER BY ALL"
    ).fetchall()
    # GraphML has no NULL, so an edge goes without what it lacks.
    graph.add_edges_from(
        (source, target, {name: value for name, value in zip(_OF_EDGES, values, strict=True) if value is not None})
        for source, target, *values in edges
        if source in graph and target in graph
    )
    return graph


def clustering(reader: Reader, depth: int | None, min_users: int) -> "NodeClustering":
    # On import, cdlib prints which of its optional packages are missing.
    with redirect_stdout(io.StringIO()):
        from cdlib import NodeClustering

    members = reader.mapping(
        """SELECT ancestor_id, list(attention ORDER BY attention)
        FROM topic_members JOIN attentions USING (attention) JOIN louvain_hierarchy leaf USING (topic_id)
        JOIN topic_paths USING (topic_id) JOIN louvain_hierarchy cut ON cut.topic_id = ancestor_id
        WHERE cut.depth = least(leaf.depth, $depth::INT) AND users >= $least GROUP BY 1 ORDER BY count(*) DESC, 1""",
        depth=depth,
        least=min_users,
    )
    # cdlib sorts communities by falling size, so the ids stay in step with them.
    parameters = {"depth": depth, "topic_ids": list(members)}
    return NodeClustering(list(members.values()), network(reader, min_users) or None, "attention-assets", parameters)


def export_network(reader: Reader, path: Path, min_users: int | None) -> Export:
    graph = network(reader, min_users or 1)
    # XML cannot hold control characters, and a supplied item can.
    nx.relabel_nodes(graph, {node: plain(node) for node in graph if not node.isprintable()}, copy=False)
    for _, node in graph.nodes(data=True):
        node["topic"] = plain(node["topic"])
    with exporting(path, private=min_users is None) as partial:
        nx.write_graphml(graph, partial)
    return Export(path, len(graph.edges), reader.value("SELECT count(*) FROM topic_network") - len(graph.edges))


def export_hierarchy(reader: Reader, path: Path, depth: int | None, min_users: int | None) -> Export:
    topics = clustering(reader, depth, min_users or 1)
    with exporting(path, private=min_users is None) as partial:
        partial.write_text(topics.to_json(), encoding="utf-8")
    placed = sum(map(len, topics.communities))
    return Export(path, placed, reader.value("SELECT count(*) FROM topic_members") - placed)
