"""Gathering, a part of the users at a time, what their searches and sessions show of the attentions to be judged."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.interests.company import SAMPLED_USERS, count_company
from attention_assets.interests.people import People
from attention_assets.parts import Part
from attention_assets.senses.searches import translated


class Searched(NamedTuple):
    """The items of some searches: attentions, and numbered after those, clicked sites."""

    items: np.ndarray
    starts: np.ndarray
    """Where each search's items start."""

    def lone_searches(self, attentions: int) -> np.ndarray:
        """For each attention, the searches that have no other."""
        is_attention = self.items < attentions
        sizes = np.add.reduceat(is_attention, self.starts, dtype=np.int32)
        alone = is_attention & np.repeat(sizes == 1, np.diff(self.starts, append=len(self.items)))
        return np.bincount(self.items[alone], minlength=attentions)

    def best_scores(self, scores: np.ndarray) -> pl.DataFrame:
        """How many `searches` have each `score` as the best of their attentions."""
        best = np.maximum.reduceat(np.append(scores, np.float32(0))[np.minimum(self.items, len(scores))], self.starts)
        return pl.Series("score", best).value_counts(name="searches")


class Company:
    """Its matrices have a row for each of the attentions `ids`, and count the users who had it with each item."""

    def __init__(self, people: People, ids: np.ndarray, audience: np.ndarray) -> None:
        self._people, self._audience, build = people, audience, people.parts.build
        self._attention_item = np.full(people.attentions.size, -1, np.int32)
        self._attention_item[ids] = np.arange(len(ids))
        # A site of one user connects nobody.
        is_shared = build.frame("SELECT users > 1 FROM clicked_sites ORDER BY site_id").to_series().to_numpy()
        self._site_item = np.where(is_shared, len(ids) + np.cumsum(is_shared) - 1, -1).astype(np.int32)
        # Drawn from the id, so that the same users speak for an attention from one build to the next.
        lots = "SELECT (md5_number(user_id) % 1000000)::DOUBLE / 1000000 FROM numbered_users ORDER BY user_number"
        self._lots = build.frame(lots).to_series().to_numpy(writable=True)

        self.alone, self._width = np.zeros(len(ids), np.int64), len(ids)
        for alone, width in people.parts.map(self._read):
            self.alone, self._width = self.alone + alone, max(self._width, width)
        self.in_search, self.in_session = self._count("opens_search", least=1), self._count("opens_session", least=2)

    def highest_cut(self, scores: np.ndarray, wanted: int) -> float:
        return highest_cut(self._people.parts.map(lambda part: _searched(part).best_scores(scores)), wanted)

    def _read(self, part: Part) -> tuple[np.ndarray, int]:
        """Keeps the frame `items`. Returns each attention's lone searches, and the number of items."""
        searched = self._people.searched(part, "session_id, search_id")
        clicked = self._people.clicked(part, "site_id, session_id, search_id")
        both = [
            translated(searched, "attention_id", self._attention_item, "item"),
            translated(clicked, "site_id", self._site_item, "item"),
        ]
        rows = pl.concat(both).sort("user_number", "search_id")
        opens = {f"opens_{group}": pl.col(f"{group}_id").diff().ne_missing(0) for group in ("search", "session")}
        part["items"] = rows.select("user_number", "item", **opens)
        return _searched(part).lone_searches(len(self._audience)), int(rows["item"].to_numpy().max(initial=0)) + 1

    def _count(self, opens: str, least: int) -> sparse.csr_array:
        """Counted for a part of the users at a time, and then added up for a part of the attentions at a time."""
        parts = self._people.parts
        bounds = parts.bounds(np.minimum(self._audience, SAMPLED_USERS))

        def count(part: Part) -> pl.DataFrame:
            rows = part["items"]
            users, items = (rows[name].to_numpy(writable=True) for name in ("user_number", "item"))
            starts = np.append(np.flatnonzero(rows[opens].to_numpy()), len(items))
            cells = count_company(starts, users, items, self._lots, self._audience).tocoo()
            return pl.DataFrame({"row": cells.row, "column": cells.col, "users": cells.data})

        def add_up(part: Part) -> sparse.csr_array:
            first, end = bounds[part.number : part.number + 2].tolist()
            row, column, users = (each.to_numpy() for each in part["company"])
            total = sparse.csr_array((users, (row - first, column)), shape=(end - first, self._width))
            total.data[total.data < least] = 0
            total.eliminate_zeros()
            return total.copy()

        parts.regroup("company", count, "row", bounds)
        return sparse.vstack([*parts.map(add_up)], format="csr")


def highest_cut(best_scores: Iterable[pl.DataFrame], wanted: int) -> float:
    """The highest score that so many searches reach with one of their attentions; 0 if there are too few."""
    falling = pl.concat(best_scores).cast({"searches": pl.Int64}).sort("score", descending=True)
    enough = falling.filter(pl.col("searches").cum_sum() >= wanted)["score"]
    return (enough[0] if len(enough) else 0.0) if wanted else np.inf


def _searched(part: Part) -> Searched:
    rows = part["items"]
    return Searched(rows["item"].to_numpy(), np.flatnonzero(rows["opens_search"].to_numpy()))
