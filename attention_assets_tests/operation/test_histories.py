"""Whatever happened before, a run ends in the tables of one clean build."""

import os
import random
import subprocess
import sys
from datetime import date, datetime
from itertools import pairwise

import pytest

from attention_assets.engine import step
from attention_assets.engine.database import open_published
from attention_assets.engine.registry import STEPS
from attention_assets.engine.runner import Pipeline
from attention_assets_tests.folders import AOL_HEADER, build, make_folder, prune, rows
from attention_assets_tests.operation.support import (
    COLD,
    OFTEN,
    QUICK,
    clean_build,
    differences,
    published,
    small_folder,
    snapshot,
)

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
        self.kept, self.in_doubt, self.contents = set(), set(), []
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

    def rotate_files(self):
        """Each takes the name of the one after it, and the last is lost."""
        paths = self.folder.log_files()
        for path, name in reversed(list(pairwise(paths))):
            path.replace(name)

    def overwrite_file(self):
        if self.waiting:
            self._any_file().write_bytes(self.waiting.pop().read_bytes())

    def prune_file(self):
        self.read()
        present = {row for rows in self._files().values() for row in rows}
        if names := sorted({name for name, row in self.kept if row not in present}):
            name = self.random.choice(names)
            prune(self.folder, name)
            self.kept = {(file, row) for file, row in self.kept if file != name or row in present}

    def read(self):
        """Read the files, and hold `raw_log` to a plain model of which rows stay. Returns the calendar's days."""
        pipeline, files = Pipeline(self.folder), self._files()
        days = pipeline.stage().days
        present = {row for rows in files.values() for row in rows}
        kept = {(name, row) for name, rows in files.items() for row in rows}
        mentioned = {(name, time.date()) for name, (*_, time) in kept}
        ended = {name: row[-1] for name, row in sorted(self.kept, key=lambda pair: pair[1][-1])}
        for name, row in self.kept:
            if row in present:
                continue
            if (name, row[-1].date()) not in mentioned:
                kept.add((name, row))
            elif files[name] in self.contents or max(time for *_, time in files[name]) > ended[name]:
                self.in_doubt.add(row)  # An edit, or the next export under the same name.
        first = days[0] if pipeline.settings.retention_days else date.min
        self.kept, self.contents = {pair for pair in kept if pair[1][-1].date() >= first}, [*files.values()]
        stored = set(rows(self.folder, "SELECT user_id, query, click, searched_at FROM raw_log"))
        assert {row for _, row in self.kept} <= stored <= {row for _, row in self.kept} | self.in_doubt
        return days

    def change_settings(self):
        self.folder.settings.write_text(self.random.choice(SETTINGS) + COLD)

    def correct(self):
        user, query = self.random.choice(self.rows).split("\t")[:2]
        self.folder.overrides.write_text(f'blocked_users = ["{user}"]\nblocked_keywords = ["{query.split()[-1]}"]\n')

    def run(self):
        """All of it, or some days of some steps, as a click in the UI or a broken-off run would."""
        days, pipeline = self.read(), Pipeline(self.folder)
        if self.random.random() < 0.4:
            pipeline.run()
            return
        chosen = self.random.sample(days, self.random.randint(0, len(days)))
        for each in STEPS[: self.random.randrange(len(STEPS))]:
            if self.random.random() < 0.8:
                pipeline.build(each, chosen)
        pipeline.publish()

    def play(self, turns, run):
        events = [self.add_day, self.add_late_rows, self.edit_file, self.remove_file, self.rename_file]
        events += [self.rotate_files, self.overwrite_file, self.prune_file, self.change_settings, self.correct]
        for _ in range(turns):
            run()
            for event in self.random.sample(events, 3):
                event()
        self.read()

    def _files(self):
        """The user, query, click and time of each file's rows."""
        lines = {self.folder.name_of(path): path.read_text().splitlines()[1:] for path in self.folder.log_files()}
        fields = {name: [line.split("\t") for line in lines[name]] for name in lines}
        return {
            name: {
                (u, q or None, "".join(rest[1:]) or None, datetime.fromisoformat(t)) for u, q, t, *rest in fields[name]
            }
            for name in fields
        }

    def _any_file(self):
        return self.random.choice(self.folder.log_files())


