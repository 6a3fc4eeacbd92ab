"""Does the generated log have a real log's long tail?

Compares how distinct queries, words and sites grow with rows, as the exponent of Heaps' law (distinct ∝ rows^β).
The AOL file holds clicked rows only, user by user, so the generated log is read in the same way. Rare words were
removed from that file, so a faithful generator lies somewhat above it in words. With `--rows 36000000` the totals
compare with those of the whole AOL log.

    python -m benchmarks.long_tail [--rows N]
"""

import argparse
import os
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl

from attention_assets.sample.generator import write_sample

WHOLE_AOL = {"rows": 36_000_000, "users": 650_000, "queries": 10_000_000, "sites": 1_600_000}
COMPARED_ROWS = 240_000
DAYS = 92


def read(pattern: Path) -> duckdb.DuckDBPyRelation:
    columns = {"user": "BIGINT", "query": "VARCHAR", "time": "VARCHAR", "rank": "VARCHAR", "site": "VARCHAR"}
    return duckdb.read_csv(
        str(pattern), sep="\t", quotechar="", header=True, auto_detect=False, columns=columns, null_padding=True
    )


def growth(log: duckdb.DuckDBPyRelation) -> dict[str, tuple[int, float]]:
    """The distinct count at the end, and the exponent over the last factor of 16 in rows."""
    clicks = log.filter("site IS NOT NULL").order("ALL").limit(COMPARED_ROWS).pl()
    sizes = len(clicks) // 2 ** np.arange(5)
    words = pl.col("query").str.split(" ").explode()
    items = {"queries": pl.col("query"), "words": words.filter(~words.str.contains(r"\.")), "sites": pl.col("site")}
    counts = {name: [clicks.head(n).select(item.n_unique()).item() for n in sizes] for name, item in items.items()}
    return {name: (found[0], np.polyfit(np.log(sizes), np.log(found), 1)[0]) for name, found in counts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    with TemporaryDirectory() as folder:
        duckdb.execute("SET memory_limit = '2GB'; SET temp_directory = ?", [f"{folder}/spill"])
        started = time.process_time()
        write_sample(Path(folder), rows=rows, days=DAYS)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"Generated {rows:,} rows in {time.process_time() - started:.0f} CPU seconds and {peak:,} MB.\n")
        log = read(Path(folder) / "*.tsv")
        print(f"{'':10}{'generated':>12}{'whole AOL':>12}")
        counted = {"rows": "*", "users": 'DISTINCT "user"', "queries": "DISTINCT query", "sites": "DISTINCT site"}
        for name, what in counted.items():
            print(f"{name:10}{log.aggregate(f'count({what})').fetchall()[0][0]:12,}{WHOLE_AOL[name]:12,}")
        generated = growth(log)

    if "ATTENTION_REAL_DATA" not in os.environ:
        print("\nSet ATTENTION_REAL_DATA to compare the growth with the AOL file's.")
        return
    real = growth(read(Path(os.environ["ATTENTION_REAL_DATA"]) / "aol" / "aol-clicks.tsv.gz"))
    print(f"\nIn the first {COMPARED_ROWS:,} clicked rows:\n{'':10}{'generated':>12}{'β':>6}{'AOL file':>12}{'β':>6}")
    for name in real:
        print(f"{name:10}" + "".join(f"{count:12,}{beta:6.2f}" for count, beta in (generated[name], real[name])))


if __name__ == "__main__":
    main()
