"""Settings for running the pipeline, as opposed to what it computes."""

import os
from datetime import date

from pydantic import ByteSize, Field

from attention_assets.settings.section import Section

LEAST_MEMORY = 256_000_000
MEMORY_PER_THREAD = 250_000_000
"""With less, DuckDB can run out: each of its threads holds pages that it cannot spill."""


class Window(Section):
    """Which days the models cover."""

    days: int | None = Field(default=None, ge=1, le=36_500, examples=[90])
    """Only the last so many days. Unset, all of them."""
    as_of: date | None = Field(default=None, examples=[date(2026, 3, 31)])
    """The last day to use. Unset, the last day of the log. `attention run --as-of` sets it for one run."""


class Compute(Section):
    """The machines and memory to use. No result depends on these."""

    threads: int | None = Field(default=None, ge=1, examples=[4])
    """Unset, every core for which `memory` has 250 MB."""
    memory: ByteSize = Field(default=ByteSize(4_000_000_000), ge=LEAST_MEMORY, examples=["4GB"])
    """For the rows that a build works on; the rest wait on disk. Libraries and models come on top."""
    scheduler: str | None = Field(default=None, examples=["tcp://127.0.0.1:8786"])
    """A Dask scheduler whose workers parse files, disambiguate queries and count pairs. Needs the `dask` extra."""

    @property
    def thread_count(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return self.threads or min(cores, int(self.memory) // MEMORY_PER_THREAD)

    @property
    def database_memory(self) -> int:
        """Half, and a quarter for batches: what has been freed is not handed back at once."""
        return max(int(self.memory) // 2, LEAST_MEMORY)

    @property
    def batch_memory(self) -> int:
        return int(self.memory) // 4
