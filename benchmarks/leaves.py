"""A seeded random draw of a built data folder's leaves, to judge by reading, and how much of the log the leaves cover.

python -m benchmarks.leaves DIR [--leaves N] [--seed N]
"""

import argparse
import random

from attention_assets.folder import DataFolder
from attention_assets.warehouse.connection import open_published


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("--leaves", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with open_published(DataFolder(options.folder)) as db:
        # Sorted by members, since ids depend on the folder's earlier builds.
        leaves = db.execute("""
            SELECT string_agg(attention, ', ' ORDER BY users DESC, attention)
            FROM topic_members JOIN attentions USING (attention) GROUP BY topic_id ORDER BY 1
        """).fetchall()
        [(covered, searches, labelled, topics)] = db.execute("""
            SELECT (SELECT count(DISTINCT search_id)
                    FROM search_keywords JOIN keywords USING (keyword_id) SEMI JOIN topic_members USING (attention)),
                (SELECT count(DISTINCT search_id) FROM window_log),
                count(*) FILTER (topic_id IN (SELECT topic_id FROM bkb_labels)), count(*)
            FROM louvain_hierarchy WHERE depth > 0
        """).fetchall()
    drawn = random.Random(options.seed).sample(leaves, min(options.leaves, len(leaves)))
    for number, (members,) in enumerate(drawn, 1):
        print(f"{number}\t{members}")
    print(f"{len(drawn):,} of {len(leaves):,} leaves, seed {options.seed}")
    if searches:
        print(f"{covered / searches:.1%} of {searches:,} searches have an attention in the hierarchy")
    if topics:
        print(f"{labelled / topics:.1%} of {topics:,} topics have a label")


if __name__ == "__main__":
    main()
