"""Judging searched attentions by their company: filler and loosely tied ones stay out, and the rest get vectors."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.interests.company import count_company
from attention_assets.interests.filters import drop
from attention_assets.interests.vectors import DIMENSIONS, embed, focus, ties
from attention_assets.memory import database_held_to
from attention_assets.step import Build
from attention_assets.tables.attentions import ATTENTION_CONTEXTS

LEAST_ATTENTIONS = 3 * DIMENSIONS
"""With fewer, a log is too small to tell mixed company from the usual."""
COMMON_AUDIENCE = 20
"""The company of fewer users is too little to call an attention filler."""
STANDS_ALONE = 1 / 3
"""What is a whole search in this share of its searches is no filler."""
USUAL_SEARCHES, SEARCHES_BONUS, FOCUS_BONUS = 40, 0.2, 0.3
"""A tie counts for more the more its attention is searched, and the better it keeps to its subject."""


class Searches(NamedTuple):
    """The attentions and clicked sites of each search, in order of user, session and search."""

    users: np.ndarray
    items: np.ndarray
    search_starts: np.ndarray
    session_starts: np.ndarray

    def lone_searches(self, attentions: int) -> np.ndarray:
        """For each attention, the searches that have no other."""
        is_attention = self.items < attentions
        sizes = np.add.reduceat(is_attention, self.search_starts[:-1], dtype=np.int32)
        alone = is_attention & np.repeat(sizes == 1, np.diff(self.search_starts))
        return np.bincount(self.items[alone], minlength=attentions)

    def highest_cut(self, scores: np.ndarray, wanted: int) -> float:
        """The highest score that so many searches reach with one of their attentions; 0 if there are too few."""
        with_sites = np.append(scores, 0).astype(np.float32)
        best = np.maximum.reduceat(with_sites[np.minimum(self.items, len(scores))], self.search_starts[:-1])
        if wanted > len(best):
            return 0.0
        return float(np.partition(best, -wanted)[-wanted]) if wanted else np.inf


def judge_by_company(build: Build) -> None:
    """An attention that a profile supplies is taken as meant, and is not judged."""
    settings = build.settings.attentions
    if not settings.use_company:
        return
    build.db.execute(
        """CREATE TEMP TABLE judged AS
        SELECT attention_id, count(*) AS audience, (row_number() OVER (ORDER BY attention_id) - 1)::INTEGER AS item
        FROM weights GROUP BY attention_id HAVING NOT bool_or(is_supplied)"""
    )
    judged = build.frame(
        "SELECT attention_id, audience, searches FROM judged JOIN attentions USING (attention_id) ORDER BY item"
    )
    ids, audience, searches = (column.to_numpy() for column in judged)
    if len(ids) < LEAST_ATTENTIONS:
        return
    build.progress("learning the company that attentions keep")
    log, lots = _read_searches(build, len(ids)), _lots(build)
    with database_held_to(build, 0.25), ThreadPoolExecutor(build.threads) as pool:
        in_search, in_session = pool.map(
            lambda starts, least: count_company(starts, log.users, log.items, lots, audience, least),
            [log.search_starts, log.session_starts],
            [1, 2],
        )
        vectors = embed(in_search + in_session, audience, build.settings.seed)
        focused = focus(in_search, vectors, audience >= min(COMMON_AUDIENCE, np.quantile(audience, 0.9)))
    common = audience >= COMMON_AUDIENCE
    filler = common & (focused < settings.min_focus) & (log.lone_searches(len(ids)) < STANDS_ALONE * searches)
    _drop(build, ids[filler], f"filler: it goes with any subject (attentions.min_focus = {settings.min_focus})")

    tie = ties(in_session[:, : len(ids)], vectors * ~filler[:, None])
    bonus = SEARCHES_BONUS * np.log(searches / USUAL_SEARCHES) + FOCUS_BONUS * (np.minimum(focused, 1.5) - 1)
    tie = np.where(tie > 0, np.maximum(tie + bonus, 0), 0).astype(np.float32)
    wanted = round(settings.min_coverage * build.value("SELECT count(DISTINCT search_id) FROM window_log"))
    affordable = log.highest_cut(tie, wanted)
    loose = ~filler & (tie < min(settings.min_tie, affordable))
    _drop(build, ids[loose], f"loosely tied to any subject (attentions.min_tie = {settings.min_tie})")

    kept = ~filler & ~loose & vectors.any(axis=1)
    build.insert(ATTENTION_CONTEXTS, pl.DataFrame({"attention_id": ids[kept], "vector": vectors[kept]}))
    build.db.register("focused", pl.DataFrame({"attention_id": ids, "value": focused.round(3)}).to_arrow())
    build.db.execute(
        "UPDATE attentions SET focus = value FROM focused WHERE focused.attention_id = attentions.attention_id"
    )


def _read_searches(build: Build, attentions: int) -> Searches:
    """Sites are numbered after the attentions. A site of one user connects nobody, and is left out."""
    batches = build.db.sql(
        """WITH sites AS (
            SELECT site, ($attentions + row_number() OVER (ORDER BY site) - 1)::INTEGER AS item
            FROM window_log WHERE site IS NOT NULL GROUP BY site HAVING min(user_id) < max(user_id)
        )
        SELECT user_number, session_id, search_id, item FROM searched JOIN judged USING (attention_id)
        UNION ALL
        SELECT user_number, session_id, search_id, item
        FROM window_log JOIN sites USING (site) JOIN numbered_users USING (user_id)
        ORDER BY user_number, session_id, search_id""",
        params={"attentions": attentions},
    ).to_arrow_reader()
    parts, last = [], [-1, -1]
    for batch in batches:
        users, sessions, searches, items = (column.to_numpy() for column in batch)
        parts.append((users, items, np.diff(searches, prepend=last[0]) != 0, np.diff(sessions, prepend=last[1]) != 0))
        last = [searches[-1], sessions[-1]]
    users, items, *firsts = map(np.concatenate, zip(*parts, strict=True))
    return Searches(users, items, *(np.append(np.flatnonzero(first), len(items)) for first in firsts))


def _lots(build: Build) -> np.ndarray:
    """Drawn from the id, so that the same users speak for an attention from one build to the next."""
    sql = "SELECT (md5_number(user_id) % 1000000)::DOUBLE / 1000000 FROM numbered_users ORDER BY user_number"
    return build.frame(sql).to_series().to_numpy(writable=True)


def _drop(build: Build, ids: np.ndarray, reason: str) -> None:
    build.db.register("dropped", pl.DataFrame({"attention_id": ids}).to_arrow())
    drop(build, "attention_id IN (FROM dropped)", reason)
