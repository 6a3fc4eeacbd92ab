"""`attention evaluate`: how good the results are.

`measures.py` needs only the published tables, `labels.py` compares them with the user's labels, and `held_out.py`
builds the models again without the log's last days and tests them on those days. `senses.py` scores word senses,
for `labels.py` and the benchmarks.
"""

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
from attention_assets.evaluation.measures import Measure, topic_measure, wordnet_coverage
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
    """All measures, in the order printed. With `held_days` 0, those that need a rebuild are left out."""
    with open_published(folder) as db:
        measures = [topic_measure(db), wordnet_coverage(db)]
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
