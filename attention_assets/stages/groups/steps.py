"""The steps `user_communities`, `site_categories` and `user_site_mappings`, and the matrices that they read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.shards import Shard, ShardedFrame, Shards
from attention_assets.engine.step import Build, Step
from attention_assets.engine.table import Table
from attention_assets.numerics.sparse_rows import strongest, tf_idf, unit_rows
from attention_assets.numerics.vectors import DIMENSIONS, unpack
from attention_assets.stages.attentions.tables import ATTENTIONS, USER_ATTENTIONS
from attention_assets.stages.attentions.weights import CORE_WEIGHT
from attention_assets.stages.groups import mappings, tables
from attention_assets.stages.groups.grouping import LISTED, Population, find_groups
from attention_assets.stages.groups.settings import Groups, Mappings
from attention_assets.stages.ingest.tables import CLEANED_LOG, HAS_USER, SUPPLIED_PROFILES
from attention_assets.stages.keywords.tables import (
    CLICKED_SITES,
    KEYWORDS,
    QUERY_KEYWORDS,
    SEARCH_CLICKS,
    SEARCH_KEYWORDS,
    SEARCHERS,
)
from attention_assets.stages.network.tables import ATTENTION_VECTORS
from attention_assets.stages.profiles.searches import decay_sql, lacks_users, numbered_users_sql
from attention_assets.stages.profiles.settings import Profiles
from attention_assets.stages.profiles.tables import SITE_PROFILES, USER_PROFILES
from attention_assets.stages.taxonomy.tables import CLUSTER_SUMMARIES, CLUSTERS, NUMBERED_CLUSTERS
from attention_assets.stages.vectors.stored import load_subjects
from attention_assets.stages.vectors.tables import CLICK_VECTORS, SUBJECT_VECTORS, WORD_VECTORS

BATCH = 100_000
"""Owners read at once. It does not follow the memory setting, since a product may round differently at another size."""
CLICKS_PER_CATEGORISED_SITE = 40
"""A site's category is judged from a sample of about this many of its clicks."""
CLICKS_PER_CANDIDATE = 500
"""A candidate for mappings is described from a sample of about this many of its clicks."""
ATTENTIONS_PER_CANDIDATE = 80
"""A candidate for mappings keeps this many of its strongest attentions."""
HOST_WEIGHT = 0.5
"""The weight of the words in a site's name, where its searches and their sessions weigh 1 each."""
SHORTEST_HOST_WORD = 4
"""Keywords with fewer letters are not looked for in a site's name."""
DECAY_FLOOR = 1e-6
"""The least that an old search counts."""
FIXED_POINT = 10**9
"""Weights are summed as whole multiples of 1 / this, so that the order of the sum does not matter."""


def build_user_communities(build: Build) -> None:
    vocabulary, users, settings = _read_vocabulary(build), _number_users(build), build.settings[Groups]
    if users.rows.is_empty() and lacks_users(build, tables.USER_COMMUNITIES):
        return
    counts, idf = _user_attentions(build, users, vocabulary), vocabulary.rows["rarity"].to_numpy()
    population = Population(
        owners=users.rows,
        batches=_batches(users.rows.height),
        attentions=lambda numbers: tf_idf(counts.read(numbers), idf),
        sample_weights=lambda _, attentions: np.log1p(np.diff(attentions.indptr)),
        profiles=_profiles(build, USER_PROFILES, users).read if settings.by == "profiles" else None,
        count=settings.communities,
        members=tables.USER_COMMUNITIES,
        vectors=tables.USER_VECTORS,
        group_kind="Community",
        if_empty="no user has an attention",
    )
    if (summaries := find_groups(build, population, vocabulary.rows)) is not None:
        build.insert(tables.COMMUNITIES, summaries.rename({"size": "users"}))


