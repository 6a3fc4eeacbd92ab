"""What a run prints at its end: the rows, the notes, and the top of the topic tree."""

from collections import defaultdict

import duckdb
from rich.text import Text
from rich.tree import Tree

from attention_assets.cli.options import console
from attention_assets.folder import DataFolder
from attention_assets.warehouse.connection import open_published

SHOWN_TOPICS = 12
SHOWN_SUBTOPICS = 3
NEED_A_LOG = {"taxonomy", "clusters", "user_profiles", "site_profiles", "site_categories", "user_site_mappings"}


def print_summary(folder: DataFolder) -> None:
    with open_published(folder) as db:
        for line in _rows_read(db):
            console.print(line)
        for note in _notes(db):
            console.print(f"Note: {note}", style="yellow")
        if tree := _topic_tree(db):
            console.print()
            console.print(tree, soft_wrap=False)


def _rows_read(db: duckdb.DuckDBPyConnection) -> list[str]:
    [(kept, users, first, last)] = db.execute(
        "SELECT count(*), count(DISTINCT user_id), min(log_date), max(log_date) FROM cleaned_log"
    ).fetchall()
    reasons = db.execute("SELECT reason, count(*) FROM rejected_rows GROUP BY 1 ORDER BY 2 DESC, 1").fetchall()
    [(supplied, profiled)] = db.execute("SELECT count(*), count(DISTINCT user_id) FROM supplied_profiles").fetchall()
    set_aside = sum(count for _, count in reasons)
    lines = []
    if kept or set_aside:
        span = f" ({users:,} users, {first} to {last})" if kept else ""
        lines.append(f"Read {kept + set_aside:,} log rows: kept {kept:,}{span}, set aside {set_aside:,}.")
        lines += [f"  {count:>9,}  {reason}" for reason, count in reasons]
    if supplied:
        lines.append(f"Read {supplied:,} profile rows of {profiled:,} users.")
    return lines


def _notes(db: duckdb.DuckDBPyConnection) -> list[str]:
    notes = db.execute("SELECT step, note FROM build_notes ORDER BY note").fetchall()
    if not db.execute("FROM cleaned_log LIMIT 1").fetchall():
        no_log = "Without rows of a search log there are no senses, clusters, profiles over them, or sites."
        notes = [("", no_log), *((step, note) for step, note in notes if step not in NEED_A_LOG)]
    return list(dict.fromkeys(note for _, note in notes))


def _topic_tree(db: duckdb.DuckDBPyConnection) -> Tree | None:
    [(topics, placed)] = db.execute("SELECT count(*), max(size) FROM louvain_hierarchy").fetchall()
    if not topics:
        return None
    children = defaultdict(list)
    for topic, parent, name, size, users in db.execute(
        """SELECT topic_id, parent_id, name, size, users
           FROM louvain_hierarchy JOIN topic_summaries USING (topic_id)
           WHERE depth <= 2 ORDER BY size DESC, topic_id"""
    ).fetchall():
        label = Text.assemble(name, (f"  {size:,} attentions, {users:,} users, topic {topic}", "dim"))
        children[parent].append((topic, label))
    tree = Tree(Text(f"{topics:,} topics over {placed:,} attentions. The largest:", "bold"))
    top = children[children[None][0][0]] or children[None]
    for topic, label in top[:SHOWN_TOPICS]:
        branch = tree.add(label)
        for _, sublabel in children[topic][:SHOWN_SUBTOPICS]:
            branch.add(sublabel)
    if len(top) > SHOWN_TOPICS:
        tree.add(Text(f"and {len(top) - SHOWN_TOPICS:,} more", "dim"))
    return tree
