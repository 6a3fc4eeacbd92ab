"""A Dask cluster as an executor whose tasks fail when the cluster is lost. Dask itself would wait for ever."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, wait
from contextlib import contextmanager, suppress
from time import monotonic, sleep
from typing import Any, cast

from distributed import Client, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from attention_assets.engine.step import Workers
from attention_assets.errors import UserError

CONNECT_SECONDS = 10
LOST_SECONDS = 30
"""How long a step waits without any worker. One that has crashed is restarted well within this."""
POLL_SECONDS = 1


@contextmanager
def open_cluster(scheduler: str) -> Iterator[Workers]:
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            f"No Dask scheduler answers at {scheduler}; start it with `dask scheduler`, or unset compute.scheduler."
        ) from None
    try:
        cluster = _Cluster(client, scheduler)
        yield Workers(cluster, cluster.wait_for_threads(CONNECT_SECONDS))
    finally:
        with suppress(OSError):
            client.close(timeout=CONNECT_SECONDS)


class _Cluster(Executor):
    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._loop = cast(Any, client.loop).asyncio_loop

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        with self.losses_explained():
            # Not pure: a task may name a file whose content has changed since an equal task ran.
            remote = self._client.submit(work, *arguments, **options, pure=False)

        async def fetch() -> Any:
            return await self._client.gather(remote, asynchronous=True)

        return _Task(self, asyncio.run_coroutine_threadsafe(fetch(), self._loop))

    def wait_for_threads(self, seconds: float) -> int:
        """The threads of all workers, as soon as there are any."""
        end = monotonic() + seconds
        while True:
            with self.losses_explained(OSError, RuntimeError):
                if threads := sum(self._client.nthreads(callback_timeout=LOST_SECONDS).values()):
                    return threads
            if monotonic() > end:
                raise UserError(
                    f"The Dask scheduler has had no workers for {seconds} seconds; start one with"
                    f" `dask worker {self._address}` and run again."
                )
            sleep(POLL_SECONDS / 5)

    @contextmanager
    def losses_explained(self, *further: type[Exception]) -> Iterator[None]:
        losses: tuple[type[BaseException], ...]
        losses = (CancelledError, asyncio.CancelledError, ClosedClientError, CommClosedError, *further)
        try:
            yield
        except KilledWorker:
            raise UserError(
                "A task ended every Dask worker that took it up; see their logs, give them more memory, and run again."
            ) from None
        except losses:
            raise UserError(
                f"The Dask scheduler at {self._address} was lost; start it and run again, or unset compute.scheduler."
            ) from None


class _Task(Future[Any]):
    """Only `result` is passed on, which is all that a step uses. Closing the client cancels what is left."""

    def __init__(self, cluster: _Cluster, fetching: Future[Any]) -> None:
        super().__init__()
        self._cluster, self._fetching = cluster, fetching

    def result(self, timeout: float | None = None) -> Any:
        with self._cluster.losses_explained():
            # `wait` does not notice a cancellation.
            while not wait([self._fetching], POLL_SECONDS).done and not self._fetching.cancelled():
                self._cluster.wait_for_threads(LOST_SECONDS)
            return self._fetching.result()
