"""A large log is fitted now and then, and the days between are applied."""

from datetime import date, timedelta

import pytest

from attention_assets import open_warehouse
from attention_assets.api.exports import shared_rows
from attention_assets.cli.build import describe_status
from attention_assets.engine import warehouse
from attention_assets.engine.database import open_published
from attention_assets.engine.fitting import days_to_fit
from attention_assets.engine.page import page_of
from attention_assets.engine.registry import PARTS, STEP_OF, TABLES, reads_applied_days
from attention_assets.engine.runner import Pipeline
from attention_assets.engine.settings import Window, parse_settings
from attention_assets.explain import explain
from attention_assets.report import write_report
from attention_assets_tests.folders import build, make_folder
from attention_assets_tests.operation.support import (
    OFTEN,
    QUICK,
    clean_build,
    differences,
    hold_back_last_day,
    published,
    small_folder,
    snapshot,
)

SUNDAY = date(2026, 3, 1)


def fitted(last, rows=100_000, length=60, **settings):
    days = [last - timedelta(age) for age in reversed(range(length))]
    chosen = days_to_fit(days, dict.fromkeys(days, rows), parse_settings(settings))
    return chosen[0], chosen[-1]


def test_a_large_log_is_fitted_up_to_the_last_sunday_that_is_three_days_old():
    ends = [fitted(SUNDAY + timedelta(later))[1] for later in range(2, 11)]
    assert ends == [SUNDAY - timedelta(7), *[SUNDAY] * 7, SUNDAY + timedelta(7)]


@pytest.mark.parametrize("case", [{"rows": 10_000}, {"rows": 10**6, "length": 9}, {"preset": "published"}])
def test_a_small_or_young_log_is_fitted_on_all_its_days(case):
    assert fitted(SUNDAY + timedelta(5), **case)[1] == SUNDAY + timedelta(5)


@pytest.mark.parametrize("limit", [{"retention_days": 60}, {"window": {"days": 60}}])
def test_days_that_leave_between_fits_do_not_change_the_fit(limit):
    spans = {fitted(SUNDAY + timedelta(later), **limit) for later in range(3, 10)}
    assert spans == {(SUNDAY + timedelta(9 - 59), SUNDAY)}


def test_no_fit_reads_what_the_applied_days_change():
    assert [part.name for part in PARTS if part.only_fits and reads_applied_days(part)] == []


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    """Days up to 7 March are fitted. Then comes 9 March, with a new word, user and site, and 8 March loses rows."""
    folder = small_folder(tmp_path_factory.mktemp("applied"), rows=4_500, days=9, settings=QUICK + OFTEN)
    user = folder.log_files()[0].read_text().splitlines()[1].split("\t")[0]
    files = {
        "profiles/p.csv": f"user,attention\n{user},Opera\n{user},guitar\nzz,Opera\nnew 1,Opera",
        "catalogue.csv": "item,title,category\nzorblat.example,Zorblat,Toys\nmailwren.example,Mail,Internet",
        "overrides.toml": 'query_topics.qwixel = "guitar"',
    }
    make_folder(folder.root, files)
    put_back = hold_back_last_day(folder)
    build(folder)
    eighth = folder.log_files()[-1]
    eighth.write_text("".join(line for at, line in enumerate(eighth.open()) if at % 3 != 1))
    put_back()
    who = [user, *(f"new {number}" for number in range(8))]
    new = [(each, "zorblat guitar", "2025-03-09 12:00:00", "zorblat.example") for each in who]
    new.append(("new 0", "quuxwort aardvark", "2025-03-09 13:00:00", "quuxwort.example"))
    new += [(f"lost {number}", "qwixel", "2025-03-09 13:00:00") for number in range(12)]
    make_folder(folder.root, {"logs/z.tsv": new})
    return folder, build(folder)


def test_an_update_ends_as_a_clean_build_does(applied, tmp_path):
    folder, _ = applied
    assert published(folder, "SELECT max(log_date) FROM fit_days") == [(date(2025, 3, 7),)]
    assert differences(snapshot(folder), snapshot(clean_build(folder, tmp_path / "clean"))) == []


def test_status_says_up_to_which_day_the_models_are_fitted(applied):
    assert "fitted on the log up to 2025-03-07" in "".join(describe_status(Pipeline(applied[0])))


