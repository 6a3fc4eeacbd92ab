"""Where a step's tasks run: local threads, or the workers of a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from attention_assets.errors import UserError
from attention_assets.step import Workers

CONNECT_SECONDS = 10


@contextmanager
def open_workers(scheduler: str | None, threads: int) -> Iterator[Workers]:
    if scheduler is None:
        pool = ThreadPoolExecutor(threads)
        try:
            yield Workers(pool, threads)
        finally:
            pool.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise UserError("compute.scheduler is set, but Dask is missing; install the `dask` extra.") from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            f"No Dask scheduler answers at {scheduler}; start it with `dask scheduler`, or unset compute.scheduler."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise UserError(f"The Dask scheduler has no workers; start one with `dask worker {scheduler}`.") from None
        # Not pure: a task may name a file whose content has changed since an equal task ran.
        yield Workers(client.get_executor(pure=False), max(sum(client.nthreads().values()), 1))
