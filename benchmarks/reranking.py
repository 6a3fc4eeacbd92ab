"""Does re-ranking by profile beat no personalisation, on clicks that the build has not seen?

    python -m benchmarks.reranking [LOG]

The log is the AOL file under ATTENTION_REAL_DATA unless one is named. Its last month is the test, built on all before
it. The weights are chosen a month earlier, in the same way.

A query's list is the sites that were clicked for it before, the most users first, the user's own clicks included: the
ranking of an engine that learns from everyone and personalises nothing. A search counts if its list has two sites or
more and holds a site that it clicked. The measure is the mean reciprocal rank of that site.
"""

import os
import shutil
import sys
import tempfile
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from attention_assets import open_warehouse
from attention_assets.api.reranking import PROFILE_WEIGHT, VISITED_WEIGHT
from attention_assets.folder import DataFolder
from attention_assets.pipeline.runner import Pipeline

LIST_LENGTH = 20
WEIGHTS = [0, 0.5, 1, 2, 3, 4, 6, 8]

CASES = f"""
    WITH lists AS (
        SELECT query, site, row_number() OVER (
            PARTITION BY query ORDER BY count(DISTINCT user_id) DESC, count(*) DESC, max(log_date) DESC, site) AS rank
        FROM window_log WHERE site IS NOT NULL GROUP BY 1, 2 QUALIFY rank <= {LIST_LENGTH}),
    searches AS (
        SELECT search_id, user_id, query, list(site) AS clicked FROM cleaned_log
        WHERE log_date > $built_to AND log_date <= $until AND user_id IN (SELECT user_id FROM user_attentions)
        GROUP BY ALL)
    SELECT search_id, user_id, site, rank, list_contains(clicked, site) AS clicked FROM searches JOIN lists USING (query)
    QUALIFY count(*) OVER (PARTITION BY search_id) > 1 AND bool_or(list_contains(searches.clicked, site)) OVER (
        PARTITION BY search_id)"""


def cases(folder: DataFolder, built_to: date, until: date) -> pl.DataFrame:
    """A row for each later search and listed site, with the two signals that `rerank` gives it."""
    Pipeline(folder, as_of=built_to).run()
    with open_warehouse(folder.root) as warehouse:
        listed = warehouse.db.sql(CASES, params={"built_to": built_to, "until": until}).pl()
        signals = [
            {"user_id": user, "site": ranked.site, "affinity": ranked.affinity, "visited": ranked.visited}
            for user, sites in listed.group_by("user_id").agg(pl.col("site").unique()).iter_rows()
            for ranked in warehouse.rerank(user, sites)
        ]
    return listed.join(pl.DataFrame(signals), on=["user_id", "site"])


def reciprocal_ranks(listed: pl.DataFrame, profile_weight: float, visited_weight: float) -> pl.DataFrame:
    score = profile_weight * pl.col("affinity") + visited_weight * pl.col("visited") - pl.col("rank").log()
    return (
        listed.sort(-score, "rank")
        .group_by("search_id", "user_id")
        .agg(value=1 / (1 + pl.col("clicked").arg_max()), is_new=~(pl.col("clicked") & pl.col("visited")).any())
        .sort("search_id")
    )


def gain(after: pl.DataFrame, before: pl.DataFrame) -> str:
    """With a 95% interval from resampling users, since one user's searches are not independent."""
    users = after.with_columns(gain=after["value"] - before["value"]).group_by("user_id").agg(pl.sum("gain"), pl.len())
    totals = users.sort("user_id").select("gain", "len").to_numpy()
    draws = totals[np.random.default_rng(0).integers(len(totals), size=(1000, len(totals)))].sum(axis=1)
    low, high = np.quantile(draws[:, 0] / draws[:, 1], [0.025, 0.975])
    return f"{after['value'].mean():.3f} ({low:+.3f} to {high:+.3f})"


def main(log: Path) -> None:
    with tempfile.TemporaryDirectory() as root:
        folder = DataFolder(root)
        folder.logs.mkdir()
        shutil.copy(log, folder.logs)
        last = Pipeline(folder).stage().days[-1]
        test_from = last.replace(day=1) - timedelta(1)
        tuning = cases(folder, test_from.replace(day=1) - timedelta(1), test_from)
        test = cases(folder, test_from, last)

    def best(profile_weights: list[float], visited_weights: list[float]) -> tuple[float, float]:
        grid = product(profile_weights, visited_weights)
        return max(grid, key=lambda weights: reciprocal_ranks(tuning, *weights)["value"].mean())

    methods = {
        "no personalisation": (0, 0),
        "profile alone": best(WEIGHTS, [0]),
        "own clicks alone": best([0], WEIGHTS),
        "both": best(WEIGHTS, WEIGHTS),
        "both, as `rerank` weighs them": (PROFILE_WEIGHT, VISITED_WEIGHT),
    }
    plain = reciprocal_ranks(test, 0, 0)
    print(f"{plain.height:,} searches of {plain['user_id'].n_unique():,} users after {test_from};", end=" ")
    print(f"{plain['is_new'].sum():,} clicked only listed sites that were new to the user.")
    print("Mean reciprocal rank (95% interval of the gain)")
    print(f"{'':30} {'weights':9} {'all searches':25} new sites")
    for name, weights in methods.items():
        ranks = reciprocal_ranks(test, *weights)
        new = gain(ranks.filter("is_new"), plain.filter("is_new"))
        print(f"{name:30} {'{:g}, {:g}'.format(*weights):9} {gain(ranks, plain):25} {new}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(Path(sys.argv[1]))
    elif "ATTENTION_REAL_DATA" in os.environ:
        main(Path(os.environ["ATTENTION_REAL_DATA"]) / "aol" / "aol-clicks.tsv.gz")
    else:
        print("Skipped: name a log, or set ATTENTION_REAL_DATA.")
