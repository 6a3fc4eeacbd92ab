"""The `attention` command. Each command imports what is heavy only when it runs, so that the light ones start fast."""

import atexit
import gc
import sys
from collections.abc import Callable

import typer

from attention_assets.cli import build, categories, diff, fixes, inspect, naming, rewrites, shares, understand, use
from attention_assets.errors import UserError

app = typer.Typer(
    help="Learn what people are interested in from a search log.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's tracebacks would show local variables, and so people's searches.
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)

command: Callable[..., None]
for command in (build.init, build.demo, inspect.inspect, build.run, build.status, build.ui, build.prune, build.forget):
    app.command(rich_help_panel="Build")(command)
for command in (understand.explain, understand.report, diff.diff, understand.evaluate):
    app.command(rich_help_panel="Understand")(command)
for command in (shares.shares, shares.changes, categories.categories, fixes.failing, fixes.related, *use.COMMANDS):
    app.command(rich_help_panel="Use")(command)
app.command(rich_help_panel="Understand")(naming.preview_naming)
for command in (rewrites.spellings, rewrites.synonyms):
    app.command(rich_help_panel="Use")(command)
app.add_typer(use.export, name="export", rich_help_panel="Use")


def main() -> None:
    # The libraries make millions of objects that live to the end. By default Python would search them for cycles again
    # and again while they load, and once more on exit.
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)
    try:
        app()
    except UserError as error:
        sys.exit(str(error))
    except (PermissionError, FileNotFoundError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        sys.exit(f"Cannot use {error.filename}: {error.strerror}.")
    except RuntimeError as error:
        # numba raises this on import when it can write neither beside the source nor in the user's cache.
        if "no locator available" not in str(error):
            raise
        sys.exit("There is nowhere to keep compiled code; set XDG_CACHE_HOME to a writable folder.")
