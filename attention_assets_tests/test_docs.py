"""The examples in the docs run, in the order of their page, against a copy of the sample.

- A `console` block: each line that starts `$ attention` must succeed, or fail if it ends in `# fails`. The lines below
  it are what it prints: each must be there, in that order. `…` stands for any text, and any number for any other, so
  that the pages outlive a change of ids or scores.
- A `python` block is executed; those of one page share their variables.
- A `toml` block whose first line is `# overrides.toml` or `# attention.toml` is added to that file.
- A block whose first line is a path, as in `# shop/logs/march.csv`, becomes that file.

They run in a folder that has `data/sample`, with ATTENTION_DATA set to it.
"""

import re
import shlex
from pathlib import Path

import pytest

from attention_assets.folder import DataFolder
from attention_assets_tests.command import attention
from attention_assets_tests.folders import build

ROOT = Path(__file__).parent.parent
PAGES = [f"docs/{name}.md" for name in ("explain", "api", "corrections", "explorer", "deploy", "operating", "privacy")]
NUMBER = r"-?\d+(?:[,.]\d+)*"


def blocks(text):
    return re.findall(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def missing_line(expected, printed):
    """The first expected line that does not come in its turn."""
    lines = iter(comparable(line) for line in printed.splitlines())
    for wanted in filter(str.strip, expected):
        pattern = ".*".join(re.escape(part.strip()) for part in comparable(wanted).split("…"))
        if wanted.strip() != "…" and not any(re.fullmatch(pattern, line) for line in lines):
            return wanted
    return None


def comparable(line):
    """The number of a synset, as in `bass.n.07`, does count."""
    return " ".join(re.sub(rf"(?<![\w.]){NUMBER}", "0", line).split())


def run_console(block):
    for session in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *expected = session.splitlines()
        program, *arguments = shlex.split(command, comments=True)
        if program == "attention":
            succeeded, printed = attention(*arguments)
            assert succeeded != command.endswith("# fails"), f"{command}\n{printed}"
            assert missing_line(expected, printed) is None, f"{command}\n{printed}"


@pytest.fixture
def workplace(sample_copy, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    folder = DataFolder(sample_copy.root.rename(tmp_path / "data" / "sample"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ATTENTION_DATA", str(folder.root))
    # Dagster has its own tests, and would take most of the time here.
    monkeypatch.setattr("attention_assets.orchestration.launch.materialize", lambda folder, **_: bool(build(folder)))
    assert attention("init", folder.root)[0]
    return folder


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_run(page, workplace):
    found, variables = blocks((ROOT / page).read_text(encoding="utf-8")), {}
    assert found
    for language, block in found:
        if language == "console":
            run_console(block)
        elif language == "python":
            exec(compile(block, page, "exec"), variables)
        elif named := re.match(r"# (\S+/\S+)\n", block):
            Path(named[1]).write_text(block[named.end() :], encoding="utf-8")
        elif language == "toml" and (named := re.match(r"# (overrides\.toml|attention\.toml)\n", block)):
            with (workplace.root / named[1]).open("a", encoding="utf-8") as file:
                file.write(block)


def test_output_that_differs_from_a_page_is_noticed():
    printed = "Cluster 12: fish\n  bass.n.08   0.25  a fish\n  pike.n.02"
    assert missing_line(["Cluster 7: fish", "…", "bass.n.08 1.5 a …"], printed) is None
    assert missing_line(["bass.n.07 0.25 a fish"], printed)
    assert missing_line(["pike.n.02", "Cluster 12: fish"], printed)
