"""What groups and mappings know of a user or a site: their attentions, and the vector that these add up to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.shards import Shard
from attention_assets.engine.step import Build
from attention_assets.numerics.sparse_rows import tf_idf
from attention_assets.numerics.vectors import unit, unpack
from attention_assets.stages.attentions.weights import CORE_WEIGHT
from attention_assets.stages.profiles.owners import Sites, Users, positioned
from attention_assets.stages.profiles.searches import by_keyword, decay_sql

SHORTEST_HOST_WORD = 4
"""Keywords with fewer letters are not looked for in a site's name."""
DECAY_FLOOR = 1e-6
"""The least that an old search counts."""
FIXED_POINT = 10**9
"""A site's weights are summed as whole multiples of 1 / this, so that the order of the sum does not matter."""
STEPS_PER_UNIT = 2048
"""Unit vectors are rounded to this grid before a dense product. Its sums are then exact, whatever the batch."""
SUPPLIED = "FROM supplied_attentions"


@dataclass(frozen=True)
class Vocabulary:
    """The attentions that have vectors. The temporary table `vocabulary` has them too."""

    rows: pl.DataFrame
    """In order of `position`."""
    vectors: np.ndarray
    of_keyword: np.ndarray
    """The position of each keyword_id, or -1."""

    @classmethod
    def read(cls, build: Build) -> "Vocabulary":
        build.db.execute(
            """CREATE TEMP TABLE vocabulary AS SELECT position, attention, attention_id, rarity, users, keyword_id
            FROM attention_vectors JOIN attentions USING (attention)"""
        )
        vectors = build.frame("SELECT vector FROM attention_vectors ORDER BY position").to_series()
        of_keyword = by_keyword(build, "SELECT keyword_id, position FROM vocabulary WHERE keyword_id NOTNULL")
        return cls(build.frame("FROM vocabulary ORDER BY position").rechunk(), unpack(vectors), of_keyword)

    def __len__(self) -> int:
        return self.rows.height

    def by_rarity(self, amounts: sparse.csr_array) -> sparse.csr_array:
        return tf_idf(amounts, self.rows["rarity"].to_numpy())

    def mean(self, attentions: sparse.csr_array) -> np.ndarray:
        """Of the directions of these owners."""
        return unit(attentions @ self.vectors).sum(axis=0) / np.float32(max(attentions.shape[0], 1))

    def place(self, attentions: sparse.csr_array, mean: np.ndarray) -> np.ndarray:
        """Each owner's unit vector, less the `mean`: what all owners have in common tells none of them apart."""
        return unit(unit(attentions @ self.vectors) - mean)


def user_attentions(users: Users, vocabulary: Vocabulary) -> Callable[[Shard], sparse.csr_array]:
    """Users by attentions. It counts the searches, since `user_attentions` gives half of them the same weight."""
    searched = users.searches(vocabulary.of_keyword)
    supplied = users.send(f"{SUPPLIED} JOIN vocabulary USING (attention_id)", "position, weight")

    def of_shard(shard: Shard) -> sparse.csr_array:
        totals = users.counts(shard, searched(shard), len(vocabulary), DECAY_FLOOR)
        if (items := supplied[shard]).height:
            totals += users.matrix(shard, items, items["weight"].to_numpy() / CORE_WEIGHT, len(vocabulary))
        # A total above 1 is damped: the range of a user's interests says more than a habit does.
        totals.data = np.minimum(totals.data, np.sqrt(np.sqrt(totals.data))).astype(np.float32)
        return vocabulary.by_rarity(totals)

    return of_shard


def site_attentions(
    build: Build, sites: Sites, vocabulary: Vocabulary, clicks_per_site: int, context: str
) -> Callable[[Shard], tuple[sparse.csr_array, sparse.csr_array]]:
    """Sites by attentions, twice: of the searches that led to the site, and of all that share their `context` column.

    A busy site is judged by a sample of its clicks. A user's n clicks on a site count as sqrt(n).
    """
    weight = f"({decay_sql(build, floor=DECAY_FLOOR)})::DOUBLE * {FIXED_POINT}"
    build.db.execute(
        f"""CREATE TEMP TABLE sampled AS SELECT owner, searcher_id, {context}, search_id AS clicked_search,
            ({weight} / sqrt(count(*) OVER (PARTITION BY owner, searcher_id)))::BIGINT AS amount
        FROM search_clicks JOIN {sites.table} USING (site_id)
        WHERE hash(search_id) % clicks::UBIGINT < {clicks_per_site}"""
    )
    count = build.value("SELECT count(*) FROM sampled")
    found = sites.with_keywords("sampled", count, context, "amount, search_id = clicked_search AS is_own")

    def damped(shard: Shard, cells: pl.DataFrame) -> sparse.csr_array:
        totals = sites.matrix(shard, cells, cells["amount"].to_numpy(), len(vocabulary))
        totals.data = np.log1p(totals.data / FIXED_POINT).astype(np.float32)
        return totals

    def of_shard(shard: Shard) -> tuple[sparse.csr_array, sparse.csr_array]:
        cells = positioned(found[shard], vocabulary.of_keyword)
        return damped(shard, cells.filter("is_own")), damped(shard, cells)

    return of_shard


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


def stacked(matrices: Iterable[sparse.csr_array]) -> sparse.csr_array:
    """The rows of all shards, for a sample that is small enough to hold."""
    return sparse.vstack(list(matrices), format="csr")
