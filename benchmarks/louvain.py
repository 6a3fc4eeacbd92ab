"""Louvain against networkx, NetworKit, graspologic and igraph, on the network of generated profiles.

Each starts from three arrays of edges in a process of its own, so loading the graph counts and importing does not.
NetworKit uses every core; the others use one.

    python -m benchmarks.louvain [--edges N] [--without networkx igraph]
"""

import argparse
import random
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from attention_assets.numerics.louvain import Graph, communities, louvain_levels, renumber
from benchmarks.pairs import generated_baskets, own_pairs, peak_megabytes, timed

STRONGEST = 15
EDGES_PER_ATTENTION = 9.4


def own_levels(size: int, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return louvain_levels(Graph.from_edges(size, source, target, weight), 0)[-1]


def own_refined(size: int, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return communities(Graph.from_edges(size, source, target, weight), 0)


def with_networkit(size: int, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    import networkit

    graph = networkit.GraphFromCoo((weight, (source.astype(np.uint64), target.astype(np.uint64))), size, weighted=True)
    return np.array(networkit.community.PLM(graph).run().getPartition().getVector())


def with_graspologic(size: int, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    from graspologic_native import leiden_csr
    from scipy.sparse import csr_array

    half = csr_array((weight, (source, target)), (size, size))
    both = half + half.T
    _, found = leiden_csr(both.indptr.astype(np.int64), both.indices.astype(np.int32), both.data, size, seed=1)
    return np.array([found[node] for node in range(size)])


def with_igraph(size: int, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    import igraph

    random.seed(0)
    return np.array(igraph.Graph(size, np.column_stack([source, target])).community_multilevel(weight).membership)


def with_networkx(size: int, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    import networkx

    graph, labels = networkx.empty_graph(size), np.empty(size, int)
    graph.add_weighted_edges_from(zip(source.tolist(), target.tolist(), weight.tolist(), strict=True))
    for label, members in enumerate(networkx.community.louvain_communities(graph, seed=0)):
        labels[list(members)] = label
    return labels


OWN = {"ours": own_levels, "ours, refined": own_refined}
PEERS = {"networkit": with_networkit, "graspologic": with_graspologic, "igraph": with_igraph, "networkx": with_networkx}


def write_edges(path: Path, edges: int) -> None:
    attentions = round(edges / EDGES_PER_ATTENTION)
    pairs = own_pairs(generated_baskets(attentions, attentions), 1, STRONGEST).unique().sort("source", "target")
    np.savez(path, *(pairs[name].to_numpy() for name in ("source", "target", "weight")))


def measure(run: Callable[..., np.ndarray], path: Path) -> tuple[int, float, float, float, int]:
    """Edges, wall seconds, CPU seconds, modularity and peak megabytes."""
    source, target, weight = np.load(path).values()
    size = int(target.max()) + 1
    run(4, np.array([0, 1, 2], np.int32), np.array([1, 2, 3], np.int32), np.ones(3))  # Imports and loads kernels.
    labels, wall, cpu = timed(lambda: run(size, source, target, weight))
    peak = peak_megabytes()
    return len(source), wall, cpu, Graph.from_edges(size, source, target, weight).modularity(renumber(labels)), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--edges", type=int, default=3_600_000)
    parser.add_argument("--without", nargs="*", choices=PEERS, default=[])
    options = parser.parse_args()
    runs = OWN | {name: run for name, run in PEERS.items() if name not in options.without}
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(write_edges, path := Path(folder) / "edges.npz", options.edges).result()
        figures = {name: pool.submit(measure, run, path).result() for name, run in runs.items()}
    edges, own_wall, own_cpu, *_ = figures["ours"]
    print(f"{edges:,} edges\n{'':16}{'wall s':>8}{'CPU s':>8}{'ratio':>8}{'by CPU':>8}{'modularity':>12}{'peak MB':>9}")
    for name, (_, wall, cpu, modularity, peak) in figures.items():
        ratios = f"{wall / own_wall:7.1f}×{cpu / own_cpu:7.1f}×"
        print(f"{name:16}{wall:8.2f}{cpu:8.2f}{ratios}{modularity:12.4f}{peak:9,}")


if __name__ == "__main__":
    main()
