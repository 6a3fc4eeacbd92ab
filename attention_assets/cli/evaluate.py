"""The command that says how good the results are."""

import json
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from attention_assets.cli.build import show_progress
from attention_assets.cli.terminal import AsJson, Data, console
from attention_assets.folder import DataFolder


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
