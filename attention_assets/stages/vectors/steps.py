"""The steps of this stage."""

from pathlib import Path

from attention_assets.engine.settings import load_settings
from attention_assets.engine.step import Step
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.language.encoder import MODEL_FILES, encoder_source
from attention_assets.stages.ingest.tables import CLEANED_LOG, SUPPLIED_PROFILES
from attention_assets.stages.vectors import tables
from attention_assets.stages.vectors.fitting import build_word_vectors
from attention_assets.stages.vectors.settings import Vectors


def _local_encoder(folder: DataFolder) -> list[Path]:
    """A model on the hub is in the fingerprint by its name and pinned revision, and one in a folder by its files."""
    try:
        source = Path(encoder_source(load_settings(folder)[Vectors].encoder, folder.root))
    except UserError:
        # A run says what is wrong with the settings.
        return []
    return [source / name for name in MODEL_FILES if source.is_absolute() and (source / name).exists()]


STEPS = [
    Step(
        [tables.WORD_VECTORS],
        build_word_vectors,
        group="vectors",
        needs=[CLEANED_LOG, SUPPLIED_PROFILES],
        companions=[
            tables.GENERAL_WORD_VECTORS,
            tables.TEXT_VECTORS,
            tables.CLICK_VECTORS,
            tables.SITE_NAMES,
            tables.SUBJECT_VECTORS,
        ],
        settings=[Vectors, "seed", "window"],
        files=_local_encoder,
    ),
]
