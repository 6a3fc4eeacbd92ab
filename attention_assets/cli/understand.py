"""Commands that help to understand the results: explain, report, diff and evaluate."""

import json
import textwrap
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from attention_assets.cli.terminal import AsJson, Data, console, show_progress
from attention_assets.engine.database import open_published
from attention_assets.engine.titles import look_up, with_titles
from attention_assets.errors import UserError
from attention_assets.explain import explain as explain_text
from attention_assets.explain.result import KINDS, plain, to_json, to_terminal
from attention_assets.folder import DataFolder

SHOWN_CHANGES = 10
"""`attention diff` lists this many changes of each kind."""
EVENTS = {"birth": ("Born", ""), "split": ("Split off", "from"), "merge": ("Merged", "into"), "death": ("Gone", "")}
"""For each event in a topic's life, its heading, and the word that leads to the other topic."""


def explain(
    words: Annotated[
        list[str], typer.Argument(metavar="[KIND] TEXT", help=f"An id or a name. KIND is one of {', '.join(KINDS)}.")
    ],
    data: Data = None,
    as_json: AsJson = False,
) -> None:
    """Say why a keyword, topic, cluster, query, site or user is as it is, down to file and line."""
    kind = next((kind for kind in KINDS if kind == words[0] and len(words) > 1), None)
    folder = DataFolder.find(data)
    with open_published(folder) as db:
        found = explain_text(db, " ".join(words[1:] if kind else words), kind, folder=folder)
    if as_json:
        print(to_json(found))
    else:
        console.print(to_terminal(found))
    if not found.explanations:
        raise typer.Exit(1)


def report(
    data: Data = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write it. Default: report.html in the data folder.")
    ] = None,
) -> None:
    """Write the explorer: one HTML file about the published topics, which works offline and holds no user id."""
    from attention_assets.engine.settings import load_settings
    from attention_assets.report import write_report

    if output and (output.suffix.lower() not in {".html", ".htm"} or output.is_dir()):
        raise UserError(f"--output must name an .html file, not {output}.")
    folder = DataFolder.find(data)
    target = output or folder.report
    with open_published(folder) as db:
        write_report(db, target, load_settings(folder).min_users)
    console.print(f"Wrote {target}; open it in a browser.")


def diff(
    before: Annotated[datetime | None, typer.Argument(formats=["%Y-%m-%d"], metavar="[BEFORE]", help="A date.")] = None,
    after: Annotated[datetime | None, typer.Argument(formats=["%Y-%m-%d"], metavar="[AFTER]", help="A date.")] = None,
    data: Data = None,
    as_json: AsJson = False,
) -> None:
    """Show how the topics changed between two dates; by default, the last two builds."""
    from attention_assets.stages.topics.history import changes

    with open_published(DataFolder.find(data)) as db:
        found = changes(db, before.date() if before else None, after.date() if after else None)
        moved = with_titles(db, found.attentions.to_dicts())
        labels = look_up(db, "attention", found.attentions["attention"], "label")
    if as_json:
        frames = {"events": found.events.to_dicts(), "topics": found.topics.to_dicts(), "attentions": moved}
        print(json.dumps(vars(found) | frames, default=str, indent=2))
        return
    kept = "" if found.same_leaf is None else f"; {found.same_leaf:.1%} of attentions kept their leaf topic"
    console.print(f"From {found.before} to {found.after}{kept}.")
    for event, (title, link) in EVENTS.items():
        _section(
            title,
            [
                f"{name} (topic {topic}, {size:,} attentions)" + (f" {link} {other} (topic {other_id})" if link else "")
                for _, topic, name, size, other_id, other in found.events.filter(event=event).iter_rows()
            ],
        )
    topics = found.topics.select("topic_id", "name_before", "name_after", "size_before", "size_after").rows()
    _section("Renamed", [f"{old} → {new} (topic {topic})" for topic, old, new, _, _ in topics if old != new])
    _section(
        "Resized", [f"{name} (topic {topic}): {old:,} → {new:,}" for topic, _, name, old, new in topics if old != new]
    )
    _section(
        "Attentions that moved",
        [f"{labels.get(item, item)}: {_place(old)} → {_place(new)}" for item, old, new in found.attentions.iter_rows()],
    )


def _place(topic: int | None) -> str:
    return "unplaced" if topic is None else f"topic {topic}"


def _section(title: str, lines: list[str]) -> None:
    if lines:
        console.print(f"\n{title} ({len(lines):,})", style="bold")
        console.print("\n".join(f"  {plain(line)}" for line in lines[:SHOWN_CHANGES]))
        if len(lines) > SHOWN_CHANGES:
            console.print(f"  and {len(lines) - SHOWN_CHANGES:,} more; --json has them all", style="dim")


def _labels(columns: str) -> Any:
    return typer.Option(metavar="FILE", help=f"Your labels, as CSV with a header: {columns}.")


def evaluate(
    data: Data = None,
    hold_out: Annotated[
        int | None,
        typer.Option(min=0, metavar="DAYS", help="Test on the last so many days. Default: a third. 0 skips that test."),
    ] = None,
    queries: Annotated[Path | None, _labels("query, label")] = None,
    senses: Annotated[Path | None, _labels("query, position, noun_senses")] = None,
    sites: Annotated[Path | None, _labels("site, label")] = None,
    attentions: Annotated[Path | None, _labels("attention, label")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure how good the results are on your own log. Labels are optional, and nothing is changed."""
    folder = DataFolder.find(data)
    with show_progress() as progress:
        from attention_assets.evaluation import evaluate_folder

        measures = evaluate_folder(
            folder,
            held_days=hold_out,
            queries=queries,
            senses=senses,
            sites=sites,
            attentions=attentions,
            progress=progress,
        )
    if as_json:
        print(json.dumps({measure.key: asdict(measure) for measure in measures}, indent=2))
        return
    for measure in measures:
        console.print(measure.title, style="bold")
        for name, figure in measure.figures.items():
            console.print(f"  {figure:{'6,' if isinstance(figure, int) else '6.3f'}}  {name}")
        console.print(textwrap.indent(textwrap.fill(measure.reading, min(console.width, 100) - 2), "  "), style="dim")
        console.print()
    for warning in (warning for measure in measures for warning in measure.warnings):
        console.print(f"Warning: {warning}", style="yellow")
