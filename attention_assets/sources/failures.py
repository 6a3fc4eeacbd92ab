"""Waiting for a source no longer than allowed, and saying what went wrong.

A driver's message may quote a password, a signed URL or a row, so none is passed on. It only picks a sentence of ours.
"""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from functools import partial
from threading import Thread
from typing import NamedTuple, TypeVar

from attention_assets.engine.settings import VARIABLE_NAME
from attention_assets.errors import UserError

T = TypeVar("T")


class Failure(NamedTuple):
    reason: str
    is_general: bool
    """It would meet every other file or day as well, so there is no point in going on."""


_BAD_QUERY = Failure("the database refused the query; try it in the database's own client", False)
_CAUSES = {
    "DataError|ConversionException": Failure("the query failed on a value; try it in the database's own client", False),
    "OutOfMemoryException": Failure("it needs more memory; raise `memory` under [compute]", False),
    "No space left": Failure("a disk is full; free some space", True),
    "NoCredentials|PartialCredentials|DefaultCredentials|no password supplied": Failure(
        "no credentials were found; set them in the environment", True
    ),
    "authentication failed|Login failed|Access denied for user|Access Key Id|signature we calc|token has expired": (
        Failure("it refused the login; check the credentials in the environment", True)
    ),
    "Conflicting lock": Failure("another program has it open for writing; close it there", True),
    "statement timeout|InterruptException|TimeoutError": Failure(
        "it took too long; if it is only slow, raise timeout_seconds", True
    ),
    "ReadOnlySqlTransaction|read-?only": Failure("the query may only read", True),
    "PermissionError|InsufficientPrivilege": Failure("access was denied; check what the credentials may read", False),
    "ProgrammingError|syntax error|no such (table|column)": _BAD_QUERY,
    "FileNotFoundError|does not exist|unable to open database": Failure("it was not found; check its address", False),
    "(?i)connect|payload|incomplete ?read|resolve|translate host|AdminShutdown": Failure(
        "it could not be reached, or it broke off", True
    ),
}
"""By what the names of the error's classes, or its message, match. The first that fits is taken."""


def explained(error: Exception, query: str = "") -> Failure:
    if isinstance(error, UserError):
        return Failure(str(error), True)
    driver_error = getattr(error, "orig", None) or error
    text = " ".join([*(kind.__name__ for kind in type(driver_error).__mro__), str(driver_error)])
    found = next((cause for sign, cause in _CAUSES.items() if re.search(sign, text)), Failure("it failed", False))
    place = _place_in(query, str(driver_error)) if found is _BAD_QUERY else ""
    return found._replace(reason=f"{found.reason} ({type(driver_error).__name__}{place})")


def _place_in(query: str, message: str) -> str:
    """A word that the user wrote into the query is neither a secret nor a row's, and shows where the fault is."""
    named = re.findall(r"""(?:["'`]|\b(?:column|name|table):? )([\w.]+)""", message.partition("\n")[0])
    return next((f" at `{word}`" for word in named if word in re.findall(r"[\w.]+", query)), "")


def within(seconds: float, work: Callable[[], T]) -> T:
    """No driver's own timeout covers every way to hang. So it works on a thread, which is left behind if it does."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    if not wait([future], seconds).done:
        raise UserError(f"it gave no answer for {seconds:g} s; if it is only slow, raise timeout_seconds")
    return future.result()


def each_within(seconds: float, blocks: Iterator[bytes]) -> Iterator[bytes]:
    while (block := within(seconds, partial(next, blocks, None))) is not None:
        yield block


def from_environment(setting: str) -> str:
    """The value of the variable that a setting names, or else the setting itself."""
    if not (named := VARIABLE_NAME.fullmatch(setting)):
        return setting
    if not (value := os.environ.get(named[1], "").strip()):
        raise UserError(f"the environment variable {named[1]} is not set; set it to the source's URL")
    return value


def missing_driver(extra: str | None, otherwise: str) -> UserError:
    cure = f"the `{extra}` extra, with `pip install '.[{extra}]'` in the checkout" if extra else otherwise
    return UserError(f"its driver is missing; install {cure}")
