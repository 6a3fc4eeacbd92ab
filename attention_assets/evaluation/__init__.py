"""How good the results are: on days held out of the log, and against labels where there are any."""

from collections.abc import Callable
from pathlib import Path

from attention_assets.engine.database import open_published
from attention_assets.engine.runner import Pipeline
from attention_assets.evaluation.held_out import held_out_measures
from attention_assets.evaluation.labels import (
    attention_measure,
    query_measure,
    read_labels,
    sense_measure,
    site_measure,
)
from attention_assets.evaluation.measure import Measure
from attention_assets.evaluation.structure import topics, wordnet_coverage
from attention_assets.folder import DataFolder


def evaluate_folder(
    folder: DataFolder,
    *,
    held_days: int | None = None,
    queries: Path | None = None,
    senses: Path | None = None,
    sites: Path | None = None,
    attentions: Path | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> list[Measure]:
    """With `held_days` 0, nothing is rebuilt, and the measures that need it are left out."""
    with open_published(folder) as db:
        measures = [topics(db), wordnet_coverage(db)]
        if queries:
            measures.append(query_measure(db, read_labels(queries, "query")))
        if senses:
            measures.append(sense_measure(db, senses))
        if sites:
            measures.append(site_measure(db, read_labels(sites, "site")))
        if attentions:
            measures.append(attention_measure(db, read_labels(attentions, "attention")))
    if held_days == 0:
        return measures
    return [*measures, *held_out_measures(Pipeline(folder, progress=progress), held_days)]
