"""Random hierarchies, and the definitions written as plainly as possible."""

import itertools

import networkx as nx
import numpy as np

from attention_assets.stages.taxonomy.tree import Tree


def random_tree(seed, size=30, second_parents=0.25):
    """Numbered in no relation to depth, as names are."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(size).tolist()
    parents, levels = [[] for _ in order], np.ones(size, np.int64)
    for at, node in enumerate(order[1:], start=1):
        chosen = (
            rng.integers(at // 3, at, size=1).tolist()
            + rng.integers(at, size=int(rng.random() < second_parents)).tolist()
        )
        parents[node] = sorted({order[earlier] for earlier in chosen})
        levels[node] = 1 + levels[parents[node]].max()
    return Tree(parents, levels)


def all_distances(tree):
    graph = nx.DiGraph()
    graph.add_weighted_edges_from((c, p, 1 / tree.levels[c]) for c in range(len(tree)) for p in tree.parents[c])
    up = dict(nx.all_pairs_dijkstra_path_length(graph))
    nodes = range(len(tree))
    return np.array([[min(up[x][a] + up[y][a] for a in up[x].keys() & up[y].keys()) for y in nodes] for x in nodes])


def plain_clusters(tree, distances, threshold):
    free, found = set(range(len(tree))), []
    while free:
        seed = min(free, key=lambda node: (-tree.levels[node], node))
        found.append((seed, sorted(node for node in free if distances[seed, node] <= threshold + 1e-9)))
        free -= set(found[-1][1])
    return found


def plain_davies_bouldin(distances, groups):
    medoids = [min(group, key=lambda node: (round(distances[node, group].mean(), 9), node)) for group in groups]
    scatter = {medoid: distances[medoid, group].mean() for medoid, group in zip(medoids, groups, strict=True)}
    worst = [max((scatter[a] + scatter[b]) / distances[a, b] for b in medoids if b != a) for a in medoids]
    return np.mean(worst)


def plain_links(tree, distances, groups):
    top = [tree.levels[group].min() for group in groups]
    return {
        (child, parent): distances[np.ix_(groups[child], groups[parent])].min()
        for child, parent in itertools.permutations(range(len(groups)), 2)
        if top[parent] < top[child] and any(set(tree.parents[node]) & set(groups[parent]) for node in groups[child])
    }


def plain_interest(links, counts, cluster):
    """z + f, from {(child, parent): distance}."""
    below = [(child, distance) for (child, parent), distance in links.items() if parent == cluster]
    return counts[cluster] + sum(plain_interest(links, counts, child) / distance for child, distance in below)


def plain_profile(links, everyone, own):
    shares = {c: plain_interest(links, own, c) / (plain_interest(links, everyone, c) or 1) for c in everyone}
    return {cluster: share / max(shares.values()) for cluster, share in shares.items() if share}
