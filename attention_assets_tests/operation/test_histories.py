"""Whatever happened before, a run ends in the tables of one clean build."""

import os
import random
import subprocess
import sys

import pytest

from attention_assets import step
from attention_assets.pipeline.runner import Pipeline
from attention_assets.pipeline.steps import STEPS
from attention_assets_tests.folders import AOL_HEADER, build, make_folder
from attention_assets_tests.operation.support import COLD, clean_build, differences, small_folder, snapshot

SETTINGS = [
    "",
    "min_users = 2\n",
    'timezone = "America/Chicago"\n',
    "retention_days = 4\n",
    "seed = 5\n",
    "[window]\ndays = 3\n",
    "[profiles]\nhalf_life_days = 2\n",
    'preset = "published"\n',
]


class History:
    """Random things that happen to a data folder."""

    def __init__(self, root, seed):
        self.random = random.Random(seed)
        source = small_folder(root / "source", rows=1_800, days=6, seed=seed)
        self.waiting = self.random.sample(source.log_files(), 6)
        self.rows = [row for path in self.waiting for row in path.read_text().splitlines(keepends=True)[1:]]
        self.folder = make_folder(root / "data", {"attention.toml": COLD})
        self.folder.logs.mkdir()
        for _ in range(3):
            self.add_day()

    def add_day(self):
        if self.waiting:
            path = self.waiting.pop()
            (self.folder.logs / path.name).write_bytes(path.read_bytes())

    def add_late_rows(self):
        with self._any_file().open("a") as log:
            log.writelines(f"9{row}" for row in self.random.sample(self.rows, 15))

    def edit_file(self):
        path = self._any_file()
        header, *lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join([header, *self.random.sample(lines, len(lines) * 4 // 5)]))

    def remove_file(self):
        if len(self.folder.log_files()) > 1:
            self._any_file().unlink()

    def rename_file(self):
        self._any_file().rename(self.folder.logs / f"export-{self.random.randrange(10**6)}.tsv")

    def change_settings(self):
        self.folder.settings.write_text(self.random.choice(SETTINGS) + COLD)

    def correct(self):
        user, query = self.random.choice(self.rows).split("\t")[:2]
        self.folder.overrides.write_text(f'blocked_users = ["{user}"]\nblocked_keywords = ["{query.split()[-1]}"]\n')

    def run(self):
        """All of it, or some days of some steps, as a click in the UI or a broken-off run would."""
        pipeline = Pipeline(self.folder)
        if self.random.random() < 0.4:
            pipeline.run()
            return
        days = pipeline.stage().days
        chosen = self.random.sample(days, self.random.randint(0, len(days)))
        for each in STEPS[: self.random.randrange(len(STEPS))]:
            if self.random.random() < 0.8:
                pipeline.build(each, chosen)
        pipeline.publish()

    def play(self, turns):
        events = [self.add_day, self.add_late_rows, self.edit_file, self.remove_file, self.rename_file]
        for _ in range(turns):
            self.run()
            for event in self.random.sample([*events, self.add_day, self.change_settings, self.correct], 2):
                event()

    def _any_file(self):
        return self.random.choice(self.folder.log_files())


@pytest.mark.parametrize("seed", range(int(os.environ.get("ATTENTION_HISTORIES", "3"))))
def test_any_history_ends_equal_to_a_clean_build(tmp_path, seed):
    history = History(tmp_path, seed)
    history.play(turns=4)
    build(history.folder)
    result = snapshot(history.folder)
    assert result["cleaned_log"]
    assert differences(result, snapshot(clean_build(history.folder, tmp_path / "clean"))) == []


@pytest.mark.parametrize("settings", ["[profiles]\nhalf_life_days = 2", 'preset = "published"'])
def test_working_in_small_parts_changes_nothing(tmp_path, monkeypatch, settings):
    folder = small_folder(tmp_path / "whole", rows=12_000, settings=settings)
    user, query = folder.log_files()[0].read_text().splitlines()[1].split("\t")[:2]
    supplied = [f"{who},{item}" for who in (user, "0", "5", "zz") for item in ("Opera", "Ballet", "guitar")]
    corrections = f'blocked_keywords = ["{query.split()[0]}"]\n[senses]\nbass = "bass.n.08"'
    make_folder(
        folder.root, {"profiles/p.csv": "\n".join(["user,attention", *supplied]), "overrides.toml": corrections}
    )
    build(folder)
    whole = snapshot(folder, as_they_are=True)
    assert whole["topic_members"]
    assert bool(whole["attention_similarity"]) == ("preset" not in settings)
    monkeypatch.setattr(step, "MOST_ROWS", 1_500)
    assert differences(whole, snapshot(clean_build(folder, tmp_path / "parts"), as_they_are=True)) == []


def test_row_order_thread_count_and_hash_seed_change_nothing(tmp_path):
    source = small_folder(tmp_path / "source", rows=6_000)
    lines = [line for path in source.log_files() for line in path.read_text().splitlines()[1:]]
    results = []
    for variant, threads in enumerate((1, 3)):
        random.Random(variant).shuffle(lines)
        files = {"logs/all.tsv": "\n".join([AOL_HEADER, *lines]), "attention.toml": f"[compute]\nthreads = {threads}"}
        folder = make_folder(tmp_path / str(variant), files)
        script = "import sys; from attention_assets_tests.folders import *; build(DataFolder(sys.argv[1]))"
        pools = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
        variables = {"PYTHONHASHSEED": str(variant), **dict.fromkeys(pools, str(threads))}
        subprocess.run([sys.executable, "-c", script, folder.root], env=os.environ | variables, check=True)
        results.append(snapshot(folder, without=("line", "digest", "staged"), as_they_are=True))
    assert results[0]["topic_members"]
    assert differences(*results) == []
