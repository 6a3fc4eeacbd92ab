"""Dagster's entry point: the assets of the data folder in ATTENTION_DATA, or else of the checkout's sample."""

import os
from pathlib import Path

from attention_assets.folder import DATA_VARIABLE, DataFolder
from attention_assets.orchestration.assembly import definitions_for

_sample = Path(__file__).parents[1] / "data" / "sample"
_folder = DataFolder.find(os.environ.get(DATA_VARIABLE) or (_sample if _sample.is_dir() else None))

defs = definitions_for(_folder)
