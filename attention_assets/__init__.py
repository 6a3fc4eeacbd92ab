"""Learn what people are interested in from a search log."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from attention_assets.api.warehouse import PublishedWarehouse
    from attention_assets.stages.topics.tagger import Tagger


def open_warehouse(data: Path | str | None = None) -> "PublishedWarehouse":
    """The results of a data folder, read-only. By default the folder is ATTENTION_DATA, or the current directory."""
    from attention_assets.api.warehouse import PublishedWarehouse

    return PublishedWarehouse(data)


def load_model(path: Path | str) -> "Tagger":
    """The file that `attention export model` wrote. Its `tag` needs no warehouse, encoder or WordNet."""
    from attention_assets.stages.topics import tagger

    return tagger.load_model(path)
