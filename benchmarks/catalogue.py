"""What a catalogue adds: the table in docs/quality.md.

ATTENTION_REAL_DATA=DIR python -m benchmarks.catalogue
"""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl

from attention_assets.evaluation.labels import agreement_by_depth, read_labels
from attention_assets.folder import DataFolder
from benchmarks.labelled_logs import shop
from benchmarks.quality import SEEDS, article_subjects, built, print_table

LEAST_USERS = 5
"""Only items with so many users are scored."""

Score = Callable[[duckdb.DuckDBPyConnection], float]


def without_and_with(folder: DataFolder, catalogue: Path, score: Score, seeds: range, **settings: Any) -> list[str]:
    def over_seeds() -> str:
        scores = []
        for seed in seeds:
            with built(folder, "query_topics", seed=seed, **settings) as db:
                scores.append(score(db))
        return f"{fmean(scores):.3f}" + f" ({min(scores):.3f} to {max(scores):.3f})" * (len(scores) > 1)

    (folder.root / "catalogue.csv").unlink(missing_ok=True)
    without = over_seeds()
    shutil.copyfile(catalogue, folder.root / "catalogue.csv")
    return [without, over_seeds()]


def numbered(name: str, data: Path, work: Path, labels: dict[str, str]) -> list[str]:
    """The profiles with a random number in place of each item, whose name moves to a catalogue."""
    rows = pl.read_csv(data / name / "profiles.csv.gz", infer_schema=False)
    items = rows.group_by(title="attention").agg(users=pl.n_unique("user")).sort("title")
    items = items.with_columns(item=pl.int_range(pl.len()).shuffle(seed=0).cast(pl.String))
    folder = DataFolder(work / name)
    folder.profiles.mkdir(parents=True)
    rows.with_columns(pl.col("attention").replace(items["title"], items["item"])).write_csv(folder.profiles / "a.csv")
    items.select("item", "title").write_csv(catalogue := work / f"{name}.csv")
    wanted = {item: labels[title] for title, users, item in items.rows() if users >= LEAST_USERS and title in labels}

    def score(db: duckdb.DuckDBPyConnection) -> float:
        leaves = dict(db.execute("SELECT attention, topic_id FROM topic_members").fetchall())
        return max(agreement_by_depth(db, wanted, leaves).values())

    return [f"{name}, with numbers for items", *without_and_with(folder, catalogue, score, range(1))]


def main() -> None:
    if "ATTENTION_REAL_DATA" not in os.environ:
        sys.exit(__doc__)
    data = Path(os.environ["ATTENTION_REAL_DATA"])
    with TemporaryDirectory() as scratch:
        work, log = Path(scratch), shop(data)
        in_shop = log.lay_out(work / "shop"), data / "shop/products.csv", log.score_topics, SEEDS
        rows = [
            ["shop, five seeds", *without_and_with(*in_shop)],
            ['shop, `encoder = "none"`, five seeds', *without_and_with(*in_shop, vectors={"encoder": "none"})],
            numbered("wikispeedia", data, work, article_subjects(data / "wikispeedia/knowledge-base.csv")),
            numbered("lastfm", data, work, read_labels(data / "gold/artist-tags.csv", "artist")),
        ]
    print_table(["AMI", "Without a catalogue", "With one"], rows)


if __name__ == "__main__":
    main()
