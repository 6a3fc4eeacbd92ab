"""Judging searched attentions by their company: filler and loosely tied ones stay out, and the rest get vectors."""

import numpy as np
import polars as pl

from attention_assets.interests.filters import Audiences
from attention_assets.interests.people import People
from attention_assets.interests.sessions import Company
from attention_assets.interests.vectors import DIMENSIONS, embed, focus, ties
from attention_assets.tables.attentions import ATTENTION_CONTEXTS

LEAST_ATTENTIONS = 3 * DIMENSIONS
"""With fewer, a log is too small to tell mixed company from the usual."""
COMMON_AUDIENCE = 20
"""The company of fewer users is too little to call an attention filler."""
STANDS_ALONE = 1 / 3
"""What is a whole search in this share of its searches is no filler."""
USUAL_SEARCHES, SEARCHES_BONUS, FOCUS_BONUS = 40, 0.2, 0.3
"""A tie counts for more the more its attention is searched, and the better it keeps to its subject."""


def judge_by_company(people: People, audiences: Audiences) -> None:
    """An attention that a profile supplies is taken as meant, and is not judged."""
    build, attentions = people.parts.build, people.attentions
    settings, ids = build.settings.attentions, np.flatnonzero(attentions.is_in & ~audiences.is_supplied)
    if not settings.use_company or len(ids) < LEAST_ATTENTIONS:
        return

    def drop(failed: np.ndarray, reason: str) -> None:
        attentions.keep(np.bincount(ids[failed], minlength=attentions.size) == 0, reason)

    build.progress("learning the company that attentions keep")
    audience, searches = audiences.users[ids], attentions.column("searches").to_numpy()[ids]
    company = Company(people, ids, audience)
    build.make_room()
    vectors = embed(company.in_search + company.in_session, audience, build.settings.seed)
    common = audience >= min(COMMON_AUDIENCE, np.quantile(audience, 0.9))
    focused = focus(company.in_search, vectors, common, build.each)
    attentions.focus[ids] = focused.round(3)
    filler = (audience >= COMMON_AUDIENCE) & (focused < settings.min_focus) & (company.alone < STANDS_ALONE * searches)
    drop(filler, f"filler: it goes with any subject (attentions.min_focus = {settings.min_focus})")

    tie = ties(company.in_session, vectors * ~filler[:, None], build.each)
    bonus = SEARCHES_BONUS * np.log(searches / USUAL_SEARCHES) + FOCUS_BONUS * (np.minimum(focused, 1.5) - 1)
    tie = np.where(tie > 0, np.maximum(tie + bonus, 0), 0).astype(np.float32)
    wanted = round(settings.min_coverage * build.value("SELECT sum(searches) FROM searchers"))
    loose = ~filler & (tie < min(settings.min_tie, company.highest_cut(tie, wanted)))
    drop(loose, f"loosely tied to any subject (attentions.min_tie = {settings.min_tie})")

    kept = ~filler & ~loose & vectors.any(axis=1)
    build.insert(ATTENTION_CONTEXTS, pl.DataFrame({"attention_id": ids[kept], "vector": vectors[kept]}))
