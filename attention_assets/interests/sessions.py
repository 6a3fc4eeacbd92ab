"""Gathering, a part of the users at a time, what their searches and sessions show of the attentions to be judged."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.interests.company import count_company
from attention_assets.interests.people import People
from attention_assets.parts import Part
from attention_assets.senses.searches import translated

_LEAST_USERS = {"in_search": 1, "in_session": 2}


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

        self.alone, pairs, width = np.zeros(len(ids), np.int64), np.zeros(len(ids), np.int64), len(ids)
        for alone, its_pairs, its_width in people.parts.map(self._count):
            self.alone, pairs, width = self.alone + alone, pairs + its_pairs, max(width, its_width)
        blocks = [*pairwise(np.unique(people.parts.bounds(pairs)))]
        self.in_search, self.in_session = (
            sparse.vstack([*build.each(partial(self._add_up, name, width), blocks)], format="csr")
            for name in _LEAST_USERS
        )

    def highest_cut(self, scores: np.ndarray, wanted: int) -> float:
        return highest_cut(self._people.parts.map(lambda part: _searched(part).best_scores(scores)), wanted)

    def _count(self, part: Part) -> tuple[np.ndarray, np.ndarray, int]:
        """Returns each attention's lone searches and pairs, and the number of items."""
        searched = self._people.searched(part, "session_id, search_id")
        clicked = self._people.clicked(part, "site_id, session_id, search_id")
        both = [
            translated(searched, "attention_id", self._attention_item, "item"),
            translated(clicked, "site_id", self._site_item, "item"),
        ]
        rows = pl.concat(both).sort("user_number", "search_id")
        users, items = (rows[name].to_numpy(writable=True) for name in ("user_number", "item"))
        part["items"] = rows.select("item", opens=pl.col("search_id").diff().ne_missing(0))
        pairs = np.zeros(len(self._audience), np.int64)
        for name, group in zip(_LEAST_USERS, ("search_id", "session_id"), strict=True):
            starts = np.flatnonzero(np.diff(rows[group].to_numpy(), prepend=-1, append=-2)[: len(items) + 1])
            counts = count_company(starts, users, items, self._lots, self._audience)
            cells = counts.tocoo()
            part[name] = pl.DataFrame({"row": cells.row, "column": cells.col, "users": cells.data})
            pairs += np.diff(counts.indptr)
        return _searched(part).lone_searches(len(pairs)), pairs, int(items.max(initial=0)) + 1

    def _add_up(self, name: str, width: int, rows: tuple[int, int]) -> sparse.csr_array:
        counted = (part[name] for part in self._people.parts)
        cells = pl.concat(
            frame[slice(*np.searchsorted(frame["row"].to_numpy(), np.array(rows, np.int32)))] for frame in counted
        )
        row, column, users = (cells[name].to_numpy() for name in cells.columns)
        total = sparse.csr_array((users, (row - np.int32(rows[0]), column)), shape=(rows[1] - rows[0], width))
        total.data[total.data < _LEAST_USERS[name]] = 0
        total.eliminate_zeros()
        return total.copy()


def highest_cut(best_scores: Iterable[pl.DataFrame], wanted: int) -> float:
    """The highest score that so many searches reach with one of their attentions; 0 if there are too few."""
    falling = pl.concat(best_scores).cast({"searches": pl.Int64}).sort("score", descending=True)
    enough = falling.filter(pl.col("searches").cum_sum() >= wanted)["score"]
    return (enough[0] if len(enough) else 0.0) if wanted else np.inf


def _searched(part: Part) -> Searched:
    rows = part["items"]
    return Searched(rows["item"].to_numpy(), np.flatnonzero(rows["opens"].to_numpy()))
