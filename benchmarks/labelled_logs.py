"""Three real logs with a label for some of their queries, for the measures `web`, `small` and `shop`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import duckdb
import polars as pl

from attention_assets.evaluation.labels import agreement, agreement_by_depth, read_labels
from attention_assets.folder import DataFolder

SMALL_LOG_STRIDE = 40
"""The small log keeps one row in this many."""
FEWEST_CLICKS, MOST_CLICKS, AGREEING_SHARE = 2, 10, 0.75
"""A shop query is labelled with a series that has this many of its clicks, if they are this share of them all."""
LEAST_QUERIES = 5
"""A series is used as a label only if this many queries get it."""

_IGNORED = "[^a-z0-9]"
_KEY = pl.col("query").str.to_lowercase().str.replace_all(_IGNORED, "")


class LabelledLog(NamedTuple):
    rows: pl.DataFrame
    labels: dict[str, str]
    """The label of each labelled query, under `key_of(query)`."""

    def lay_out(self, root: Path) -> DataFolder:
        folder = DataFolder(root)
        folder.logs.mkdir(parents=True)
        self.rows.write_csv(folder.logs / "log.csv")
        return folder

    def held_out(self) -> tuple["LabelledLog", list[str]]:
        """The log without its labelled queries, and those queries."""
        is_labelled = _KEY.is_in(list(self.labels)).fill_null(False)
        queries = self.rows.filter(is_labelled)["query"].unique().sort().to_list()
        return self._replace(rows=self.rows.filter(~is_labelled)), queries

    def score(self, groups: Mapping[str, object]) -> float:
        """The adjusted mutual information of these groups. Of queries with one key, the last in order counts."""
        return agreement(self.labels, {key_of(query): groups[query] for query in sorted(groups)})

    def score_topics(self, db: duckdb.DuckDBPyConnection, table: str = "query_topics") -> float:
        """The score of the table's topics, at the hierarchy's best depth."""
        rows = db.execute(f"SELECT query, topic_id FROM {table}").fetchall()
        leaves = {key_of(query): leaf for query, leaf in sorted(rows, key=lambda row: row[0])}
        return max(agreement_by_depth(db, self.labels, leaves).values())


def key_of(query: str) -> str:
    """Letters and digits alone, so that a label finds its query however that was cleaned."""
    return re.sub(_IGNORED, "", query.lower())


def web(data: Path) -> LabelledLog:
    """The AOL log, with the subjects of some queries."""
    rows = pl.read_csv(data / "aol/aol-clicks.tsv.gz", separator="\t", quote_char=None, infer_schema=False)
    subjects = read_labels(data / "gold/query-subjects.csv", "query")
    names = {"AnonID": "user", "Query": "query", "QueryTime": "time"}
    return LabelledLog(rows.rename(names), {key_of(query): subject for query, subject in subjects.items()})


def small(data: Path) -> LabelledLog:
    """A sample of the web log without clicks, with the first row of each labelled query."""
    rows, labels = web(data)
    kept = (pl.int_range(pl.len()) % SMALL_LOG_STRIDE == 0) | _KEY.is_in(list(labels)) & _KEY.is_first_distinct()
    return LabelledLog(rows.filter(kept).select("user", "query", "time"), labels)


def shop(data: Path) -> LabelledLog:
    """A shop's log. Rarer queries whose clicks agree on a series of products get its name, and lose those clicks."""
    columns = ["time", "user", "query", "sku"]
    rows = pl.read_csv(data / "shop/clicks.csv.gz", new_columns=columns, infer_schema=False)
    series = pl.col("sku").replace_strict(read_labels(data / "gold/product-series.csv", "sku"), default=None)
    clicks = rows.group_by(key=_KEY, series=series).len().sort("key").drop_nulls("key")
    agreed = clicks.filter(
        pl.col("len").is_between(FEWEST_CLICKS, MOST_CLICKS),
        pl.col("len") >= AGREEING_SHARE * pl.col("len").sum().over("key"),
        pl.col("series").is_not_null(),
        pl.col("key") != "",
    )
    labels = dict(agreed.filter(pl.len().over("series") >= LEAST_QUERIES).select("key", "series").rows())
    return LabelledLog(rows.with_columns(sku=pl.when(~_KEY.is_in(list(labels))).then("sku")), labels)


LOGS = {"web": web, "small": small, "shop": shop}
