"""The command that writes the explorer."""

from pathlib import Path
from typing import Annotated

import typer

from attention_assets.cli.terminal import Data, console
from attention_assets.engine.database import open_published
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder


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
