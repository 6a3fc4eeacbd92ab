"""Algorithm 5.1 on distinct AOL queries, against a plain version on NLTK and networkx with a distance cache.

    ATTENTION_REAL_DATA=DIR python -m benchmarks.senses [QUERIES]

Both get the same sample, and start with WordNet in memory and no distance known. Times are CPU seconds.
"""

import os
import resource
import sys
import time
from pathlib import Path

import polars as pl

from attention_assets.stages.keywords.senses import tag
from attention_assets.stages.keywords.settings import Senses
from attention_assets.wordnet.lexicon import load_lexicon
from attention_assets_tests.keywords.reference import PlainTree, wordnet_graph

FLOOR, AIM = 30, 100
TREE = Senses(method="tree", word_forms="stems")


def distinct_queries(folder: Path) -> pl.Series:
    """Those of letters only, which both versions split alike."""
    log = pl.read_csv(folder / "aol/aol-clicks.tsv.gz", separator="\t", quote_char=None, infer_schema=False)
    queries = log["Query"].unique().sort()
    return queries.filter(queries.str.contains("^[a-z]+( [a-z]+)*$"))


def main() -> None:
    if "ATTENTION_REAL_DATA" not in os.environ:
        print("Algorithm 5.1: skipped, as ATTENTION_REAL_DATA is not set.")
        return
    queries = distinct_queries(Path(os.environ["ATTENTION_REAL_DATA"]))
    sample = queries.sample(min(int(sys.argv[1]) if sys.argv[1:] else 5_000, len(queries)), seed=0)
    tag(pl.Series(["warm up"] * 2), TREE)
    start = time.process_time()
    found = tag(sample, TREE)
    ours = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    plain = PlainTree(wordnet_graph())
    start = time.process_time()
    wanted = {(number, *sense) for number, query in enumerate(sample) for sense in plain.tag(query).items()}
    theirs = time.process_time() - start

    names = load_lexicon().names
    given = {(number, at, names[synset]) for number, at, synset in found.select("query", "first_word", "synset").rows()}
    print(f"Algorithm 5.1 on {len(sample):,} distinct queries: {ours:.2f} s and {peak:.2f} GB at the peak")
    print(f"NLTK and networkx: {theirs:.1f} s, {theirs / ours:.0f}× as long (floor {FLOOR}×, aim {AIM}×)")
    if given != wanted:
        sys.exit(f"The answers differ for {len({number for number, *_ in given ^ wanted})} queries.")
    print(f"All {len(given):,} senses are the same.")


if __name__ == "__main__":
    main()