def build_site_categories(build: Build) -> None:
    vocabulary, sites, settings = _read_vocabulary(build), _number_sites(build), build.settings[Groups]
    own, around = _site_attentions(build, sites, vocabulary, CLICKS_PER_CATEGORISED_SITE, context="session_id")

    # Unlike a user's attentions these get no IDF, since it is the common words that say what kind of site it is.
    def attentions(numbers: np.ndarray) -> sparse.csr_array:
        host = unit_rows(host_words(sites.rows["site"].gather(numbers), vocabulary.rows))
        return unit_rows(own.read(numbers)) + unit_rows(around.read(numbers)) + HOST_WEIGHT * host

    subjects = load_subjects(build.frame)
    clicked = build.frame(f"SELECT number, vector FROM click_vectors JOIN {sites.table} USING (site) ORDER BY number")

    def query_vectors(numbers: np.ndarray) -> np.ndarray:
        rows = clicked.filter(pl.col("number").is_between(numbers[0], numbers[-1]))
        found = np.zeros((len(numbers), DIMENSIONS), np.float32)
        found[rows["number"].to_numpy() - numbers[0]] = subjects.lean(unpack(rows["vector"]))
        return found

    population = Population(
        owners=sites.rows,
        batches=_batches(sites.rows.height),
        attentions=attentions,
        sample_weights=lambda numbers, _: np.log1p(sites.rows["users"].to_numpy()[numbers]),
        profiles=_profiles(build, SITE_PROFILES, sites).read if settings.by == "profiles" else None,
        count=settings.categories,
        members=tables.SITE_CATEGORIES,
        vectors=tables.SITE_VECTORS,
        group_kind="Category",
        if_empty="the log has no clicks from a search with a keyword",
        query_vectors=query_vectors,
    )
    if (summaries := find_groups(build, population, vocabulary.rows)) is not None:
        top_sites = build.frame(
            f"""SELECT category_id, coalesce(min_by(site, number, {LISTED}) FILTER (s.users >= $least), []) AS top_sites
            FROM site_categories JOIN {sites.table} s USING (site) GROUP BY ALL""",
            least=build.settings.min_users,
        )
        summaries = summaries.join(top_sites, on="category_id", maintain_order="left")
        build.insert(tables.CATEGORIES, summaries.rename({"size": "sites"}))


def build_mappings(build: Build) -> None:
    settings = build.settings[Mappings]
    if lacks_users(build, tables.USER_SITE_MAPPINGS):
        return
    sites = _number_sites(build, settings.candidates)
    if sites.rows.is_empty():
        build.notes.append("`user_site_mappings` is empty because the log has no clicks on a site or item.")
        return
    vocabulary, users = _read_vocabulary(build), _number_users(build)
    idf, all_sites = vocabulary.rows["rarity"].to_numpy(), np.arange(sites.rows.height)
    own, _ = _site_attentions(build, sites, vocabulary, CLICKS_PER_CANDIDATE, context="search_id")
    site_attentions = strongest(tf_idf(own.read(all_sites), idf), ATTENTIONS_PER_CANDIDATE)
    counts, visits = _user_attentions(build, users, vocabulary), _user_visits(build, users, sites)
    scorer, profiles = None, None
    if settings.method == "distance":
        scorer = mappings.by_distance(_profiles(build, SITE_PROFILES, sites).read(all_sites))
        profiles = _profiles(build, USER_PROFILES, users)

    for numbers in _batches(users.rows.height):
        own_profiles = profiles.read(numbers) if profiles else sparse.csr_array((len(numbers), 0))
        batch = mappings.Users(tf_idf(counts.read(numbers), idf), visits.read(numbers), own_profiles)
        # The first batch is a fair sample, so the click model is fitted on it.
        scorer = scorer or mappings.by_clicks(batch, unpack(vocabulary.rows["vector"]), site_attentions)
        map_block = partial(mappings.map_users, settings, batch, scorer, site_attentions)
        found = pl.concat(build.each(map_block, range(0, len(numbers), mappings.BLOCK)))
        texts = users.rows["user_id"].gather(numbers), sites.rows["site"], vocabulary.rows["attention"]
        build.insert(tables.USER_SITE_MAPPINGS, mappings.spelled_out(found, *texts))
    if not build.value("SELECT count(*) FROM user_site_mappings"):
        limit = " nearer than mappings.max_distance" if settings.max_distance else ""
        build.notes.append(f"`user_site_mappings` is empty because no user has a profile with a site's{limit}.")


class _Axis(NamedTuple):
    """The users, sites or attentions that are the rows or the columns of a matrix."""

    table: str
    """A temporary table that gives each its `number`, or each attention its `position`."""
    rows: pl.DataFrame
    """The same things, in that order."""


