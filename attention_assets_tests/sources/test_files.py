"""Remote files, from an S3-compatible server and from a folder."""

import gzip
import os
import sys
from datetime import UTC, datetime

import pytest

from attention_assets_tests.folders import build, make_folder, prune, rows
from attention_assets_tests.sources.bucket import SECRET, bucket  # noqa: F401
from attention_assets_tests.sources.support import as_csv, edit, fetch, files_with, held, refresh, searches, stored

THREE_DAYS = sorted(searches([1, 2, 3]))


def url_folder(root, url):
    return make_folder(root, {"attention.toml": f'[sources.shop]\nurl = "{url}"\n'})


@pytest.fixture
def server(bucket):  # noqa: F811
    for day in (1, 2, 3):
        bucket.put(f"searches/{day}.csv", as_csv(searches([day])))
    return bucket


@pytest.fixture
def folder(server, tmp_path):
    return url_folder(tmp_path, f"s3://{server.name}/searches/*.csv")


def test_a_file_is_fetched_once_and_again_when_it_gains_a_late_row(folder, server):
    server.put("searches/notes.txt", "not a log")
    fetch(folder)
    build(folder, "cleaned_log")
    fetch(folder)
    assert (server.downloads, build(folder, "cleaned_log")) == ([f"searches/{day}.csv" for day in (1, 2, 3)], [])
    server.put("searches/1.csv", as_csv([*searches([1]), ("u9", "late", datetime(2026, 3, 1, 8))]))
    assert fetch(folder).fetched == ["1.csv"]
    build(folder, "cleaned_log")
    assert rows(folder, "SELECT file, line FROM cleaned_log WHERE query = 'late'") == [("sources/shop/1.csv", 7)]
    assert len(stored(folder)) == 16


def test_a_listing_of_over_a_thousand_files_is_read_to_its_end(folder, server):
    """S3 lists 1,000 keys at a time, and these come before the logs."""
    for number in range(1_050):
        server.put(f"searches/0-{number}.txt", "not a log")
    refresh(folder)
    assert stored(folder) == THREE_DAYS


def test_a_server_that_stops_midway_loses_nothing_and_the_next_run_goes_on(folder, server):
    server.stops_in = "searches/2.csv"
    ledger, _ = refresh(folder)
    assert "did not give 2 files of the 3 due, first 2.csv: it could not be reached, or it broke" in ledger.problem
    assert stored(folder) == searches([1])
    assert "was not fetched: it could not be reached" in fetch(folder).problem
    prune(folder)
    server.start()
    ledger, _ = refresh(folder)
    assert (ledger.fetched, ledger.problem, stored(folder)) == (["2.csv", "3.csv"], None, THREE_DAYS)
    assert files_with(SECRET, folder.root) == []


def test_files_that_are_no_longer_listed_or_come_back_shorter_are_held(folder, server):
    refresh(folder)
    server.delete("searches/1.csv")
    server.put("searches/2.csv", as_csv(searches([2])[:2]))
    ledger, _ = refresh(folder)
    assert ledger.notes == ["Source shop no longer has 1 file, first 1.csv; the rows stay until `attention prune`."]
    assert (stored(folder), held(folder)) == (THREE_DAYS, 8)
    for day in (1, 2):
        server.put(f"searches/{day}.csv", as_csv(searches([day])))
    refresh(folder)
    assert (stored(folder), held(folder)) == (THREE_DAYS, 0)


def test_a_listing_of_nothing_changes_nothing(folder, server):
    refresh(folder)
    edit(folder, "*.csv", "*.cvs")
    assert "no file matches" in fetch(folder).problem
    edit(folder, server.name, "no-such-bucket")
    assert "was not found" in refresh(folder)[0].problem
    assert (stored(folder), held(folder)) == (THREE_DAYS, 0)


def test_a_folder_is_fetched_whole_in_blocks_without_side_files(folder, server, monkeypatch):
    monkeypatch.setattr("attention_assets.sources.files.BLOCK_BYTES", 100)
    server.put("searches/dt=2026-03-04/part 0.csv.gz", gzip.compress(as_csv(searches([4])).encode()))
    for key in ("_SUCCESS", ".hidden/5.csv", "empty/"):
        server.put(f"searches/{key}", "")
    edit(folder, "/*.csv", "")
    assert refresh(folder)[0].fetched == ["1.csv", "2.csv", "3.csv", "dt=2026-03-04/part 0.csv.gz"]
    assert stored(folder) == sorted(searches([1, 2, 3, 4]))
    assert server.downloads.count("searches/1.csv") > 1


def test_a_signed_address_from_the_environment_is_written_nowhere(server, tmp_path, monkeypatch):
    server._backend.put_object_acl(server.name, "searches/1.csv", public_read())
    folder = url_folder(tmp_path, "SHOP_URL")
    address = f"http://127.0.0.1:{server.port}/{server.name}/searches/1.csv?token=hunter2/x"
    monkeypatch.setenv("SHOP_URL", address)
    assert refresh(folder)[0].fetched == ["1.csv"]
    monkeypatch.setenv("SHOP_URL", address.replace("1.csv", "9.csv"))
    assert "was not found" in fetch(folder).problem
    assert files_with("hunter2", folder.root) == []


def public_read():
    from moto.s3.models import get_canned_acl

    return get_canned_acl("public-read")


def test_a_file_with_expired_days_is_deleted_and_its_other_rows_stay(tmp_path):
    make_folder(tmp_path / "exports", {"all.csv": as_csv(THREE_DAYS)})
    folder = url_folder(tmp_path / "data", "../exports/")
    edit(folder, "[sources", "retention_days = 2\n[sources")
    refresh(folder)
    ledger, was_read = refresh(folder)
    assert (ledger.fetched, was_read, folder.fetched_files()) == ([], False, [])
    assert (stored(folder), held(folder)) == (sorted(searches([2, 3])), 0)


def test_no_copy_of_a_log_with_ip_addresses_is_kept_and_its_rotation_counts_each_row_once(tmp_path):
    def lines(*minutes):
        request = '"GET /search?q=tent HTTP/1.1" 200 5 "-" "Mozilla/5.0"'
        return "".join(f"203.0.113.7 - - [01/Mar/2026:10:0{minute}:00 +0000] {request}\n" for minute in minutes)

    folder = url_folder(tmp_path / "data", "../nginx/access.log*")
    for files in ({"access.log": lines(1, 2)}, {"access.log.1": lines(1, 2, 3), "access.log": lines(4, 5)}):
        make_folder(tmp_path / "nginx", files)
        refresh(folder)
    assert ([time.minute for *_, time in stored(folder)], held(folder)) == ([1, 2, 3, 4, 5], 0)
    assert files_with("203.0.113.7", folder.root) == []


def test_equal_reports_of_two_days_both_stay_without_their_copies(tmp_path):
    """They have no dates but those of their files."""
    folder = url_folder(tmp_path / "data", "../reports/")
    folder.forgotten.touch()
    for name, day in (("a.csv", 1), ("b.csv", 2)):
        make_folder(tmp_path / "reports", {name: "query,searches\ntent,40\n"})
        os.utime(tmp_path / "reports" / name, 2 * (datetime(2026, 3, day, 12, tzinfo=UTC).timestamp(),))
        refresh(folder)
    assert rows(folder, "SELECT day(log_date), searches FROM raw_log ORDER BY 1") == [(1, 40), (2, 40)]


def test_a_missing_driver_names_its_extra(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, "s3", raising=False)
    assert "install the `s3` extra" in fetch(folder).problem
