"""The tables of docs/quality.md: the default beside the published preset and the usual alternatives, on real data.

ATTENTION_REAL_DATA=DIR python -m benchmarks.quality [PART ...]

Without a part, all are run.

    queries                      whole queries' topics beside k-means and BERTopic
    ablation                     the same measures without clicks, sessions or the encoder
    unseen                       the same measures with the labelled queries kept out of the build, and then tagged
    web, small, shop             limit those three tables to these logs
    aol, lastfm, wikispeedia     the other measures on that data set
    senseval                     senses in running text
"""

import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb
import polars as pl

from attention_assets.engine.runner import Pipeline
from attention_assets.engine.settings import parse_settings
from attention_assets.evaluation import labels
from attention_assets.evaluation.held_out import ClickTest
from attention_assets.evaluation.labels import score_queries, score_running_text
from attention_assets.folder import DataFolder
from attention_assets.stages.topics.tagger import Tagger, read_learnt
from benchmarks import alternatives
from benchmarks.labelled_logs import LOGS

DATA_SETS = ["aol", "senseval", "lastfm", "wikispeedia"]
QUERY_TABLES = ["queries", "ablation", "unseen"]
ABLATIONS = {
    "Default": {},
    "No clicks": {"clicks": 0},
    "No sessions": {"sessions": 0},
    "Text alone": {"clicks": 0, "sessions": 0},
    "No encoder": {"encoder": "none"},
}
"""Settings under [vectors]."""
SEEDS = range(5)
APRIL_END = date(2006, 4, 30)
SHRINKAGES = (100, 300, 1000, 3000)
"""EASE gets whichever scores best on the test itself."""
PUBLISHED = {"preset": "published"}


class Row(NamedTuple):
    measure: str
    default: str
    published: str
    alternatives: str


def lay_out(root: Path, part: str, source: Path) -> DataFolder:
    (root / part).mkdir(parents=True)
    shutil.copyfile(source, root / part / source.name)
    return DataFolder(root)


@contextmanager
def built(folder: DataFolder, asset: str, **settings: Any) -> Iterator[duckdb.DuckDBPyConnection]:
    """Nothing is ever published, so every build starts cold."""
    print(f"{folder.root.name}: {asset} {settings or ''}", file=sys.stderr)
    pipeline = Pipeline(folder)
    pipeline.settings = parse_settings(settings)
    pipeline.build_up_to(asset)
    with pipeline.connect() as db:
        yield db


def aol(data: Path, work: Path) -> tuple[list[Row], pl.DataFrame]:
    """Ordered so that the log is cleaned and tagged once for each preset."""
    folder = lay_out(work / "aol", "logs", data / "aol/aol-clicks.tsv.gz")
    to_april = {"window": {"as_of": APRIL_END}}
    with built(folder, "user_site_mappings", **to_april) as db:
        test = ClickTest.split(db, date.min, APRIL_END, date.max)
        clicks = test.of_mappings(db)
        ease = max(test.ndcg(alternatives.ease_rankings(db, APRIL_END, shrinkage)) for shrinkage in SHRINKAGES)
    with built(folder, "query_keywords") as db:
        senses = score_queries(db, data / "gold/query-senses.csv")
        topics = labels.scorable_sites(db, labels.read_labels(data / "gold/site-topics.csv", "site"))
        tf_idf = fmean(labels.agreement(topics, alternatives.tf_idf_categories(db, seed)) for seed in SEEDS)

    def sites(**settings: Any) -> str:
        scores = []
        for seed in SEEDS:
            with built(folder, "site_categories", seed=seed, **settings) as db:
                scores.append(labels.category_agreement(db, topics))
        return f"{scores[0]:.3f}; five seeds {fmean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"

    sites_row = Row("sites (AMI)", sites(), sites(**PUBLISHED), f"{tf_idf:.3f} TF-IDF and k-means, five seeds")
    with built(folder, "user_site_mappings", **PUBLISHED, **to_april) as db:
        published = test.of_mappings(db)
    f1 = {method: f"{score:.3f}" for method, score in senses.filter(length="all").select("method", "f1").rows()}
    usual = f"{test.of_popularity():.3f} popularity, {ease:.3f} EASE"
    return [
        Row("senses (F1)", f1["default"], f1["spanning tree"], f"{f1['first sense']} first sense"),
        sites_row,
        Row("clicks (nDCG@20)", f"{clicks:.3f}", f"{published:.3f}", usual),
    ], senses


