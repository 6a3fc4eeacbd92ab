"""What the catalogue says of the texts that the vectors are fitted on: a query's clicks, or a supplied item itself."""

from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.engine.step import Build
from attention_assets.language.titles import CODE
from attention_assets.numerics.sparse_rows import Matrix, scale
from attention_assets.numerics.vectors import unit
from attention_assets.stages.catalogue.settings import Catalogue
from attention_assets.text import normalise_all

CATEGORY_WEIGHT = 0.7
"""An item's category counts this much against its title."""


class Titled(NamedTuple):
    """Without a catalogue there are no descriptions, and nothing is replaced."""

    descriptions: pl.Series
    """Distinct titles and categories, in the form of a query."""
    weights: Matrix
    """How far each of them describes each text."""
    is_replaced: np.ndarray
    """Whether the text is a supplied item that is read by its descriptions alone."""
    is_code: np.ndarray
    """Whether it is a bare id that the catalogue lacks. Read as text, all of those would seem alike."""

    def of_queries(self, described: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """For each query, the mean of the vectors of what it led to. `vectors` are those of the texts themselves.

        Titles have a style of their own, such as the shop's name at the end. So they are shifted until they have the
        mean of the queries that led to them.
        """
        weights = scale(self.weights, rows=~self.is_replaced)
        totals = weights.sum(axis=1)
        means = weights @ described
        style = (means.sum(axis=0) - totals @ vectors) / max(totals.sum(), 1e-9)
        return unit(means - totals[:, None] * style) * np.minimum(totals, 1)[:, None]


def title_links(build: Build, texts: pl.DataFrame, sites: pl.Series, clicks: Matrix) -> pl.DataFrame:
    """The rows of `text_titles`, with the `row` of `texts`. `clicks` has the users of each text and site."""
    cells = scale(clicks, rows=1 / np.maximum(clicks.sum(axis=1), 1)).tocoo()
    clicked = pl.DataFrame({"row": cells.row, "id": sites.gather(cells.col), "share": cells.data})
    numbered = texts.select("text", "supplied").with_row_index("row")
    supplied = numbered.filter("supplied").select("row", id="text", share=pl.lit(1, pl.Float32))
    links = pl.concat([clicked, supplied], how="vertical_relaxed").cast({"row": pl.UInt32})
    titled = pl.when(pl.col("id").is_in(build.frame("SELECT id FROM titles")["id"].implode())).then("id")
    return links.with_columns(titled).filter(titled.is_not_null().any()).join(numbered, on="row").sort("row", "id")


def read_titled(build: Build, texts: pl.DataFrame, links: pl.DataFrame) -> Titled:
    """Only items that were clicked or supplied are read, and of the clicked only those with the most users."""
    settings = build.settings[Catalogue]
    items = build.frame("SELECT id, title, category, users FROM titles")
    links = links.join(items, on="id").filter(settings.weight > 0).sort(-pl.col("users"), "id", "row")

    def described_by(column: str, weight: float) -> pl.DataFrame:
        most_used = links.filter(~pl.col("supplied"))[column].drop_nulls().unique(maintain_order=True)
        is_read = pl.col("supplied") | pl.col(column).is_in(most_used.head(settings.encoded_titles).implode())
        return links.filter(is_read).select("row", description=column, weight=weight * pl.col("share")).drop_nulls()

    cells = pl.concat([described_by("title", 1), described_by("category", CATEGORY_WEIGHT)])
    descriptions = cells["description"].unique().sort()
    where = cells["row"].to_numpy(), descriptions.search_sorted(cells["description"]).to_numpy()
    weights = Matrix((cells["weight"].to_numpy().astype(np.float32), where), (texts.height, len(descriptions)))
    is_item = texts["supplied"].to_numpy()
    is_replaced = is_item & (np.diff(weights.indptr) > 0)
    is_code = is_item & ~is_replaced & texts["text"].str.contains(CODE).to_numpy() & is_replaced.any()
    return Titled(normalise_all(descriptions), weights, is_replaced, is_code)
