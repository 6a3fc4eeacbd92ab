"""What a topic could be called: whatever describes most of its searches, and few others.

That is one of the log's own attentions, a general subject, or two of either.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from operator import add
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.engine.step import Build
from attention_assets.language.titles import as_title, in_a_title, joined
from attention_assets.numerics.sparse_rows import Matrix, incidence, scale, strongest
from attention_assets.numerics.vectors import blocks, unpack
from attention_assets.stages.topics.tagger import Leaves
from attention_assets.stages.vectors.stored import load_subjects, texts_of_attentions

LISTED = 10
PRECISION_POWER = 0.4
"""It matters more that a name covers its topic than that it covers nothing else."""
SUBJECT, LONGER, PAIR, NO_NOUN = 1.1, 1.1, 0.7, 0.3
"""Factors of a score: for a general subject, each further word, two names in one, and a verb or an adjective."""
OWN_SITE, OTHER_SITE = 1.3, 0.01
"""And for a site's name, on a topic that is mostly searches for sites and on one that is not."""
COMMON_SUBJECT = 0.15
LEAST_OF_A_PAIR = 0.2
SITE_QUERY_WEIGHT = 0.25
"""Of a query that only names a site, among queries about a subject."""
Amount = TypeVar("Amount", float, np.ndarray)


class Candidate(NamedTuple):
    topic: int
    """Its row."""
    score: float
    name: str
    users: int | None
    """The fewest users of an attention in it."""
    share: float = 0
    """Of the topic's queries that it describes; 0 for two names in one."""
    is_proper: bool = False
    """Whether it is a searched name, such as a brand."""


class TopicTexts:
    """The queries that each topic is given, and its supplied items. Matrices have a row for each topic."""

    def __init__(self, build: Build, topics: pl.DataFrame, members: pl.DataFrame, centres: pl.DataFrame) -> None:
        """`topics` has topic_id, in order, and parent_id. `members` has each attention's leaf."""
        self._ids, self._above, self._subjects = (
            topics["topic_id"].to_numpy(),
            _above(topics),
            load_subjects(build.frame),
        )
        self._attentions = attentions = _usable(build).join(members, on="attention", how="left", maintain_order="left")
        texts, having = texts_of_attentions(build, attentions["attention"])
        self._vectors = unpack(texts["vector"])
        own = texts.select(attention="text").join(members, on="attention", how="left", maintain_order="left")
        leaf = own["topic_id"].zip_with(
            texts["supplied"], Leaves(centres, self._subjects).place(self._vectors)["topic_id"]
        )
        # More than 0 where most searches only name a site.
        for_sites = np.where(texts["names_a_site"], 1, -1) * texts["searches"].to_numpy()
        in_leaves, users = self._by_leaf(leaf), texts["users"].to_numpy()
        site_weights = np.where((in_leaves @ for_sites > 0) @ in_leaves > 0, users, SITE_QUERY_WEIGHT * np.sqrt(users))
        self._of_leaves = scale(in_leaves, columns=np.where(texts["names_a_site"], site_weights, np.sqrt(users)))
        self._members = self._by_leaf(attentions["topic_id"])

        # Each member stands for itself as well, faintly, so that a topic without texts can be named.
        faint = scale(self._members, columns=1e-4 * attentions["users"].to_numpy())
        self._texts = Matrix(self._above @ sparse.hstack([self._of_leaves, faint]))
        self._having = Matrix(sparse.vstack([having, sparse.eye_array(attentions.height)]))
        self._covered, self._totals = Matrix(self._texts @ self._having), self._texts.sum(axis=1)
        self._overall = self._covered.max(axis=0).toarray() if attentions.height else np.zeros(0)

        is_site_name, is_site_topic = for_sites @ having > 0, self._above @ (in_leaves @ for_sites) > 0
        cells = self._covered.tocoo()
        factors = attentions["aptness"].to_numpy()[cells.col]
        factors = factors * np.where(
            is_site_name[cells.col], np.where(is_site_topic[cells.row], OWN_SITE, OTHER_SITE), 1
        )
        self._factors = Matrix((factors, cells.coords), cells.shape)
        self._scores = Matrix(self._scored(self._covered, self._overall).multiply(self._factors))

    def telling(self) -> pl.DataFrame:
        """The rows of `topic_attentions`: each topic's best members."""
        cells = strongest(Matrix(self._scores.multiply(self._above @ self._members)), LISTED).tocoo()
        rows = self._attentions.select("attention", "users")[cells.col]
        rows = rows.with_columns(topic_id=self._ids[cells.row]).sort("topic_id", pl.Series(-cells.data), "attention")
        return rows.with_columns(rank=1 + pl.int_range(pl.len()).over("topic_id"))

    def attention_names(self, word_users: dict[str, int]) -> Iterator[Candidate]:
        """Each topic's best attentions, and the best of them beside those that cover most of the rest."""
        best = strongest(self._scores, LISTED)
        if not best.nnz:
            return
        users, titles = self._attentions["users"].to_list(), {}
        for column in np.unique(best.indices).tolist():
            attention, synset, is_searched = self._attentions.row(column)[:3]
            titles[column] = in_a_title(attention, synset, word_users) if is_searched else attention
        is_proper = (self._attentions["is_searched"] & self._attentions["synset"].is_null()).to_list()
        for topic, column, score, share in self._with_shares(best, self._covered):
            yield Candidate(topic, score, as_title(titles[column]), users[column], share, is_proper[column])

        first, texts = best.argmax(axis=1), self._texts.tocoo()
        left = texts.data * (self._having[texts.col, first[texts.row]] == 0)
        rest = Matrix(Matrix((left, texts.coords), texts.shape) @ self._having)
        is_apt = Matrix(self._factors >= 1)
        firsts = self._covered[np.arange(len(first)), first]
        for topic, other, added in _cells(strongest(Matrix(rest.multiply(best.sign()).multiply(is_apt)), 3)):
            one, covered = first[topic], firsts[topic] + added
            if added >= LEAST_OF_A_PAIR * covered and (name := joined(titles[one], titles[other])):
                score = _score(covered, self._totals[topic], self._overall[one] + self._overall[other])
                yield Candidate(topic, PAIR * score, name, min(users[one], users[other]))

    def subject_names(self) -> Iterator[Candidate]:
        """Each topic's best general subjects, alone and in pairs."""
        titles, broad = (self._subjects.rows[name].to_numpy() for name in ("title", "broad"))
        if not len(titles):
            return
        leaves = np.flatnonzero(np.diff(self._of_leaves.indptr))
        texts = sparse.csc_array(self._of_leaves[leaves])
        by_leaf = reduce(
            add, (texts[:, run] @ self._subjects.describing(self._vectors[run]) for run in blocks(texts.shape[1]))
        )
        covered, overall = self._above[:, leaves] @ Matrix(by_leaf), by_leaf.sum(axis=0)
        # A subject of much of the log, such as its trade, is no name for a small part of that.
        is_common = overall[covered.indices] > COMMON_SUBJECT * self._totals.max()
        covered.data[is_common & (2 * covered.data < overall[covered.indices])] = 0
        covered.eliminate_zeros()
        best: dict[int, list[tuple[float, int]]] = {}
        for topic, column, score, share in self._with_shares(strongest(self._scored(covered, overall), 4), covered):
            best.setdefault(topic, []).append((-score, column))
            yield Candidate(topic, SUBJECT * score, titles[column], None, share)
        for topic, found in best.items():
            shares = covered[[topic]].toarray()[0]
            for (_, one), (_, other) in combinations(sorted(found), 2):
                both = shares[one] + shares[other] * (1 - shares[one] / self._totals[topic])
                name = joined(_first_half(titles[one]), _first_half(titles[other]))
                is_within = titles[one] == broad[other] or titles[other] == broad[one]
                if name and not is_within and both - max(shares[one], shares[other]) >= LEAST_OF_A_PAIR * both:
                    score = _score(both, self._totals[topic], overall[one] + overall[other])
                    yield Candidate(topic, SUBJECT * PAIR * score, name, None)

    def _with_shares(self, scores: Matrix, covered: Matrix) -> Iterator[tuple[int, int, float, float]]:
        cells = scores.tocoo()
        shares = (covered[cells.row, cells.col] / self._totals[cells.row]).tolist() if cells.nnz else []
        return ((*cell, share) for cell, share in zip(_cells(scores), shares, strict=True))

    def _by_leaf(self, leaf: pl.Series) -> Matrix:
        placed = leaf.is_not_null().arg_true().to_numpy().astype(np.int32)
        return incidence(np.searchsorted(self._ids, leaf.drop_nulls().to_numpy()), placed, (len(self._ids), len(leaf)))

    def _scored(self, covered: Matrix, overall: np.ndarray) -> Matrix:
        cells = covered.tocoo()
        return Matrix((_score(cells.data, self._totals[cells.row], overall[cells.col]), cells.coords), cells.shape)


