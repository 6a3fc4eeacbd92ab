"""The command that says why something is where it is."""

from typing import Annotated

import typer

from attention_assets.cli.terminal import AsJson, Data, console
from attention_assets.engine.database import open_published
from attention_assets.explain import explain as explain_text
from attention_assets.explain.result import KINDS, to_json, to_terminal
from attention_assets.folder import DataFolder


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
