"""What tells each community or category from the others."""

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.language.titles import compose

LISTED = 10


def telling_attentions(members: sparse.csr_array, groups: np.ndarray, sayable: pl.DataFrame) -> pl.DataFrame:
    """For each `group`, the `attentions` that add most to its divergence from all rows of `members` together.

    `sayable` has the position and the attention of each column that may be shown.
    """
    membership = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    mass = (membership @ members).tocoo()
    share = mass.data / mass.sum(axis=1)[mass.row]
    usual = mass.sum(axis=0)[mass.col] / mass.data.sum()
    # Adding 1 keeps the score positive and rising with the share, also where there is only one group.
    scores = pl.DataFrame({"group": mass.row, "position": mass.col, "score": share * np.log1p(share / usual) ** 2})
    return (
        scores.cast({"group": pl.Int64, "position": pl.Int32})
        .join(sayable, on="position")
        .sort("score", "attention", descending=[True, False])
        .group_by("group")
        .agg(attentions=pl.col("attention").head(LISTED))
    )


def distinct_names(ids: list[int], attentions: list[list[str]], kind: str) -> list[str]:
    """
    >>> distinct_names([4, 5, 6], [["tide", "canoe"], ["tide", "canoe"], []], "Category")
    ['tide, canoe', 'tide, canoe #5', 'Category #6']
    """
    names: list[str] = []
    for group_id, telling in zip(ids, attentions, strict=True):
        name = compose(telling)
        names.append(name if name and name not in names else f"{name or kind} #{group_id}")
    return names
