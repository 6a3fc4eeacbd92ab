"""The `attention` command, run in this process."""

import io
from contextlib import redirect_stderr, redirect_stdout

import pytest

from attention_assets.cli import main


def run_command(*arguments):
    """Returns its exit status, or its message, and its standard output."""
    with redirect_stdout(io.StringIO()) as printed:
        status = _run(arguments)
    return status, printed.getvalue()


def attention(*arguments):
    """Returns whether it succeeded, and all that a terminal would show."""
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        status = _run(arguments)
    return not status, printed.getvalue() + (status if isinstance(status, str) else "")


def _run(arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.argv", ["attention", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
    return end.value.code