def _score(covered: Amount, total: Amount, overall: Amount) -> Amount:
    """Recall times a power of precision."""
    return covered / total * (covered / overall) ** PRECISION_POWER


def _cells(matrix: Matrix) -> Iterator[tuple[int, int, float]]:
    cells = matrix.tocoo()
    return zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True)


def _first_half(title: str) -> str:
    """As it stands in a pair: `Home and garden` with `Tools` is `Home and tools`."""
    half = title.partition(" and ")[0]
    return half if any(letter.isupper() for letter in half[1:]) else half.lower()


def _above(topics: pl.DataFrame) -> Matrix:
    """1 where the row's topic is the column's, or lies above it."""
    ids, children = topics["topic_id"].to_numpy(), topics.with_row_index().drop_nulls("parent_id")
    parents = incidence(np.searchsorted(ids, children["parent_id"]), children["index"].to_numpy(), (len(ids),) * 2)
    found = step = Matrix(sparse.eye_array(len(ids)))
    while (step := parents @ step).nnz:
        found = found + step
    return found


def _usable(build: Build) -> pl.DataFrame:
    """The attentions that may be shown, and how apt each is as a name."""
    return build.frame(
        f"""SELECT attention, a.synset, keyword NOTNULL AS is_searched, a.users,
            if(a.synset NOT LIKE '%.n.%', {NO_NOUN}, 1)
                * pow({LONGER}, least(len(split(coalesce(keyword, ''), ' ')) - 1, 2)) AS aptness
        FROM attentions a LEFT JOIN keywords USING (attention) WHERE a.users >= $least ORDER BY attention""",
        least=build.settings.min_users,
    )