def hierarchy(name: str, data: Path, work: Path, gold: dict[str, str]) -> Row:
    folder = lay_out(work / name, "profiles", data / name / "profiles.csv.gz")
    with built(folder, "louvain_hierarchy") as db:
        gold = labels.scorable_attentions(db, gold)
        default = max(labels.attention_agreement(db, gold).values())
        leiden = max(labels.agreement(gold, level) for level in alternatives.leiden_levels(db, seed=0))
    with built(folder, "louvain_hierarchy", **PUBLISHED) as db:
        published = max(labels.attention_agreement(db, gold).values())
    return Row(f"{name} (AMI)", f"{default:.3f}", f"{published:.3f}", f"{leiden:.3f} hierarchical Leiden on counts")


def query_tables(data: Path, work: Path, logs: list[str], tables: list[str]) -> None:
    ours, theirs = defaultdict(list), defaultdict(list)
    for name in logs:
        log = LOGS[name](data)
        folder = log.lay_out(work / name)
        for variant in ABLATIONS if "ablation" in tables else ["Default"]:
            with built(folder, "query_topics", vectors=ABLATIONS[variant]) as db:
                ours[variant].append(f"{log.score_topics(db):.3f}")
        if "queries" in tables:
            for tool, score in alternatives.query_clusterings(log, seed=0).items():
                theirs[tool].append(f"{score:.3f}")
    for table, figures in {"queries": {"Default": ours["Default"], **theirs}, "ablation": ours}.items():
        if table in tables:
            print_table(["Whole queries (AMI)", *logs], [[method, *row] for method, row in figures.items()])


def unseen_table(data: Path, work: Path, logs: list[str]) -> None:
    ours, theirs = [], []
    for name in logs:
        log, queries = LOGS[name](data).held_out()
        with built(log.lay_out(work / f"{name}-unseen"), "query_topics") as db:
            db.register("tagged", Tagger(read_learnt(lambda sql: db.sql(sql).pl())).tag(queries))
            ours.append(f"{log.score_topics(db, 'tagged'):.3f}")
        theirs.append(f"{alternatives.k_means_of_unseen(log, queries, seed=0):.3f}")
    print_table(["Unseen queries (AMI)", *logs], [["Default", *ours], ["k-means", *theirs]])


def article_subjects(path: Path) -> dict[str, str]:
    """The top subject of each article that has just one."""
    tops = defaultdict(set)
    for child, parent in pl.read_csv(path, infer_schema=False).rows():
        tops[child].add(parent.partition(" / ")[0])
    return {child: found.pop() for child, found in tops.items() if len(found) == 1 and "subject: " not in child}


def print_table(header: list[str], rows: list[Any]) -> None:
    print("\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows]), end="\n\n")


def print_senses(title: str, figures: pl.DataFrame) -> None:
    cell = pl.struct("precision", "recall", "f1").map_elements(
        lambda scores: " / ".join(f"{score or 0:.3f}" for score in scores.values()), pl.String
    )
    table = figures.with_columns(cell=cell).pivot("method", index=["length", "words"], values="cell")
    print(f"{title}: precision / recall / F1\n")
    print_table([column.capitalize() for column in table.columns], table.rows())


def main() -> None:
    wanted = sys.argv[1:] or [*QUERY_TABLES, *DATA_SETS]
    if "ATTENTION_REAL_DATA" not in os.environ or not set(wanted) <= {*QUERY_TABLES, *LOGS, *DATA_SETS}:
        sys.exit(__doc__)
    data, rows, senses = Path(os.environ["ATTENTION_REAL_DATA"]), [], {}
    with TemporaryDirectory() as scratch:
        work = Path(scratch)
        logs, tables = ([name for name in names if name in wanted] for names in (LOGS, QUERY_TABLES))
        if (logs or tables) and tables != ["unseen"]:
            query_tables(data, work, logs or list(LOGS), tables or ["queries"])
        if "unseen" in tables:
            unseen_table(data, work, logs or list(LOGS))
        if "aol" in wanted:
            rows, senses["AOL queries, by length"] = aol(data, work)
        if "senseval" in wanted:
            files = data / "gold/senseval/ALL.data.xml.gz", data / "gold/senseval/ALL.gold.key.txt.gz"
            senses["Senseval, by tagged words in the sentence"] = score_running_text(*files)
        if "lastfm" in wanted:
            rows.append(hierarchy("lastfm", data, work, labels.read_labels(data / "gold/artist-tags.csv", "artist")))
        if "wikispeedia" in wanted:
            rows.append(hierarchy("wikispeedia", data, work, article_subjects(data / "wikispeedia/knowledge-base.csv")))
    if rows:
        print_table(["Measure", "Default", "Published preset", "Usual alternatives"], rows)
    for title, figures in senses.items():
        print_senses(title, figures)


if __name__ == "__main__":
    main()