def _number_users(build: Build) -> _Axis:
    """Every user, in an order that makes the first ones a fair sample."""
    numbered = numbered_users_sql(
        "SELECT DISTINCT user_id FROM user_attentions", shuffled=True, searchers=f"FROM searchers WHERE {HAS_USER}"
    )
    build.db.execute(f"CREATE TEMP TABLE numbered_users AS SELECT user_id, searcher_id, number FROM ({numbered})")
    return _Axis("numbered_users", build.frame("SELECT user_id FROM numbered_users ORDER BY number"))


def _number_sites(build: Build, most: int | None = None) -> _Axis:
    """The clicked sites, the most used first."""
    build.db.execute(
        """CREATE TEMP TABLE numbered_sites AS
        SELECT *, (row_number() OVER (ORDER BY users DESC, md5(site), site) - 1)::INTEGER AS number
        FROM clicked_sites QUALIFY number < coalesce($most::INTEGER, number + 1)""",
        {"most": most},
    )
    return _Axis("numbered_sites", build.frame("SELECT site, users FROM numbered_sites ORDER BY number"))


def _read_vocabulary(build: Build) -> _Axis:
    """The attentions that have vectors."""
    build.db.execute(
        """CREATE TEMP TABLE vocabulary AS
        SELECT position, attention, rarity, vector, attentions.users, keyword_id, keyword
        FROM attention_vectors JOIN attentions USING (attention) LEFT JOIN keywords USING (keyword_id)"""
    )
    return _Axis("vocabulary", build.frame("FROM vocabulary ORDER BY position"))


