"""The measures against the user's own labels for queries, senses, sites and attentions."""

import csv
from collections.abc import Mapping
from pathlib import Path

import duckdb

from attention_assets.api.queries import WarehouseTagger
from attention_assets.errors import UserError
from attention_assets.evaluation.measures import Measure
from attention_assets.evaluation.senses import score_queries
from attention_assets.explain.reader import Reader
from attention_assets.text import normalise, site_of

SITE_USERS, ATTENTION_USERS = 3, 5
"""A labelled site or attention is scored only if it has this many users."""

_AMI = "Adjusted mutual information: 0 is chance, 1 is your labels exactly."


def query_measure(db: duckdb.DuckDBPyConnection, labels: dict[str, str]) -> Measure:
    """A query that the log lacks is tagged, as `attention tag` would."""
    title = "Queries' topics against your labels (AMI)"
    labels = {normalise(query): label for query, label in labels.items()}
    if len(set(labels.values())) < 2:
        return Measure("queries", title, {}, "It takes two different labels.")
    leaves = dict(WarehouseTagger(Reader(db)).tag(labels).select("query", "topic_id").iter_rows())
    [(in_log,)] = db.execute(
        "SELECT count(*) FROM query_topics WHERE query IN (SELECT unnest(?::VARCHAR[]))", [list(labels)]
    ).fetchall()
    reading = (
        f"{_AMI} Over {len(labels):,} labelled queries, of which {in_log:,} are in the log"
        f" and {sum(leaf is None for leaf in leaves.values()):,} have no topic."
    )
    return Measure("queries", title, _depth_figures(agreement_by_depth(db, labels, leaves)), reading)


def sense_measure(db: duckdb.DuckDBPyConnection, labels: Path) -> Measure:
    title = "Noun senses against your labels"
    overall = {row["method"]: row for row in score_queries(db, labels).filter(length="all").iter_rows(named=True)}
    if not (own := overall.pop("default", None)):
        return Measure("senses", title, {}, "The file labels no word.")
    figures = {"F1": own["f1"], "precision": own["precision"], "recall": own["recall"]}
    figures |= {f"F1 of the {method}": row["f1"] for method, row in overall.items()}
    reading = f"Over {own['words']:,} words; 1 is no error. A noun sense for a word that you gave none is an error."
    return Measure("senses", title, {name: figure or 0.0 for name, figure in figures.items()}, reading)


def site_measure(db: duckdb.DuckDBPyConnection, labels: dict[str, str]) -> Measure:
    title = "Site categories against your labels (AMI)"
    if len(set((scorable := scorable_sites(db, labels)).values())) < 2:
        return Measure("sites", title, {}, f"It takes two different labels on sites with {SITE_USERS} users or more.")
    reading = f"{_AMI} Over the {len(scorable):,} labelled sites with {SITE_USERS} users or more."
    return Measure("sites", title, {"categories": category_agreement(db, scorable)}, reading)


def attention_measure(db: duckdb.DuckDBPyConnection, labels: dict[str, str]) -> Measure:
    title, enough = "Topics against your labels (AMI)", f"attentions with {ATTENTION_USERS} users or more"
    if len(set((scorable := scorable_attentions(db, labels)).values())) < 2:
        return Measure("attentions", title, {}, f"It takes two different labels on {enough}.")
    figures = _depth_figures(attention_agreement(db, scorable))
    return Measure("attentions", title, figures, f"{_AMI} Over the {len(scorable):,} labelled {enough}.")


def read_labels(path: Path, item: str) -> dict[str, str]:
    """The first two columns of a CSV file, after its header. Rows with an empty label are passed over."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.reader(file) if row][1:]
    except (UnicodeDecodeError, csv.Error):
        raise UserError(f"{path} is not a UTF-8 CSV file.") from None
    if not rows or min(map(len, rows)) < 2:
        raise UserError(f"{path} needs a header and then rows of {item},label.")
    return {name.strip(): label.strip() for name, label, *_ in rows if label.strip()}


def scorable_sites(db: duckdb.DuckDBPyConnection, labels: dict[str, str]) -> dict[str, str]:
    """The labels of the sites that have enough users. A site may be labelled under its address."""
    spelled = {site_of(site): label for site, label in labels.items()} | labels
    sites = db.execute(
        f"""SELECT site FROM window_log WHERE site IN (SELECT unnest(?::VARCHAR[]))
        GROUP BY site HAVING count(DISTINCT user_id) >= {SITE_USERS} ORDER BY site""",
        [list(spelled)],
    )
    return {site: spelled[site] for (site,) in sites.fetchall()}


def scorable_attentions(db: duckdb.DuckDBPyConnection, labels: dict[str, str]) -> dict[str, str]:
    known = db.execute(f"SELECT attention FROM attentions WHERE users >= {ATTENTION_USERS} ORDER BY attention")
    return {attention: labels[attention] for (attention,) in known.fetchall() if attention in labels}


def category_agreement(db: duckdb.DuckDBPyConnection, labels: dict[str, str]) -> float:
    found = db.execute(
        "SELECT site, category_id FROM site_categories WHERE site IN (SELECT unnest(?::VARCHAR[]))", [list(labels)]
    )
    return agreement(labels, dict(found.fetchall()))


def attention_agreement(db: duckdb.DuckDBPyConnection, labels: dict[str, str]) -> dict[int, float]:
    """The agreement of labelled attentions with their topics, at each depth."""
    return agreement_by_depth(db, labels, dict(db.execute("SELECT attention, topic_id FROM topic_members").fetchall()))


def agreement_by_depth(
    db: duckdb.DuckDBPyConnection, labels: dict[str, str], leaves: Mapping[str, int | None]
) -> dict[int, float]:
    """The agreement at each depth, given each item's leaf. An item whose leaf lies above a depth stays in that leaf."""
    paths = dict(
        db.execute(
            """SELECT p.topic_id, list(ancestor_id ORDER BY depth)
            FROM topic_paths p JOIN louvain_hierarchy t ON t.topic_id = ancestor_id GROUP BY 1"""
        ).fetchall()
    )
    placed = {item: paths[leaves[item]] for item in labels if leaves.get(item) is not None}
    deepest = max((len(path) - 1 for path in paths.values()), default=0)
    return {
        depth: agreement(labels, {item: path[: depth + 1][-1] for item, path in placed.items()})
        for depth in range(1, max(deepest, 1) + 1)
    }


def agreement(labels: Mapping[str, str], groups: Mapping[str, object]) -> float:
    """Adjusted mutual information. Items without a group form one more group, so leaving items out gains nothing."""
    from sklearn.metrics import adjusted_mutual_info_score

    return float(adjusted_mutual_info_score(list(labels.values()), [repr(groups.get(item)) for item in labels]))


def _depth_figures(scores: dict[int, float]) -> dict[str, float]:
    return {"best depth": max(scores.values())} | {f"depth {depth}": score for depth, score in scores.items()}
