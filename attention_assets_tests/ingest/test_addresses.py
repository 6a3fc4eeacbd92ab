"""An IP address is stored only as a salted hash."""

import shutil

import pytest

from attention_assets.erasure import as_stored, erase_users
from attention_assets.errors import UserError
from attention_assets_tests.folders import build, make_folder, rows
from attention_assets_tests.ingest.reading import day, parsed, tables
from attention_assets_tests.ingest.test_exports import request

LOG = request("/?q=kite", ip="192.0.2.1") + request("/?q=tent", ip="2001:db8::7")
USERS = "SELECT user_id FROM raw_log ORDER BY query"


def test_every_spelling_of_an_address_gives_one_hash(tmp_path):
    spellings = ["192.0.2.1", "192.0.2.1:8080", "::ffff:192.0.2.1", "192.0.2.1, 10.0.0.1"]
    log = "user\tip\tquery\ttime\n" + "".join(f"{ip}\t\ta\t2026-03-14\n\t{ip}\ta\t2026-03-14\n" for ip in spellings)
    found = parsed(tmp_path, log + "1.20\t192.0.2.1\ta\t2026-03-14\n", segments=["ip"])
    assert [user[:3] for user in found["user_id"].unique().sort()] == ["1.2", "ip-"]
    assert "192.0" not in str(found.rows())


def test_ids_outlive_the_working_database_and_differ_between_folders(tmp_path):
    files = {"logs/a": LOG, "profiles/a": "user,attention\n192.0.2.1,kites\n"}
    folder, other = make_folder(tmp_path / "a", files), make_folder(tmp_path / "b", files)
    for each in (folder, other):
        build(each, "cleaned_log", "supplied_profiles")
    users = rows(folder, USERS)
    assert users != rows(other, USERS)
    assert rows(folder, "SELECT user_id FROM supplied_profiles") == users[:1]
    assert "192.0.2" not in str(tables(folder, ["raw_log", "cleaned_log", "parsed_files", "build_notes"]))
    assert folder.address_salt.stat().st_mode & 0o077 == 0
    shutil.rmtree(folder.state)
    build(folder, "source_files")
    assert rows(folder, USERS) == users


def test_a_log_without_addresses_needs_no_salt(tmp_path):
    build(folder := make_folder(tmp_path, {"logs/a": [day(1)]}), "source_files")
    assert not folder.address_salt.exists()


def test_an_address_is_blocked_or_forgotten_as_it_is_written_and_stays_out_without_the_salt(tmp_path):
    folder = make_folder(tmp_path, {"logs/a": LOG, "overrides.toml": 'blocked_users = ["192.0.2.1"]'})
    build(folder, "cleaned_log")
    assert rows(folder, "SELECT query FROM cleaned_log") == [("tent",)]
    assert erase_users(folder, [as_stored("2001:DB8:0::7")]).ids == {"2001:db8::7"}
    assert rows(folder, "SELECT query FROM raw_log") == [("kite",)]
    folder.address_salt.unlink()
    build(make_folder(tmp_path, {"logs/b": request("/?q=peg")}), "source_files")
    assert rows(folder, "SELECT count(DISTINCT user_id), list(query ORDER BY query) FROM raw_log") == [
        (1, ["kite", "peg"])
    ]


def test_a_lost_salt_stops_a_run_whose_held_rows_it_hashed(tmp_path):
    build(folder := make_folder(tmp_path, {"logs/a": LOG}), "source_files")
    folder.address_salt.unlink()
    (folder.logs / "a").unlink()
    make_folder(tmp_path, {"logs/b": request("/?q=peg")})
    for attempt in (lambda: build(folder, "source_files"), lambda: erase_users(folder, ["192.0.2.1"])):
        with pytest.raises(UserError, match=r"address-salt\.txt is missing"):
            attempt()
    folder.address_salt.touch()
    build(folder, "source_files")
    assert len(rows(folder, USERS)) == 3
