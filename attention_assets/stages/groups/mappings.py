"""The table `user_site_mappings`: the candidate sites, scored for a block of users at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from attention_assets.engine.step import Build
from attention_assets.numerics.sparse_rows import tf_idf
from attention_assets.numerics.vectors import unit, unpack
from attention_assets.stages.groups import matrices, recommender
from attention_assets.stages.groups.settings import Mappings
from attention_assets.stages.groups.tables import USER_SITE_MAPPINGS

CLICKS_PER_SITE = 500
ATTENTIONS_PER_SITE = 80
BLOCK = 256
"""Users scored at once: few enough that their scores stay in the processor's cache."""

Scorer = Callable[[slice], np.ndarray]


@dataclass(frozen=True)
class Users:
    ids: pl.Series
    attentions: sparse.csr_array
    visits: sparse.csr_array


def build_mappings(build: Build) -> None:
    settings = build.settings[Mappings]
    sites = matrices.number_sites(build, settings.candidates)["site"]
    if sites.is_empty():
        build.notes.append("`user_site_mappings` is empty because the log has no clicks.")
        return
    vocabulary, ids = matrices.load_vocabulary(build), matrices.number_users(build)["user_id"]
    rarity, all_sites = vocabulary["rarity"].to_numpy(), np.arange(len(sites))
    own, _ = matrices.site_attentions(build, CLICKS_PER_SITE, reach="search_id")
    site_attentions = recommender.strongest(tf_idf(own.read(all_sites), rarity), ATTENTIONS_PER_SITE)
    counts, visits = matrices.user_attentions(build), matrices.user_visits(build)
    if settings.method == "clicks":
        scorer_for = _by_clicks(unpack(vocabulary["vector"]), site_attentions)
    else:
        scorer_for = _by_distance(build, all_sites)

    with ThreadPoolExecutor(build.threads) as pool:
        for numbers in matrices.batches(len(ids)):
            users = Users(ids.gather(numbers), tf_idf(counts.read(numbers), rarity), visits.read(numbers))
            work = partial(_map_block, settings, users, scorer_for(numbers, users), site_attentions)
            found = pl.concat(pool.map(work, range(0, len(numbers), BLOCK)))
            build.insert(USER_SITE_MAPPINGS, _spelled_out(found, users.ids, sites, vocabulary["attention"]))
    if not build.value("SELECT count(*) FROM user_site_mappings"):
        limit = " nearer than mappings.max_distance" if settings.max_distance else ""
        build.notes.append(f"`user_site_mappings` is empty because no user has a profile with a site's{limit}.")


def _by_clicks(meanings: np.ndarray, site_attentions: sparse.csr_array) -> Callable[[np.ndarray, Users], Scorer]:
    """The first batch of users, which is a fair sample, trains the model."""
    sites_by_attention = site_attentions.T.tocsr()
    model, commonplace = None, None

    def scorer_for(_: np.ndarray, users: Users) -> Scorer:
        nonlocal model, commonplace
        vectors = unit(users.attentions @ meanings)
        commonplace = vectors.mean(axis=0) if commonplace is None else commonplace
        vectors = unit(vectors - commonplace)
        model = fitted = model or recommender.ClickModel.fit(users.visits, vectors)
        return lambda block: fitted.scores(
            users.visits[block], vectors[block], recommender.match(users.attentions[block], sites_by_attention)
        )

    return scorer_for


def _by_distance(build: Build, all_sites: np.ndarray) -> Callable[[np.ndarray, Users], Scorer]:
    site_profiles, user_profiles = matrices.profiles(build, "site").read(all_sites), matrices.profiles(build, "user")

    def scorer_for(numbers: np.ndarray, _: Users) -> Scorer:
        profiles = user_profiles.read(numbers)
        return lambda block: recommender.closeness(profiles[block], site_profiles)

    return scorer_for


def _map_block(
    settings: Mappings, users: Users, scorer: Scorer, site_attentions: sparse.csr_array, start: int
) -> pl.DataFrame:
    block = slice(start, start + BLOCK)
    scores, visits = scorer(block), users.visits[block]
    if settings.max_distance:
        user, site = np.nonzero(scores > -settings.max_distance)
    else:
        user, site = recommender.best(scores, visits, settings.per_user)
    return pl.DataFrame(
        {
            "user": user + start,
            "site": site,
            "score": scores[user, site],
            "visited": visits.astype(bool).toarray()[user, site],
            "interests": recommender.explain(users.attentions[block], site_attentions, user, site),
        }
    )


def _spelled_out(found: pl.DataFrame, users: pl.Series, sites: pl.Series, attentions: pl.Series) -> pl.DataFrame:
    positions = found["interests"].to_numpy()
    ends = np.concatenate([[0], np.cumsum((positions >= 0).sum(axis=1))])
    interests = pa.LargeListArray.from_arrays(ends, attentions.gather(positions[positions >= 0]).to_arrow())
    return found.select(
        "score",
        "visited",
        user_id=users.gather(found["user"]),
        site=sites.gather(found["site"]),
        interests=pl.Series(interests),
    )
