"""Users and sites as rows of sparse matrices, staged on disk and read a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.shards import ShardedFrame, Shards
from attention_assets.engine.step import Build
from attention_assets.stages.attentions.weights import CORE_WEIGHT
from attention_assets.stages.profiles.settings import Profiles

BATCH = 100_000
"""Fixed, not taken from the memory setting: a matrix product may round differently for another batch size."""
SHORTEST_HOST_WORD = 4

# Whole numbers add up the same in any order. The floor keeps an owner whose searches are all very old.
_ONE = 10**9
_RECENCY = f"coalesce(greatest(pow(0.5, ($last_day - log_date) / $half_life::DOUBLE), 1e-6), 1) * {_ONE}"


@dataclass(frozen=True)
class Matrix:
    """Cells with `number` (the row), `position` (the column) and a value, in a shard for each batch of rows."""

    shards: Shards
    cells: ShardedFrame
    width: int
    value: str = "value"

    def read(self, numbers: np.ndarray) -> sparse.csr_array:
        """These consecutive rows."""
        first, last = int(numbers[0]), int(numbers[-1])
        cells = pl.concat(self.cells[shard] for shard in islice(self.shards, first // BATCH, last // BATCH + 1))
        cells = cells.filter(pl.col("number").is_between(first, last), pl.col(self.value) > 0)
        where = cells["number"].to_numpy() - first, cells["position"].to_numpy()
        return sparse.csr_array((cells[self.value].to_numpy(), where), shape=(len(numbers), self.width))


def stage(build: Build, owners: str, width: int, sql: str, **parameters: Any) -> Matrix:
    """`owners` is the table that numbers the rows."""
    shards = Shards(build, build.value(f"SELECT count(*) FROM {owners}") // BATCH + 1)
    cells = shards.send(sql, "number", np.arange(len(shards) + 1) * BATCH, **parameters)
    return Matrix(shards, cells, width)


def batches(count: int) -> Iterator[np.ndarray]:
    return (np.arange(start, min(start + BATCH, count)) for start in range(0, count, BATCH))


def number_users(build: Build) -> pl.DataFrame:
    """The table `numbered_users`. The order looks random, so the first users are a fair sample."""
    build.db.execute(
        """CREATE TEMP TABLE numbered_users AS
        SELECT user_id, searcher_id, (row_number() OVER (ORDER BY md5(user_id), user_id) - 1)::INTEGER AS number
        FROM searchers FULL JOIN (SELECT DISTINCT user_id FROM user_attentions) USING (user_id)"""
    )
    return build.frame("SELECT user_id FROM numbered_users ORDER BY number")


def number_sites(build: Build, most: int | None = None) -> pl.DataFrame:
    """The table `numbered_sites`, the most used first."""
    build.db.execute(
        """CREATE TEMP TABLE numbered_sites AS
        SELECT *, (row_number() OVER (ORDER BY users DESC, md5(site), site) - 1)::INTEGER AS number
        FROM clicked_sites QUALIFY number < coalesce($most::INTEGER, number + 1)""",
        {"most": most},
    )
    return build.frame("SELECT site, users FROM numbered_sites ORDER BY number")


def load_vocabulary(build: Build) -> pl.DataFrame:
    """The attentions that have vectors, which are the columns of the matrices below. Also the table `vocabulary`."""
    build.db.execute(
        """CREATE TEMP TABLE vocabulary AS
        SELECT position, attention, rarity, vector, attentions.users, keyword_id, keyword
        FROM attention_vectors JOIN attentions USING (attention) LEFT JOIN keywords USING (keyword_id)"""
    )
    return build.frame("FROM vocabulary ORDER BY position")


def user_attentions(build: Build) -> Matrix:
    """Counted from the searches, because the weights of `user_attentions` make half of a user's attentions equal."""
    return stage(
        build,
        "numbered_users",
        _vocabulary_size(build),
        f"""WITH said AS (
            SELECT number, position, ({_RECENCY})::BIGINT AS amount
            FROM search_keywords JOIN vocabulary USING (keyword_id) JOIN numbered_users USING (searcher_id)
            UNION ALL
            SELECT number, position, weight::BIGINT * {_ONE // CORE_WEIGHT}
            FROM user_attentions SEMI JOIN supplied_profiles USING (user_id, attention)
                JOIN vocabulary USING (attention) JOIN numbered_users USING (user_id)
        )
        -- Repeats add little: the range of a user's interests says more than a habit does.
        SELECT number, position, least(total, sqrt(sqrt(total)))::FLOAT AS value
        FROM (SELECT number, position, sum(amount) / {_ONE} AS total FROM said GROUP BY ALL)""",
        **_recency(build),
    )


def user_visits(build: Build) -> Matrix:
    """Users by sites: 1 for a visit, or less for an old one."""
    return stage(
        build,
        "numbered_users",
        build.value("SELECT count(*) FROM numbered_sites"),
        f"""SELECT u.number, s.number AS position, (max({_RECENCY}) / {_ONE})::FLOAT AS value
        FROM search_clicks JOIN numbered_sites s USING (site_id) JOIN numbered_users u USING (searcher_id)
        GROUP BY ALL""",
        **_recency(build),
    )


def site_attentions(build: Build, clicks_per_site: int, reach: str = "session_id") -> tuple[Matrix, Matrix]:
    """The attentions of the searches that led to each site, and those of all searches with the same `reach`.

    A busy site is judged by a sample of its clicks, and a user who keeps coming back does not count for many.
    """
    cells = stage(
        build,
        "numbered_sites",
        _vocabulary_size(build),
        f"""WITH sampled AS (
            SELECT number, {reach}, search_id AS clicked_search,
                ({_RECENCY} / sqrt(count(*) OVER (PARTITION BY number, searcher_id)))::BIGINT AS amount
            FROM search_clicks JOIN numbered_sites USING (site_id)
            WHERE hash(search_id) % clicks::UBIGINT < $most
        )
        SELECT number, position,
            ln(1 + sum(if(search_id = clicked_search, amount, 0)) / {_ONE})::FLOAT AS own,
            ln(1 + sum(amount) / {_ONE})::FLOAT AS around
        FROM search_keywords JOIN vocabulary USING (keyword_id) JOIN sampled USING ({reach}) GROUP BY ALL""",
        most=clicks_per_site,
        **_recency(build),
    )
    return replace(cells, value="own"), replace(cells, value="around")


def host_words(sites: pl.Series, vocabulary: pl.DataFrame) -> sparse.csr_array:
    """The keywords that each site's name spells, longest first; of a word's senses, the one with most users."""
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


def profiles(build: Build, kind: str) -> Matrix:
    """`user_profiles` or `site_profiles`. Columns go by the clusters' seeds, since ids depend on earlier builds."""
    return stage(
        build,
        f"numbered_{kind}s",
        build.value("SELECT count(*) FROM cluster_summaries"),
        f"""SELECT number, position, weight::FLOAT AS value FROM {kind}_profiles NATURAL JOIN numbered_{kind}s
        JOIN (SELECT cluster_id, (row_number() OVER (ORDER BY seed) - 1)::INTEGER AS position FROM cluster_summaries)
            USING (cluster_id)""",
    )


def _vocabulary_size(build: Build) -> int:
    return build.value("SELECT count(*) FROM vocabulary")


def _recency(build: Build) -> dict[str, Any]:
    return {"last_day": build.last_day, "half_life": build.settings[Profiles].half_life_days}
