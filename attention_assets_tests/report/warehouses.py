"""Warehouses written by hand, so that a test knows exactly what the explorer should show."""

import json
import re
from datetime import date, timedelta

import duckdb
import polars as pl

from attention_assets.engine.registry import TABLES
from attention_assets.engine.warehouse import create
from attention_assets.report import write_report

DAYS = [date(2025, 3, 1) + timedelta(day) for day in range(8)]
ORDINARY = {"cleaned_log": "1 AS searches", "search_topics": "1 AS searches", "topic_sites": "0 AS anonymous_searches"}


def empty_warehouse():
    db = duckdb.connect()
    for table in TABLES:
        create(db, table)
    return db


def insert(db, table, columns, rows):
    db.register("given", pl.DataFrame(list(rows), schema=columns.split(), orient="row"))
    db.execute(f"INSERT INTO {table} BY NAME SELECT *, {ORDINARY.get(table, '')} FROM given")


def small_warehouse(word="oar", users=5):
    """Root 0 has `Water` 1 (leaves 3 and 4) and the leaf 2. `word` is in every place that text can reach.

    Leaf 3 rises in the last two days, and leaf 4 is seldom clicked. Of 2,000 searches, 100 have no topic.
    """
    db = empty_warehouse()
    topics = [(0, None, 0, 6, "All topics", "", None), (1, 0, 1, 4, "Water", "canoe, ferry", None)]
    topics += [(2, 0, 1, 2, "Drinks", "tea, mug", None), (3, 1, 2, 2, f"Canoe and {word}", f"canoe, {word}", users)]
    topics += [(4, 1, 2, 2, "Ferries", "ferry, pier", 20)]
    insert(db, "louvain_hierarchy", "topic_id parent_id depth size name words name_users", topics)
    insert(db, "topic_attentions", "topic_id rank attention users", [(3, 1, "canoe", 30), (3, 2, word, users)])
    lines = {0: [0], 1: [1, 0], 2: [2, 0], 3: [3, 1, 0], 4: [4, 1, 0]}
    insert(db, "topic_paths", "topic_id ancestor_id", [(topic, up) for topic in lines for up in lines[topic]])
    words = [("canoe", 30, 3, 7), (word, users, 3, 8), ("ferry", 20, 4, 7), ("pier", 10, 4, 8)]
    words += [("tea", 40, 2, 9), ("mug", 9, 2, 8)]
    described = [(text, at, f"s{at}", count) for at, (text, count, _, _) in enumerate(words)]
    insert(db, "attentions", "attention keyword_id synset users", described)
    insert(db, "topic_members", "attention topic_id", [(text, topic) for text, _, topic, _ in words])
    insert(db, "clusters", "synset cluster_id", [(f"s{at}", row[3]) for at, row in enumerate(words)])
    clusters = [(7, "boat: canoe, ferry", 2, 50), (8, f"thing: pier, mug, {word}", 3, 24), (9, "tea", 1, 40)]
    insert(db, "cluster_summaries", "cluster_id name size frequency", clusters)
    searched = {0: 1900, 1: 300, 2: 1600, 3: 140, 4: 160}
    summaries = [(topic, 90 - topic, count, count / 2000, 0, "name", word) for topic, count in searched.items()]
    insert(db, "topic_summaries", "topic_id users searches share site_searches kind focus", summaries)
    lost = [(DAYS[at % 8], f"person-{at % 7}", None) for at in range(100)]
    placed = [(DAYS[0], "person-0", leaf) for leaf in (2, 3, 4) for _ in range(searched[leaf])]
    insert(db, "search_topics", "log_date user_id topic_id", [*placed, *lost])
    labels = [(3, word, "noun.artifact", "s1", 2, 2, 1), (3, "boat", "noun.Tops", "s0", 2, 3, 2)]
    insert(db, "bkb_labels", "topic_id concept domain synset covered in_domain rank", labels)
    insert(
        db, "topic_sites", "topic_id rank site users", [(3, 1, "boats.example", 9), (3, 2, f"{word}.example", users)]
    )
    edges = [
        ("canoe", word, users, 9.0),
        ("ferry", "pier", None, 7.0),
        ("canoe", "ferry", 4, 3.0),
        ("canoe", "tea", 3, 1.0),
    ]
    insert(db, "topic_network", "source target users weight", edges)
    insert(db, "attention_similarity", "source target mutual", [("ferry", "pier", True)])

    insert(db, "model_days", "log_date", [(day,) for day in DAYS])
    insert(db, "source_days", "log_date rows", [(day, 100) for day in DAYS])
    trends = []
    for at, day in enumerate(DAYS):
        canoe = 40 if at >= 6 else 10
        counts = {0: (canoe + 220, 0.3), 1: (canoe + 20, 0.6), 2: (200, 0.25), 3: (canoe, 0.3), 4: (20, 0.9)}
        trends += [(topic, day, count, count, rate) for topic, (count, rate) in counts.items()]
    insert(db, "topic_trends", "topic_id log_date users searches no_click_rate", trends)
    asked = {"canoe": 6, word: users, "ferry pier": 4, "canoe tea": 2, "canoe blocked": 9}
    asked |= {"the ferry 2025": 3, "ferry 555 0100": 9, "ferry banned": 9, "ferryline": 8, "riddle": 3}
    searches = [(DAYS[0], f"person-{user}", query) for query in asked for user in range(asked[query]) for _ in range(2)]
    insert(db, "cleaned_log", "log_date user_id query", searches)
    spans = [("canoe", 0, 0, 0), (word, 0, word.count(" "), 1), ("ferry pier", 0, 0, 2), ("ferry pier", 1, 1, 3)]
    spans += [("canoe tea", 0, 0, 0), ("canoe tea", 1, 1, 4), ("canoe blocked", 0, 0, 0)]
    spans += [("the ferry 2025", 1, 1, 2), ("ferry 555 0100", 0, 0, 2), ("ferry banned", 0, 1, 6)]
    spans += [("ferryline", 0, 0, 7), ("riddle", 0, 0, 8)]
    insert(db, "query_keywords", "query first_word last_word keyword_id", spans)
    insert(db, "keyword_forms", "typed", [("banned",)])
    leaves = {query: 4 if "ferry" in query else 3 for query in asked} | {"riddle": None}
    judged = [(query, leaf, "site" if query == "ferryline" else "subject") for query, leaf in leaves.items()]
    insert(db, "query_topics", "query topic_id kind", judged)
    return db


def written(db, folder, min_users=3):
    write_report(db, folder / "report.html", min_users)
    return folder / "report.html"


def tables_of(report):
    """The page's data, as a list of row tuples for each table."""
    found = re.findall(r'id="table-(\w+)">(.*?)</script>', report.read_text(encoding="utf-8"), re.DOTALL)
    return {name: list(zip(*json.loads(text).values(), strict=True)) for name, text in found}
