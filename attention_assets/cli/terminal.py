"""What the commands share: their common options, the console, progress, and the summary that ends a run."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import duckdb
import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text
from rich.tree import Tree

from attention_assets.engine.database import describe_fit, open_published
from attention_assets.explain.result import plain
from attention_assets.folder import DataFolder
from attention_assets.stages.ingest.tables import STAND_IN
from attention_assets.stages.ingest.views import REAL_USERS
from attention_assets.stages.topics.views import ALL_SEARCHES, OTHER, OTHER_SEARCHES, shown_topics, topic_health

SHOWN_TOPICS, SHOWN_SUBTOPICS = 12, 3
"""The summary of a run lists this many top topics, and this many subtopics of each."""

Data = Annotated[
    Path | None,
    typer.Option("--data", metavar="DIR", help="The data folder. Default: ATTENTION_DATA, or the current directory."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


# The console prints users' text, so it must not read markup or emoji codes in it.
console = Console(
    markup=False, emoji=False, highlight=False, soft_wrap=True, width=None if sys.stdout.isatty() else 160
)


@contextmanager
def show_progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that reports progress: on one live line in a terminal, and line by line in a log file."""
    errors = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not errors.is_terminal:
        yield errors.print
        return
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=errors, transient=True) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda text: bar.update(task, description=text)


def print_summary(folder: DataFolder) -> None:
    """Print the rows read, the notes, the top of the topic tree, and any warnings about the topics."""
    with open_published(folder) as db:
        for line in [*_rows_read(db), *describe_fit(db)]:
            console.print(line)
        for note in _notes(db):
            console.print(f"Note: {note}", style="yellow")
        if tree := _topic_tree(db):
            console.print()
            console.print(tree, soft_wrap=False)
        for fault in health.faults() if (health := topic_health(db)) else []:
            console.print(f"Warning: {fault}", style="yellow")


def _rows_read(db: duckdb.DuckDBPyConnection) -> list[str]:
    [(kept, users, anonymous, first, last)] = db.execute(
        f"""SELECT (SELECT coalesce(sum(rows), 0) FROM source_days) - (SELECT count(log_date) FROM rejected_rows),
            {REAL_USERS}, (SELECT sum(searches) FROM cleaned_log WHERE is_first AND starts_with(user_id, '{STAND_IN}')),
            min(log_date), max(log_date) FROM cleaned_log"""
    ).fetchall()
    reasons = db.execute("SELECT reason, count(*) FROM rejected_rows GROUP BY 1 ORDER BY 2 DESC, 1").fetchall()
    [(supplied, profiled)] = db.execute("SELECT count(*), count(DISTINCT user_id) FROM supplied_profiles").fetchall()
    set_aside = sum(count for _, count in reasons)
    lines = []
    if kept or set_aside:
        counts = {"users": users, "searches without a user": anonymous}
        who = " and ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        span = f" ({who}, {first} to {last})" if kept else ""
        lines.append(f"Read {kept + set_aside:,} log rows: kept {kept:,}{span}, set aside {set_aside:,}.")
        lines += [f"  {count:>9,}  {reason}" for reason, count in reasons]
    if supplied:
        lines.append(f"Read {supplied:,} profile rows of {profiled:,} users.")
    return lines


def _notes(db: duckdb.DuckDBPyConnection) -> list[str]:
    notes = db.execute("SELECT step, note FROM build_notes ORDER BY note").fetchall()
    if not db.execute("FROM cleaned_log LIMIT 1").fetchall():
        from attention_assets.engine.registry import STEP_OF

        no_log = "Without rows of a search log there are no senses, clusters, profiles over them, or sites."
        notes = [("", no_log), *((step, note) for step, note in notes if not STEP_OF[step].needs_a_log)]
    return list(dict.fromkeys(note for _, note in notes))


def _topic_tree(db: duckdb.DuckDBPyConnection) -> Tree | None:
    [(topics, placed, searches, other)] = db.execute(
        f"SELECT count(*), max(size), ({ALL_SEARCHES}), ({OTHER_SEARCHES}) FROM louvain_hierarchy"
    ).fetchall()
    if not topics:
        return None
    children = defaultdict(list)
    for topic, parent, name, words, users, searched in db.execute(
        f"""SELECT topic_id, parent_id, name, words, users, searches FROM {shown_topics()}
        WHERE depth <= 2 ORDER BY place"""
    ).fetchall():
        amount = f"{searched / searches:.1%}" if searches else f"{users:,} users"
        children[parent].append((topic, searched, _label(name, amount, f"{words or ''} (topic {topic})")))
    order = f"share of {searches:,} searches" if searches else "users"
    tree = Tree(Text(f"{topics:,} topics over {placed:,} attentions. The largest, by {order}:", "bold"))
    top = children[children[None][0][0]] or children[None]
    for topic, _, label in top[:SHOWN_TOPICS]:
        branch = tree.add(label)
        for *_, sublabel in children[topic][:SHOWN_SUBTOPICS]:
            branch.add(sublabel)
    if rest := top[SHOWN_TOPICS:]:
        share = f"{sum(searched for _, searched, _ in rest) / searches:.1%}" if searches else ""
        tree.add(_label(f"and {len(rest):,} more", share, ""))
    if other:
        tree.add(_label(OTHER, f"{other / searches:.1%}", "searches that fit no topic"))
    return tree


def _label(name: str, amount: str, detail: str) -> Text:
    label = Text.assemble(plain(name), "  ", (amount, "cyan"), "  ", (plain(detail.strip()), "dim"))
    label.rstrip()
    return label
