"""The measures that need models built without the log's last days."""

from datetime import date, timedelta

from attention_assets.engine.database import open_published
from attention_assets.engine.runner import Pipeline
from attention_assets.errors import UserError
from attention_assets.evaluation.clicks import DEPTH, LEAST_USERS, ClickTest
from attention_assets.evaluation.measure import Measure
from attention_assets.evaluation.structure import coherence
from attention_assets.evaluation.trial import trial_of, with_published_method

_CLICKS = f"Next-period clicks (nDCG@{DEPTH})"


def held_out_measures(pipeline: Pipeline, held_days: int | None) -> list[Measure]:
    """By default the last third of the days is held out."""
    with open_published(pipeline.folder) as db:
        [(first, last, days)] = db.execute("SELECT min(log_date), max(log_date), count(*) FROM model_days").fetchall()
        if days < 2:
            why = "It takes a log of two days or more."
            return [Measure("clicks", _CLICKS, {}, why), coherence(db, None, pipeline.settings.seed)]
    if held_days and held_days >= days:
        raise UserError(f"The models cover {days} days, so at most {days - 1} can be held out.")
    cut = last - timedelta(held_days or round(days / 3))

    with trial_of(pipeline, cut) as trial:
        window = trial.settings.window.model_copy(update={"days": (cut - first).days + 1})
        trial.settings = trial.settings.model_copy(update={"window": window})
        with trial.connect() as db:
            # The earlier days have no keywords for queries that only the later ones hold.
            db.execute(
                """CREATE TABLE tested_keywords AS
                SELECT DISTINCT query, attention FROM query_keywords JOIN keywords USING (keyword_id)"""
            )
        trial.build_up_to("louvain_hierarchy")
        with trial.connect() as db:
            held_together = coherence(db, (cut + timedelta(1), last), trial.settings.seed)
        return [_clicks(trial, first, cut, last), held_together]


def _clicks(trial: Pipeline, first: date, cut: date, last: date) -> Measure:
    with trial.connect() as db:
        test = ClickTest.split(db, first, cut, last)
    if not test.new:
        why = (
            f"No returning user clicked, after {cut}, a site that was new to them and had {LEAST_USERS} users by then."
        )
        return Measure("clicks", _CLICKS, {}, why)
    figures = {"your settings": _of_mappings(trial, test), "popularity": test.of_popularity()}
    trial.settings = with_published_method(trial.settings)
    figures["published method"] = _of_mappings(trial, test)
    reading = (
        f"Learnt up to {cut}, and tested on the sites that {len(test.new):,} users first clicked from then to {last}. "
        "1 means that exactly those were offered first. Mappings earn their keep if they beat popularity."
    )
    return Measure("clicks", _CLICKS, figures, reading)


def _of_mappings(trial: Pipeline, test: ClickTest) -> float:
    trial.build_up_to("user_site_mappings")
    with trial.connect() as db:
        return test.of_mappings(db)
