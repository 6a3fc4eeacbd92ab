import pytest

from attention_assets.errors import UserError
from attention_assets.stages.ingest import source
from attention_assets_tests.ingest.reading import searches


def times(folder, spellings, **settings):
    text = "user\tquery\ttime\n" + "".join(f"1\tkite\t{spelling}\n" for spelling in spellings)
    return [time for _, _, time, _ in searches(folder, text, **settings)]


def test_spellings_of_a_local_time(tmp_path):
    spellings = [
        *["2026-03-14 18:00:00", "2026-03-14T18:00", "2026/3/14 18:00:00.250", "2026-03-14 18:00:00,250"],
        *["14/03/2026 18:00", "14.03.26 18:00", "14-Mar-26 6:00 PM", "March 14th, 2026 at 6:00 p.m."],
        *["Sat Mar 14 18:00:00 2026", "Saturday, 14 March 2026 18:00", "2026年3月14日 18:00"],
        *["20260314180000", "260314180000", "20260314T180000", "46095.75", " 2026-03-14 18:00:00 "],
        *["2026031418", "202603141800", "２０２６-０３-１４ １８：００", "２０２６０３１４１８００００"],
    ]
    assert times(tmp_path, spellings, zone="Asia/Tokyo") == ["2026-03-14 18:00:00"] * len(spellings)


def test_spellings_of_an_instant_come_into_the_zone(tmp_path):
    spellings = [
        *["2026-03-14T18:00:00Z", "2026-03-14T19:00:00.5+01:00", "2026-03-14 13:00:00-05", "2026-03-14 18:00:00 UTC"],
        *["[14/Mar/2026:23:30:00 +0530]", "Sat, 14 Mar 2026 18:00:00 GMT", "Sat Mar 14 11:00:00 PDT 2026"],
        *["Sat Mar 14 2026 19:00:00 GMT+0100 (Central European Time)", "2026-03-14T19:00+01:00[Europe/Paris]"],
        *["2026-03-14 14:00:00 America/New_York", "2026-03-14T19:00[Europe/Paris]", "2026-03-14 20:00 EET"],
        *["1773511200", "1773511200.5", "1773511200000", "1773511200000000", "1773511200000000000"],
    ]
    assert times(tmp_path, spellings, zone="Asia/Tokyo") == ["2026-03-15 03:00:00"] * len(spellings)


def test_a_name_of_several_zones_is_read_as_the_folder_s_zone_uses_it(tmp_path):
    assert times(tmp_path, ["2026-03-14 18:00 IST"], zone="Asia/Kolkata") == ["2026-03-14 18:00:00"]
    assert times(tmp_path, ["2026-07-14 18:00 BST"], zone="Europe/London") == ["2026-07-14 18:00:00"]


def test_noon_midnight_and_a_date_alone(tmp_path):
    read = times(tmp_path, ["3/14/2026 12:05 AM", "3/14/2026 12:05 PM", "2026-03-14", "20260314"])
    assert [time[11:16] for time in read] == ["00:05", "12:05", "00:00", "00:00"]


def test_what_is_no_time_is_not_guessed(tmp_path):
    spellings = ["", "0", "soon", "2026-02-30 10:00:00", "2026-03-14 25:00", "18:00", "2026-03-14 18:00 XYZ", "9" * 19]
    spellings += ["0000-00-00 00:00:00", "9999-12-31 23:59:59", "٢٠٢٦-٠٣-١٤", "1.77351E+12"]
    spellings += ["201203141800", "2026-03-14 18:00 Mars/Olympus", "2026-03-14 18:00 IST"]
    assert times(tmp_path, spellings) == [None] * len(spellings)


def test_one_late_date_settles_day_and_month_for_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1000)
    assert times(tmp_path, ["01/02/2026"] * 200 + ["13/02/2026"])[0] == "2026-02-01 00:00:00"
    assert times(tmp_path, ["01/02/2026"] * 200 + ["02/13/2026"])[0] == "2026-01-02 00:00:00"


@pytest.mark.parametrize("dates", [["01/02/2026"], ["26-03-14"], ["13/02/2026", "02/13/2026"]])
def test_ambiguous_day_and_month_get_a_message(tmp_path, dates):
    with pytest.raises(UserError, match=r"logs/input.*line 2.*date_order"):
        times(tmp_path, dates)


def test_settings_settle_the_spelling(tmp_path):
    read = [times(tmp_path, ["01/02/03"], date_order=order)[0][:10] for order in ["dmy", "mdy", "ymd"]]
    assert read == ["2003-02-01", "2003-01-02", "2001-02-03"]
    assert times(tmp_path, ["20260314-18h05"], time_format="%Y%m%d-%Hh%M") == ["2026-03-14 18:05:00"]
    with pytest.raises(UserError, match="time_format"):
        times(tmp_path, ["18"], time_format="%H")


def test_date_and_clock_in_two_columns(tmp_path):
    assert searches(tmp_path, "User,Date,Time,Query\n1,14/03/2026,6:00 PM,kite\n")[0][2] == "2026-03-14 18:00:00"
