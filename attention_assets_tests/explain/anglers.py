"""A small log of anglers and musicians, with rare words, awkward text and something for each filter."""

from datetime import datetime, timedelta

import pytest

from attention_assets.folder import DataFolder
from attention_assets_tests.folders import build, make_folder

FISH = ["trout", "salmon", "catfish", "fishing rod", "sea bass", "tuna"]
MUSIC = ["guitar", "violin", "piano", "cello", "bass guitar", "banjo"]
AWKWARD = ["=1+1", "<script>alert(1)</script>", "'); DROP TABLE x;--", "a | b", "[bold]red[/] `x` \u202eyes"]
RARE = ["zygomorphix", "xylophone", "lonely.example", "trout zygomorphix", "violni"]
"""One user each."""
OVERRIDES = 'blocked_keywords = ["sturgeon"]\nblocked_users = ["load-test"]\n'


def angler_rows():
    rows = []
    for group, queries, sites in (("angler", FISH, ("fish", "tackle")), ("player", MUSIC, ("music", "strings"))):
        for number in range(8):
            user, start = f"{group}-{number}", datetime(2025, 3, 1 + number % 4, 10)
            for turn, query in enumerate(queries):
                if turn != number:
                    rows.append((user, query, start + timedelta(minutes=turn), f"{sites[turn % 2]}.example"))
            rows.append((user, "the", start + timedelta(hours=3)))
            rows.append((user, "tickets", start + timedelta(hours=5), f"{sites[0]}-tickets.example"))
    for number in range(3):
        start = datetime(2025, 3, 2, 20)
        extras = [*(f"trout {text}" for text in AWKWARD), AWKWARD[0], "sturgeon", "4711"]
        rows += [(f"angler-{number}", query, start + timedelta(hours=-2 * turn)) for turn, query in enumerate(extras)]
    rows.append(("angler-0", "trout zygomorphix", "2025-03-01 10:09:00", "lonely.example"))
    rows.append(("player-0", "xylophone", "2025-03-01 10:09:00", "music.example"))
    rows.append(("player-0", "violni", "2025-03-02 10:09:00", "strings.example"))
    rows.append(("load-test", "healthcheck", "2025-03-01 10:00:00"))
    return rows


def lay_out(root, overrides=OVERRIDES, settings=""):
    return make_folder(root, {"logs/a.tsv": angler_rows(), "overrides.toml": overrides, "attention.toml": settings})


@pytest.fixture(scope="session")
def anglers(tmp_path_factory):
    folder = DataFolder(tmp_path_factory.getbasetemp() / "anglers")
    if not folder.published.exists():
        build(lay_out(folder.root))
    return folder