HISTORIES = int(os.environ.get("ATTENTION_HISTORIES", "2"))


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_any_history_ends_equal_to_a_clean_build_of_the_rows_it_holds(tmp_path, seed):
    history = History(tmp_path, seed)
    history.play(4, history.run)
    folder = history.folder
    if seed % 2:
        prune(folder)
    build(folder)
    result = snapshot(folder)
    assert result["cleaned_log"]
    if seed % 2:
        assert differences(result, snapshot(clean_build(folder, tmp_path / "clean"))) == []
        return
    assert published(folder, "FROM source_days WHERE held")
    clean = make_folder(tmp_path / "clean", {path.name: path.read_text() for path in folder.root.glob("*.toml")})
    clean.logs.mkdir()
    with open_published(folder) as db:
        db.sql("SELECT user_id, query, searched_at, click FROM raw_log").write_parquet(str(clean.logs / "all.parquet"))
    build(clean)
    found = differences(*(snapshot(each, without=("file", "line")) for each in (folder, clean)))
    assert found == ["source_files", "source_days"]


BETWEEN_FITS = ["[profiles]\nhalf_life_days = 2\n", "[window]\ndays = 7\n", "", "retention_days = 7\n"]


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_a_history_that_crosses_a_fit_with_late_rows_on_both_sides_ends_equal_to_a_clean_build(tmp_path, seed):
    """The fit moves from 4 to 7 March when 8 March comes."""
    chance, days = random.Random(seed), small_folder(tmp_path / "source", rows=2_500, days=10, seed=seed).log_files()
    folder = make_folder(tmp_path / "data", {"attention.toml": BETWEEN_FITS[seed % len(BETWEEN_FITS)] + QUICK + OFTEN})
    lines = [path.read_text().splitlines(keepends=True) for path in days]
    late = [chance.sample(day[1:], 40) for day in lines]

    def write(*numbers, whole=False):
        for at in (number - 1 for number in numbers):
            text = "".join(line for line in lines[at] if whole or line not in late[at])
            make_folder(folder.root, {f"logs/{days[at].name}": text})

    def run():
        """Sometimes it breaks off, so that a later run finds steps that have missed days."""
        if chance.random() < 0.3:
            Pipeline(folder).build_up_to(chance.choice(STEPS).name)
        else:
            build(folder)
        return Pipeline(folder).plan().fit_days[-1].day

    write(*range(1, 8))
    build(folder)
    assert published(folder, "SELECT day(max(log_date)) FROM fit_days") == [(4,)]
    write(8)
    write(chance.randint(5, 7), whole=True)
    write(chance.randint(3, 4), whole=True)
    assert run() == 7
    write(9)
    write(8, whole=True)
    run()
    write(10)
    write(9, whole=True)
    write(8)
    build(folder)
    assert published(folder, "SELECT day(max(log_date)) FROM fit_days") == [(7,)]
    assert differences(snapshot(folder), snapshot(clean_build(folder, tmp_path / "clean"))) == []


@pytest.mark.parametrize("seed", range(100, 100 + HISTORIES))
def test_a_long_history_loses_no_row_and_keeps_none_that_was_edited_away(tmp_path, seed):
    history = History(tmp_path, seed)
    history.play(12, history.read)
    assert history.kept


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
    monkeypatch.setattr("attention_assets.stages.profiles.searches.BYTES_PER_CLICK", 2 * 10**6)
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
        results.append(snapshot(folder, without=("line", "digest"), as_they_are=True))
    assert results[0]["topic_members"]
    assert differences(*results) == []
