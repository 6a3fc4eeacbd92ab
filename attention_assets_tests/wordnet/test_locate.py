import shutil
from pathlib import Path

import nltk
import pytest

from attention_assets.errors import UserError
from attention_assets.wordnet import locate


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    """No WordNet anywhere, and a downloader that fails without calling out."""
    monkeypatch.delenv("WNSEARCHDIR", raising=False)
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path / "nltk")])
    monkeypatch.setattr(nltk, "download", lambda *_, **__: False)
    monkeypatch.setattr(locate, "SYSTEM_FOLDERS", [tmp_path / "system"])
    monkeypatch.setattr(locate, "cache_folder", lambda: tmp_path / "cache")


def install(folder, version="3.0"):
    folder.mkdir(parents=True)
    for name in locate.FILES:
        (folder / name).write_text(f"  14 WordNet {version} Copyright 2006\n")
    return folder


def test_the_named_folder_wins_then_nltks_then_the_systems(tmp_path, monkeypatch):
    assert install(tmp_path / "system") == locate.find_wordnet()
    assert install(tmp_path / "nltk/corpora/wordnet") == locate.find_wordnet()
    monkeypatch.setenv("WNSEARCHDIR", str(install(tmp_path / "own")))
    assert locate.find_wordnet() == tmp_path / "own"


def test_a_named_folder_with_another_version_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("WNSEARCHDIR", str(install(tmp_path / "own", "3.1")))
    with pytest.raises(UserError, match="WNSEARCHDIR"):
        locate.find_wordnet()


def test_it_is_downloaded_once_and_read_from_the_archive(tmp_path, monkeypatch):
    calls = []

    def download(name, download_dir, **_):
        calls.append(name)
        shutil.make_archive(Path(download_dir) / "corpora/wordnet", "zip", install(tmp_path / "new/wordnet").parent)

    monkeypatch.setattr(nltk, "download", download)
    assert all(b"3.0" in (locate.find_wordnet() / "data.noun").read_bytes() for _ in range(2))
    assert calls == ["wordnet"]


def test_a_failed_download_says_what_to_do(tmp_path):
    (install(tmp_path / "system") / "index.sense").unlink()
    with pytest.raises(UserError, match="wordnet-base wordnet-sense-index"):
        locate.find_wordnet()
