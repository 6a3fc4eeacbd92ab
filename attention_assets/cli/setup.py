"""Commands that make a data folder."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from attention_assets.cli.build import run
from attention_assets.cli.terminal import console
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder, write_text


def init(directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to make.")]) -> None:
    """Make a data folder, with every setting in comments. Files already there are left alone."""
    folder = _lay_out(directory)
    console.print(f"Put your search logs in {folder.logs}, then:\n  attention run --data {shlex.quote(str(directory))}")


def demo(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put it.")] = Path("attention-demo"),
) -> None:
    """Generate a sample log, build it, and print its topics."""
    from attention_assets.sample.generator import write_sample

    folder = DataFolder(directory)
    generated = folder.logs / ".generated"
    if not generated.exists() and (folder.log_files() or folder.profile_files() or folder.published.exists()):
        raise UserError(f"{directory} already holds data, which generated rows must not join; name an empty folder.")
    _lay_out(directory)
    if not folder.log_files():
        generated.touch()
        write_sample(folder.logs)
    run(folder.root)
    data = f"--data {shlex.quote(str(directory))}"
    console.print(f"\nExplore the topics:   open {folder.report} in a browser")
    console.print(f"Open the Dagster UI:  {_own_command()} ui {data}")


def _lay_out(directory: Path) -> DataFolder:
    from attention_assets.engine.settings import Overrides, all_settings
    from attention_assets.reference import commented_toml

    folder = DataFolder(directory)
    folder.logs.mkdir(parents=True, exist_ok=True)
    folder.profiles.mkdir(exist_ok=True)
    for path, kind in ((folder.settings, all_settings()), (folder.overrides, Overrides)):
        if not path.exists():
            write_text(path, commented_toml(kind))
    return folder


def _own_command() -> str:
    """`make demo` runs it from an environment that is not on the PATH."""
    return "attention" if shutil.which("attention") else shlex.quote(str(Path(sys.executable).with_name("attention")))
