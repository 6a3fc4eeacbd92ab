"""What several commands share."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

Data = Annotated[
    Path | None,
    typer.Option("--data", metavar="DIR", help="The data folder. Default: ATTENTION_DATA, or the current directory."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# No markup or emoji codes: what it prints includes users' text.
console = Console(
    markup=False, emoji=False, highlight=False, soft_wrap=True, width=None if sys.stdout.isatty() else 160
)