@dataclass(frozen=True)
class _Matrix:
    """A sparse matrix on disk, with a shard for each batch of rows."""

    cells: ShardedFrame
    width: int
    value: str = "value"
    """The column of the cells that holds their values."""

    @classmethod
    def of(cls, build: Build, owners: _Axis, width: int, cells: str) -> "_Matrix":
        """`cells` is a query for each cell's row (`number`), column (`position`) and value."""
        shards = Shards(build, owners.rows.height // BATCH + 1)
        return cls(shards.send(cells, "number", np.arange(len(shards) + 1) * BATCH), width)

    def read(self, numbers: np.ndarray) -> sparse.csr_array:
        """These consecutive rows."""
        first, last = int(numbers[0]), int(numbers[-1])
        cells = pl.concat(self.cells[Shard(batch)] for batch in range(first // BATCH, last // BATCH + 1))
        cells = cells.filter(pl.col("number").is_between(first, last), pl.col(self.value) > 0)
        where = cells["number"].to_numpy() - first, cells["position"].to_numpy()
        return sparse.csr_array((cells[self.value].to_numpy(), where), shape=(len(numbers), self.width))


def _batches(count: int) -> Iterator[np.ndarray]:
    return (np.arange(start, min(start + BATCH, count)) for start in range(0, count, BATCH))


def _user_attentions(build: Build, users: _Axis, vocabulary: _Axis) -> _Matrix:
    """Users by attentions. It counts the searches, since `user_attentions` gives half of them the same weight."""
    cells = f"""WITH amounts AS (
            SELECT number, position, ({_search_weight(build)})::BIGINT AS amount
            FROM search_keywords JOIN {vocabulary.table} USING (keyword_id) JOIN {users.table} USING (searcher_id)
            UNION ALL
            SELECT number, position, weight::BIGINT * {FIXED_POINT // CORE_WEIGHT}
            FROM user_attentions SEMI JOIN supplied_profiles USING (user_id, attention)
                JOIN {vocabulary.table} USING (attention) JOIN {users.table} USING (user_id)
        )
        -- A total above 1 is damped: the range of a user's interests says more than a habit does.
        SELECT number, position, least(total, sqrt(sqrt(total)))::FLOAT AS value
        FROM (SELECT number, position, sum(amount) / {FIXED_POINT} AS total FROM amounts GROUP BY ALL)"""
    return _Matrix.of(build, users, vocabulary.rows.height, cells)


def _user_visits(build: Build, users: _Axis, sites: _Axis) -> _Matrix:
    """Users by sites: the weight of the latest search that led there."""
    cells = f"""SELECT u.number, s.number AS position, (max({_search_weight(build)}) / {FIXED_POINT})::FLOAT AS value
        FROM search_clicks JOIN {sites.table} s USING (site_id) JOIN {users.table} u USING (searcher_id) GROUP BY ALL"""
    return _Matrix.of(build, users, sites.rows.height, cells)


def _site_attentions(
    build: Build, sites: _Axis, vocabulary: _Axis, clicks_per_site: int, context: str
) -> tuple[_Matrix, _Matrix]:
    """Sites by attentions, twice: of the searches that led to the site, and of all that share their `context` column.

    A busy site is judged by a sample of its clicks. A user's n clicks on a site count as sqrt(n).
    """
    cells = f"""WITH sampled AS (
            SELECT number, {context}, search_id AS clicked_search,
                ({_search_weight(build)} / sqrt(count(*) OVER (PARTITION BY number, searcher_id)))::BIGINT AS amount
            FROM search_clicks JOIN {sites.table} USING (site_id)
            WHERE hash(search_id) % clicks::UBIGINT < {clicks_per_site}
        )
        SELECT number, position,
            ln(1 + sum(if(search_id = clicked_search, amount, 0)) / {FIXED_POINT})::FLOAT AS own,
            ln(1 + sum(amount) / {FIXED_POINT})::FLOAT AS around
        FROM search_keywords JOIN {vocabulary.table} USING (keyword_id) JOIN sampled USING ({context}) GROUP BY ALL"""
    matrix = _Matrix.of(build, sites, vocabulary.rows.height, cells)
    return replace(matrix, value="own"), replace(matrix, value="around")


def _profiles(build: Build, profiles: Table, owners: _Axis) -> _Matrix:
    """Users or sites by clusters."""
    cells = f"""SELECT number, cluster AS position, weight::FLOAT AS value
        FROM {profiles.name} NATURAL JOIN {owners.table} JOIN ({NUMBERED_CLUSTERS}) USING (cluster_id)"""
    return _Matrix.of(build, owners, build.value("SELECT count(*) FROM cluster_summaries"), cells)


def _search_weight(build: Build) -> str:
    """SQL for what a search counts, in fixed point."""
    return f"({decay_sql(build, floor=DECAY_FLOOR)})::DOUBLE * {FIXED_POINT}"


def host_words(sites: pl.Series, vocabulary: pl.DataFrame) -> sparse.csr_array:
    """Sites by the keywords that their names spell. The longest match wins, in its sense with the most users."""
    spellings = (
        vocabulary.select("position", spelling=pl.col("keyword").str.replace_all(" ", ""))
        .filter(pl.col("spelling").str.len_chars() >= SHORTEST_HOST_WORD)
        .unique("spelling", keep="first", maintain_order=True)
        .sort(-pl.col("spelling").str.len_chars().cast(pl.Int32), "position")
    )
    found = (
        pl.DataFrame({"spelling": sites.str.extract_many(spellings["spelling"].implode(), leftmost=True)})
        .with_row_index()
        .explode("spelling")
        .join(spellings, on="spelling")
    )
    where = found["index"].to_numpy().astype(np.int32), found["position"].to_numpy()
    return sparse.csr_array((np.ones(found.height, np.float32), where), shape=(len(sites), vocabulary.height))


_NEEDED_BY_ALL = [
    CLEANED_LOG,
    SUPPLIED_PROFILES,
    QUERY_KEYWORDS,
    KEYWORDS,
    SEARCH_KEYWORDS,
    SEARCH_CLICKS,
    SEARCHERS,
    CLICKED_SITES,
    CLUSTERS,
    CLUSTER_SUMMARIES,
    USER_ATTENTIONS,
    ATTENTIONS,
    ATTENTION_VECTORS,
]

STEPS = [
    Step(
        [tables.USER_COMMUNITIES],
        build_user_communities,
        group="groups",
        needs=[*_NEEDED_BY_ALL, USER_PROFILES],
        companions=[tables.COMMUNITIES, tables.USER_VECTORS],
        settings=[Groups, Profiles, "min_users", "seed"],
    ),
    Step(
        [tables.SITE_CATEGORIES],
        build_site_categories,
        group="groups",
        needs=[*_NEEDED_BY_ALL, SITE_PROFILES, WORD_VECTORS, CLICK_VECTORS, SUBJECT_VECTORS],
        companions=[tables.CATEGORIES, tables.SITE_VECTORS],
        settings=[Groups, Profiles, "min_users", "seed"],
        needs_a_log=True,
    ),
    Step(
        [tables.USER_SITE_MAPPINGS],
        build_mappings,
        group="groups",
        needs=[*_NEEDED_BY_ALL, USER_PROFILES, SITE_PROFILES],
        settings=[Mappings, Profiles],
        needs_a_log=True,
    ),
]
