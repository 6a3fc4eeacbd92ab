"""Thirty daily refreshes in a row: do topics keep their ids, and does modularity keep up with cold starts?

Runs the whole pipeline on the AOL file if ATTENTION_REAL_DATA is set, and on a generated log otherwise.

    python -m benchmarks.stability [--refreshes N]
"""

import argparse
import os
import shutil
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from attention_assets.engine.database import open_published
from attention_assets.engine.registry import STEP_OF
from attention_assets.engine.runner import Pipeline
from attention_assets.folder import DataFolder
from attention_assets.numerics.louvain import Graph, communities
from attention_assets.sample.generator import write_sample
from benchmarks.pairs import peak_megabytes

COLD_SEEDS = 10


def cold_modularity(folder: DataFolder) -> float:
    """The mean over several seeds, on the published network among the placed attentions."""
    with open_published(folder) as db:
        edges = db.sql("""
            WITH nodes AS (SELECT attention, row_number() OVER (ORDER BY attention) - 1 AS node FROM topic_members)
            SELECT one.node AS source, other.node AS target, weight FROM topic_network
            JOIN nodes AS one ON one.attention = source JOIN nodes AS other ON other.attention = target ORDER BY ALL
        """).pl()
    source, target, weight = (column.to_numpy() for column in edges)
    graph = Graph.from_edges(int(target.max()) + 1, source, target, weight)
    return float(np.mean([graph.modularity(communities(graph, seed)) for seed in range(COLD_SEEDS)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--refreshes", type=int, default=30)
    refreshes = parser.parse_args().refreshes
    with TemporaryDirectory() as root:
        folder = DataFolder(root)
        folder.logs.mkdir()
        if real := os.environ.get("ATTENTION_REAL_DATA"):
            shutil.copy(Path(real) / "aol" / "aol-clicks.tsv.gz", folder.logs)
        else:
            write_sample(folder.logs, rows=250_000, days=92)
        Pipeline(folder).build(STEP_OF["source_files"])
        last_day = folder.calendar().last
        print(
            f"{'AOL file' if real else 'Generated log'}\n{'':12}{'start':10}{'same leaf':>10}{'of cold modularity':>20}"
        )
        starts = []
        for days_left in range(refreshes, -1, -1):
            Pipeline(folder, as_of=(day := last_day - timedelta(days_left))).run()
            with open_published(folder) as db:
                [(start, same_leaf, modularity)] = db.execute(
                    "SELECT start, same_leaf, modularity FROM hierarchy_builds WHERE log_date = ?", [day]
                ).fetchall()
            starts.append(start)
            same = "" if same_leaf is None else f"{same_leaf:.1%}"
            print(f"{day!s:12}{start:10}{same:>10}{modularity / cold_modularity(folder):20.1%}", flush=True)
    print(f"{starts[1:].count('fresh')} fresh starts in {refreshes} refreshes; peak memory {peak_megabytes():,} MB")


if __name__ == "__main__":
    main()
