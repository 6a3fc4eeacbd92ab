"""The `attention` command, run in this process."""

import io
from contextlib import redirect_stderr, redirect_stdout

import pytest

from attention_assets.cli import main


def run_command(*arguments):
    """Returns its exit status, or its message, and all that it printed."""
    printed = io.StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(printed), redirect_stderr(printed):
        patch.setattr("sys.argv", ["attention", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
    return end.value.code, printed.getvalue()


def attention(*arguments):
    """Returns whether it succeeded, and what it printed followed by its message."""
    status, printed = run_command(*arguments)
    return not status, printed + (status if isinstance(status, str) else "")
