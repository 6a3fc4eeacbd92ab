"""Watching a build from outside its process: the time and memory of each step, told apart by its progress lines."""

import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from attention_assets.pipeline.steps import STEPS

SAMPLE_SECONDS = 0.02
_NAMES = {"report", *(step.name for step in STEPS)}
_BELOW_DAGSTER = """
import sys
from attention_assets.folder import DataFolder
from attention_assets.pipeline.runner import Pipeline
Pipeline(DataFolder(sys.argv[1]), progress=lambda text: print(text, file=sys.stderr, flush=True)).run()
"""


@dataclass
class Cost:
    wall: float = 0
    cpu: float = 0
    megabytes: int = 0


def total(costs: list[Cost]) -> Cost:
    return Cost(sum(c.wall for c in costs), sum(c.cpu for c in costs), max((c.megabytes for c in costs), default=0))


def watch_build(folder: Path, below_dagster: bool) -> dict[str, Cost]:
    """A step lasts until the next begins, so its checks, its page in Dagster and, for the last, publishing count."""
    arguments = ["-c", _BELOW_DAGSTER] if below_dagster else ["-m", "attention_assets", "run", "--data"]
    child = psutil.Popen([sys.executable, *arguments, folder], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    lines: list[str] = []
    begun = ["start-up"]

    def listen() -> None:
        for line in map(bytes.decode, child.stderr):
            lines.append(line)
            if (name := line.partition(":")[0].strip()) in _NAMES:
                begun.append(name)

    costs: dict[str, Cost] = defaultdict(Cost)
    wall, cpu = time.perf_counter(), 0.0
    with ThreadPoolExecutor(1) as pool, suppress(psutil.NoSuchProcess):
        listening = pool.submit(listen)
        while not listening.done():
            time.sleep(SAMPLE_SECONDS)
            now, used, resident = time.perf_counter(), sum(child.cpu_times()[:2]), child.memory_info().rss
            costs[begun[-1]] = total([costs[begun[-1]], Cost(now - wall, used - cpu, resident // 2**20)])
            wall, cpu = now, used
    if child.wait():
        raise SystemExit("".join([*lines, f"The build ended with status {child.returncode}."]))
    return dict(costs)
