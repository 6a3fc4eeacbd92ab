"""A throwaway copy of a data folder, in which models are built on fewer days or with other settings."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from attention_assets.engine.registry import TABLES
from attention_assets.engine.runner import Pipeline
from attention_assets.engine.settings import Settings, parse_settings
from attention_assets.folder import DataFolder
from attention_assets.language.encoder import encoder_source
from attention_assets.stages.ingest.knowledge_base import knowledge_base_files
from attention_assets.stages.vectors.settings import Vectors

_METHOD_SECTIONS = {"vectors", "senses", "names", "clusters", "groups", "mappings"}


@contextmanager
def trial_of(pipeline: Pipeline, last_day: date) -> Iterator[Pipeline]:
    """A pipeline whose models end on `last_day`, and know nothing of later days.

    It lives in the scratch folder, under the writer's lock, so whoever writes next clears up after a kill.
    """
    folder = pipeline.folder
    with pipeline.warehouse.lock:
        shutil.rmtree(folder.scratch, ignore_errors=True)
        try:
            copy = DataFolder(folder.scratch / "trial")
            copy.state.mkdir(parents=True)
            inputs = [folder.logs, folder.profiles, folder.settings, folder.overrides, folder.forgotten]
            for path in [*inputs, *knowledge_base_files(folder)]:
                if path.exists():
                    (copy.root / path.name).symlink_to(path)
            shutil.copyfile(folder.published, copy.working)
            trial = Pipeline(copy, last_day, pipeline.progress)
            # An encoder's folder may be given from the data folder.
            vectors = trial.settings[Vectors]
            vectors = vectors.model_copy(update={"encoder": encoder_source(vectors.encoder, folder.root)})
            trial.settings = trial.settings.replace(vectors)
            with trial.connect() as db:
                # A warm start would bring in what the later days taught.
                for table in TABLES:
                    if table.remembered:
                        db.execute(f"DELETE FROM previous.{table.name}")
            yield trial
        finally:
            shutil.rmtree(folder.scratch, ignore_errors=True)


def with_published_method(settings: Settings) -> Settings:
    """From senses to mappings, with no encoder. The cleaning stays, so that both methods learn from the same clicks."""
    published = parse_settings({"preset": "published"})
    return settings.model_copy(update={name: getattr(published, name) for name in _METHOD_SECTIONS})
