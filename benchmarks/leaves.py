"""A seeded random draw of a built data folder's searches with their topics, and its top topics, to judge by reading.

python -m benchmarks.leaves DIR [--searches N] [--seed N]
"""

import argparse

from attention_assets.engine.database import open_published
from attention_assets.folder import DataFolder

# A search's id depends on the log alone, so one seed draws the same searches from every build of it.
DRAW = """
    SELECT query, coalesce(path, 'Other'), confidence
    FROM (SELECT *, md5(concat($seed, ' ', search_id)) AS lot FROM search_topics ORDER BY lot LIMIT $searches)
    JOIN (SELECT query, confidence FROM query_topics) USING (query)
    LEFT JOIN (
        SELECT p.topic_id, string_agg(name, ' > ' ORDER BY depth) AS path
        FROM topic_paths p JOIN louvain_hierarchy t ON t.topic_id = ancestor_id WHERE depth > 0 GROUP BY 1
    ) USING (topic_id) ORDER BY lot"""
TOP_TOPICS = """
    SELECT name, count(search_id) AS searches
    FROM louvain_hierarchy t JOIN topic_paths p ON ancestor_id = t.topic_id
    LEFT JOIN search_topics s ON s.topic_id = p.topic_id
    WHERE depth = 1 GROUP BY t.topic_id, name ORDER BY searches DESC, name"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("--searches", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with open_published(DataFolder(options.folder)) as db:
        drawn = db.execute(DRAW, {"seed": options.seed, "searches": options.searches}).fetchall()
        tops = db.execute(TOP_TOPICS).fetchall()
        [(placed, searches)] = db.execute("SELECT count(topic_id), count(*) FROM search_topics").fetchall()
    print(f"{len(drawn):,} of {searches:,} searches, seed {options.seed}")
    for number, (query, path, confidence) in enumerate(drawn, 1):
        print(f"{number}\t{query}\t{path}\t{confidence:.2f}")
    print(f"\n{len(tops):,} top topics")
    for number, (name, count) in enumerate(tops, 1):
        print(f"{number}\t{name}\t{count / max(searches, 1):.1%}")
    print(f"\n{placed / max(searches, 1):.1%} of searches have a topic")


if __name__ == "__main__":
    main()
