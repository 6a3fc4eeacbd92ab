"""The steps of this stage."""

from pathlib import Path

from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.language.encoder import MODEL_FILES, encoder_source
from attention_assets.settings import load_settings
from attention_assets.stages.vectors import tables
from attention_assets.stages.vectors.attentions import build_attention_similarity, build_attention_vectors
from attention_assets.stages.vectors.fitting import build_word_vectors
from attention_assets.step import Step
from attention_assets.tables.attentions import USER_ATTENTIONS
from attention_assets.tables.ingest import CLEANED_LOG, SUPPLIED_PROFILES
from attention_assets.tables.senses import QUERY_KEYWORDS


def _local_encoder(folder: DataFolder) -> list[Path]:
    """A model on the hub is in the fingerprint by its name and pinned revision, and one in a folder by its files."""
    try:
        source = Path(encoder_source(load_settings(folder).vectors.encoder, folder.root))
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
        settings=["vectors", "seed", "window"],
        files=_local_encoder,
    ),
    Step(
        [tables.ATTENTION_VECTORS],
        build_attention_vectors,
        group="vectors",
        needs=[tables.WORD_VECTORS, QUERY_KEYWORDS, USER_ATTENTIONS],
    ),
    Step(
        [tables.ATTENTION_SIMILARITY],
        build_attention_similarity,
        group="network",
        needs=[tables.ATTENTION_VECTORS, USER_ATTENTIONS],
        settings=["similarity", "min_users"],
    ),
]