def test_days_that_leave_a_sliding_window_between_fits_change_no_input_of_a_model(applied):
    pipeline, plans = Pipeline(applied[0]), []
    for day in (8, 9):
        pipeline.settings = pipeline.settings.replace(Window(days=6, as_of=date(2025, 3, day)))
        plans.append(pipeline.plan())
    assert plans[0].fit_days == plans[1].fit_days != plans[1].model_days
    before, after = ({part.name: plan.wanted(part).inputs for part in PARTS if part.kind == "model"} for plan in plans)
    assert before == after


def test_explain_says_what_is_newer_than_the_fit(applied):
    new = {"keyword": "aardvark", "query": "zorblat guitar", "site": "zorblat.example", "user": "new 2"}
    with open_warehouse(applied[0].root) as warehouse:
        for kind, text in new.items():
            [found] = warehouse.explain(text, kind).explanations
            assert "newer than the last fit (2025-03-01 to 2025-03-07)" in found.section("The last fit").note
            assert {row["file"] for row in found.examples} == {"logs/z.tsv"}
        assert {row["searches"] for row in found.section("Attentions").rows} == {1}
        [fitted, *_] = warehouse.explain("guitar", "keyword").explanations
        assert "as of the last fit" in fitted.section("The last fit").note
        assert warehouse.route("zorblat")[0].site == "zorblat.example"
        assert warehouse.rerank("new 2", ["a.example", "zorblat.example"])[0].visited


def test_a_new_word_of_one_user_is_in_nothing_that_is_shared(applied, tmp_path):
    folder = applied[0]
    with open_published(folder) as db:
        shown = [page_of(asset, db, 3) for asset in STEP_OF]
        shown += [explain(db, text, min_users=3) for text in ("quuxwort", "quuxwort.example", "aardvark", "zorblat")]
        shown += [db.execute(sql).fetchall() for table in TABLES if (sql := shared_rows(table, 3))]
        write_report(db, tmp_path / "report.html", 3)
    text = (str(shown) + (tmp_path / "report.html").read_text("utf-8")).lower()
    assert [word in text for word in ("zorblat", "quuxwort", "aardvark", "'new 2'")] == [True, False, False, False]


def test_a_new_day_fits_nothing(applied):
    assert "word_vectors" not in applied[1]


def test_a_new_days_words_users_and_sites_are_there_at_once(applied):
    for rows in (
        "titles WHERE title = 'Zorblat'",
        "query_keywords WHERE keyword LIKE 'zorblat%'",
        "search_topics WHERE query = 'zorblat guitar' AND topic_id NOTNULL",
        "query_days WHERE query = 'zorblat guitar' AND searchers = 9",
        "query_categories WHERE query = 'zorblat guitar'",
        "query_topics WHERE query = 'qwixel' AND correction = 'query_topics'",
        "failing_queries WHERE query = 'qwixel' AND users = 12",
        "user_attentions WHERE user_id = 'new 2' AND attention LIKE 'zorblat%'",
        *(f"{table} WHERE user_id = 'new 2'" for table in ("user_profiles", "user_topics", "user_communities")),
        "user_site_mappings WHERE user_id = 'new 2'",
        *(f"{table} WHERE site = 'zorblat.example'" for table in ("site_profiles", "site_topics", "site_categories")),
    ):
        assert published(applied[0], f"FROM {rows}"), rows


def test_a_new_day_of_a_large_log_does_not_hold_its_deletions_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(warehouse, "LARGE_BYTES", 0)
    folder = small_folder(tmp_path, rows=2_000, days=9, settings=QUICK + OFTEN)
    put_back = hold_back_last_day(folder)
    Pipeline(folder).build_up_to("user_profiles")
    put_back()
    pipeline, step = Pipeline(folder), STEP_OF["user_profiles"]
    with pipeline.connect() as db:
        for above in ("source_files", "user_attentions"):
            pipeline.update(db, STEP_OF[above])
        assert pipeline.read_plan(db).is_update(step.parts[-1])
        assert pipeline.update(db, step).built
        unwritten = "SELECT wal_size FROM pragma_database_size() WHERE database_name = 'warehouse'"
        assert db.execute(unwritten).fetchall() == [("0 bytes",)]
