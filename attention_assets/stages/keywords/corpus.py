"""The log as shards of numbers on disk, and the corpus statistics that are counted over all of them.

A user is in one shard, so counts of users add up over the shards. A query may be in many shards, and the first of
them owns it. Queries and words are numbered in no fixed order, so no result may depend on their numbers.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from attention_assets.engine.shards import Shard, ShardedFrame, Shards, add_up, shards_for
from attention_assets.engine.step import Build
from attention_assets.language.spelling import Respeller
from attention_assets.language.tokens import Tokens, TypedTokens, Words, runs_at, tokenise_as_typed
from attention_assets.numerics.hashing import LONGEST_PHRASE, Keys, as_numbers, encoded, pair
from attention_assets.numerics.kernels import kernel
from attention_assets.stages.keywords.sense_scores import SenseScores, Usage, measure_usage, no_usage
from attention_assets.stages.keywords.senses import (
    ROLES,
    is_log_usable,
    is_query_understood,
    roles,
    spans_of_kept_queries,
    synset_view,
)
from attention_assets.stages.keywords.settings import Names, Senses
from attention_assets.stages.keywords.spans import SegmentedQueries, Vocabulary
from attention_assets.stages.keywords.tables import CLICKED_SITES, SEARCH_CLICKS
from attention_assets.stages.keywords.word_forms import Segmenter, segmenter_for

Result = TypeVar("Result")

BYTES_PER_ROW = 800
"""The memory that one row of the log needs while its shard is worked on, which sets the number of shards."""


class StoredTokens:
    """The `TypedTokens` of each shard's queries, on disk and without their `Words`."""

    def __init__(self, shards: Shards) -> None:
        self._frames = self._per_token, self._starts, self._piece, self._pieces = [shards.new_frame() for _ in range(4)]

    def store(self, shard: Shard, typed: TypedTokens) -> None:
        tokens = typed.tokens
        columns = {"word": tokens.word, "position": tokens.position, "query": tokens.query, "room": tokens.room}
        self._per_token[shard], self._starts[shard] = pl.DataFrame(columns), pl.DataFrame({"start": tokens.starts})
        self._piece[shard], self._pieces[shard] = pl.DataFrame({"piece": typed.piece}), typed.pieces

    def renumber(self, shard: Shard, old: Words, new: Words) -> None:
        """Number the tokens by a larger set of words."""
        rows = self._per_token[shard]
        self._per_token[shard] = rows.with_columns(word=new.keys.rows(old.joined.value)[rows["word"].to_numpy()])

    def load(self, shard: Shard, words: Words) -> Tokens:
        arrays = {column.name: column.to_numpy() for column in self._per_token[shard]}
        return Tokens(words=words, starts=self._starts[shard].to_series().to_numpy(), **arrays)

    def load_typed(self, shard: Shard, words: Words) -> TypedTokens:
        return TypedTokens(self.load(shard, words), self._piece[shard].to_series().to_numpy(), self._pieces[shard])

    def drop(self, shard: Shard) -> None:
        for frame in self._frames:
            frame.drop(shard)


@dataclass(frozen=True)
class Log:
    """The searches of the window. In these frames, a `query` number is a row of the same shard's `queries`."""

    shards: Shards
    words: Words
    """The distinct tokens of all shards."""
    tokens: StoredTokens
    users: ShardedFrame
    """searcher_id and user_id, in order."""
    queries: ShardedFrame
    """The distinct texts."""
    owned: ShardedFrame
    """For each query, whether this shard owns it."""
    searches: ShardedFrame
    """log_date, searcher_id, session_id, search_id and query, sorted by searcher and search."""
    searchers: ShardedFrame
    """Each distinct searcher_id and query, sorted by searcher."""
    clicks: ShardedFrame
    """Each distinct query and site_id, with its users."""
    query_senses: ShardedFrame
    """What `synset_map` says of the queries: query, first_word, synset and support."""

    @property
    def build(self) -> Build:
        return self.shards.build

    def map(self, work: Callable[["LogShard"], Result]) -> Iterator[Result]:
        return self.shards.map(lambda shard: work(LogShard(self, shard)))


class LogShard(Shard):
    """One shard of the log, with its tokens loaded."""

    def __init__(self, log: Log, shard: Shard) -> None:
        Shard.__init__(self, shard.number)
        self.log, self.tokens = log, log.tokens.load(shard, log.words)
        self.owned = log.owned[shard].to_series().to_numpy()

    def typed(self) -> TypedTokens:
        return self.log.tokens.load_typed(self, self.log.words)

    def owns(self, runs: pl.DataFrame) -> np.ndarray:
        """For each run, whether it counts in this shard when distinct queries are counted."""
        return self.owned[self.tokens.query[runs["first"].to_numpy()]]

    def count_users(self, first: np.ndarray, item: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct items and their distinct users, given that `item[k]` occurs at the token `first[k]`."""
        example, users = self.examples_and_users(first, item)
        return item[example], users

    def examples_and_users(self, first: np.ndarray, item: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `count_users`, with each distinct item given as its first index in `item`. `first` must be sorted."""
        items, (user, query) = Keys(item), (column.to_numpy() for column in self.log.searchers[self])
        user, query, starts, first, item = map(as_numbers, (user, query, self.tokens.starts, first, items.numbers))
        return items.firsts, _distinct_users(user, query, starts, first, item, len(items))


@dataclass(frozen=True)
class Corpus:
    """The log, segmented by WordNet, with its corpus statistics."""

    log: Log
    vocabulary: Vocabulary
    segmenter: Segmenter
    spans: ShardedFrame
    """WordNet's spans in each shard's tokens."""
    usage: Usage
    word_users: np.ndarray
    """The distinct users of each word."""
    occurrences: np.ndarray
    """The occurrences of each term in distinct queries."""
    queries: int
    understood: int
    """Those of the distinct `queries` that pass T_local."""

    @property
    def build(self) -> Build:
        return self.log.build

    def map(self, work: Callable[["CorpusShard"], Result]) -> Iterator[Result]:
        return self.log.shards.map(lambda shard: work(CorpusShard(self, shard)))

    def collect(self, work: Callable[["CorpusShard"], pl.DataFrame]) -> str:
        """As `Shards.collect`: SQL for all the rows that `work` returns."""
        return self.log.shards.collect(lambda shard: work(CorpusShard(self, shard)))


class CorpusShard(LogShard, SegmentedQueries):
    """One shard of the corpus, with its tokens and WordNet's spans loaded."""

    def __init__(self, corpus: Corpus, shard: Shard) -> None:
        LogShard.__init__(self, corpus.log, shard)
        SegmentedQueries.__init__(self, corpus.vocabulary, self.tokens, corpus.spans[shard])


class PhraseUsers:
    """The distinct users of each phrase that two or more users searched for.

    Phrases are counted by length, as in Apriori: one can have two users only if both phrases one word shorter in it do.
    """

    def __init__(self, corpus: Corpus) -> None:
        self._word_users = corpus.word_users
        self._by_length: dict[int, tuple[Keys, np.ndarray]] = {}
        for length in range(2, LONGEST_PHRASE + 1):
            counts = corpus.collect(partial(self._count, length))
            found = corpus.build.frame(
                f"SELECT phrase, sum(users)::INTEGER AS total FROM {counts} GROUP BY 1 HAVING total > 1"
            )
            users = np.append(found["total"].to_numpy(), np.int32(0))
            self._by_length[length] = Keys(found["phrase"].to_numpy()), users

    def of(self, phrase_hashes: np.ndarray, length: int) -> np.ndarray:
        """The users of these phrases of one length; 0 for a phrase with fewer than two."""
        keys, users = self._by_length[length]
        return users[keys.rows(phrase_hashes)]

    def starting_at(self, tokens: Tokens, length: int) -> np.ndarray:
        """For each token, the users of the phrase of this length that starts there."""
        if length == 1:
            return self._word_users[tokens.word]
        first, found = np.flatnonzero(tokens.room >= length), np.zeros(len(tokens.word), np.int32)
        found[first] = self.of(tokens.phrase_hashes(runs_at(first, length)), length)
        return found

    def _count(self, length: int, shard: LogShard) -> pl.DataFrame:
        repeated = self.starting_at(shard.tokens, length - 1) > 1
        first = np.flatnonzero(repeated & shard.tokens.before(repeated))
        phrase, users = shard.count_users(first, shard.tokens.phrase_hashes(runs_at(first, length)))
        return pl.DataFrame({"phrase": phrase, "users": users})


def read_log(build: Build) -> Log:
    """Read the window into shards. This numbers the sites, so it also writes `search_clicks` and `clicked_sites`."""
    shards = shards_for(build, build.value("SELECT count(*) FROM window_log"), BYTES_PER_ROW)
    users, rows, sites = _split_by_user(shards)
    queries, searches, searchers, clicks, shard_words = (shards.new_frame() for _ in range(5))
    tokens = StoredTokens(shards)

    def number_queries(shard: Shard) -> tuple[pl.DataFrame, np.ndarray]:
        """Returns the shard's rows of `search_clicks`, and each site once for each user who clicked it."""
        query, texts = encoded((found := rows[shard])["query"])
        found = found.with_columns(query=query).sort("searcher_id", "search_id")
        rows.drop(shard)
        searched = found.filter(pl.col("search_id").diff().ne_missing(0)).drop("site_id")
        clicked = found.drop_nulls("site_id")
        queries[shard], searches[shard], clicks[shard] = texts.to_frame(), searched, _users_by_query_and_site(clicked)
        searchers[shard] = _distinct(searched, "searcher_id", "query")
        tokens.store(shard, typed := tokenise_as_typed(texts))
        shard_words[shard] = typed.tokens.words.texts.to_frame("word")
        return clicked.drop("query"), _distinct(clicked, "site_id", "searcher_id")["site_id"].to_numpy()

    site_users = np.zeros(build.value(f"SELECT count(*) FROM {sites}"), np.int32)
    for search_clicks, visited in shards.map(number_queries):
        build.insert(SEARCH_CLICKS, search_clicks)
        np.add.at(site_users, visited, np.int32(1))
    build.db.register("site_users", pa.table({"users": site_users}))
    build.insert(CLICKED_SITES, f"FROM {sites} POSITIONAL JOIN site_users")

    all_words = shards.collect(lambda shard: shard_words[shard])
    words = Words(build.frame(f"SELECT DISTINCT word FROM {all_words}").to_series().rechunk())
    shards.visit(lambda shard: tokens.renumber(shard, Words(shard_words[shard].to_series()), words))
    all_queries = shards.collect(lambda shard: queries[shard].with_row_index("number"))
    owned, query_senses = _owned(shards, queries, all_queries), _query_senses(shards, all_queries)
    return Log(shards, words, tokens, users, queries, owned, searches, searchers, clicks, query_senses)


def respelt(log: Log, misspellings: pl.DataFrame) -> Log:
    """The log with its misspellings put right. The tokens of the given log are deleted, to free their disk space."""
    respeller, tokens = Respeller(log.words, misspellings), StoredTokens(log.shards)

    def respell(shard: Shard) -> None:
        tokens.store(shard, respeller.respell(log.tokens.load_typed(shard, log.words)))
        log.tokens.drop(shard)

    log.shards.visit(respell)
    return replace(log, words=respeller.words, tokens=tokens)


def build_corpus(log: Log) -> Corpus:
    """Segment every query, decide whether the log is usable, and learn the sense scores."""
    build, senses, names = log.build, log.build.settings[Senses], log.build.settings[Names]
    segmenter, spans = segmenter_for(log.words, senses), log.shards.new_frame()

    def segment(shard: LogShard) -> tuple[int, int]:
        found = segmenter.segment(shard.tokens)
        spans[shard] = spans_of_kept_queries(shard.tokens, found, senses)
        is_understood = is_query_understood(shard.tokens, found, senses.known_words)
        return int(shard.owned.sum()), int(is_understood[shard.owned].sum())

    queries, understood = map(sum, zip(*log.map(segment), strict=True))
    build.progress(f"weighing senses and names in {queries:,} distinct queries")
    if not (usable := is_log_usable(understood, queries, names.understood_queries)):
        segmenter = segmenter.emptied()
        for shard in log.shards:
            spans[shard] = spans[shard].clear()

    terms = segmenter.terms
    by_role = reduce(np.add, log.map(partial(_count_roles, spans, len(terms))))
    learns = usable and (names.learn or senses.method == "context")
    usage = measure_usage(build, segmenter) if learns else no_usage(terms)
    vocabulary = Vocabulary(log.words, SenseScores.learn(terms, by_role * learns, usage.fit), usable)
    return Corpus(log, vocabulary, segmenter, spans, usage, word_users(log), by_role.sum(axis=0), queries, understood)


def word_users(log: Log) -> np.ndarray:
    """The distinct users of each of the log's words."""

    def count(shard: LogShard) -> tuple[np.ndarray, np.ndarray]:
        return shard.count_users(np.arange(len(shard.tokens.word), dtype=np.int32), shard.tokens.word)

    return add_up(log.map(count), len(log.words)).astype(np.int32)


def _split_by_user(shards: Shards) -> tuple[ShardedFrame, ShardedFrame, str]:
    """Each shard's users; its rows of the log, with numbers for users and sites; and the name of a table of sites."""
    shards.build.db.execute(
        """CREATE TEMP TABLE users AS
        SELECT (row_number() OVER (ORDER BY user_id) - 1)::INTEGER AS searcher_id, user_id, count(*) AS size
        FROM window_log GROUP BY user_id ORDER BY searcher_id;
        CREATE TEMP TABLE sites AS
        SELECT (row_number() OVER (ORDER BY site) - 1)::INTEGER AS site_id, site, count(*) AS clicks
        FROM window_log WHERE site NOTNULL GROUP BY site ORDER BY site_id"""
    )
    bounds = shards.bounds(shards.build.frame("SELECT size FROM users").to_series().to_numpy())
    users = shards.send("SELECT searcher_id, user_id FROM users", "searcher_id", bounds)
    rows = """SELECT log_date, searcher_id, session_id, search_id, query, site_id
        FROM window_log JOIN users USING (user_id) LEFT JOIN sites USING (site)"""
    return users, shards.send(rows, "searcher_id", bounds), "sites"


def _users_by_query_and_site(clicks: pl.DataFrame) -> pl.DataFrame:
    pairs = Keys(pair(clicks["query"].to_numpy(), clicks["site_id"].to_numpy()))
    users = np.bincount(_distinct(clicks.with_columns(pair=pairs.numbers), "pair", "searcher_id")["pair"])
    return clicks.select("query", "site_id")[pairs.firsts].with_columns(users=users.astype(np.int32))


def _distinct(rows: pl.DataFrame, one: str, other: str) -> pl.DataFrame:
    return rows.select(one, other)[Keys(pair(rows[one].to_numpy(), rows[other].to_numpy())).firsts]


def _owned(shards: Shards, queries: ShardedFrame, all_queries: str) -> ShardedFrame:
    repeats = shards.send(
        f"""SELECT shard, number FROM {all_queries}
        JOIN (SELECT query, min(shard) AS owner FROM {all_queries} GROUP BY 1 HAVING count(*) > 1) USING (query)
        WHERE shard > owner"""
    )

    def mark(shard: Shard) -> pl.DataFrame:
        owned = np.ones(queries[shard].height, bool)
        owned[repeats[shard].to_series().to_numpy()] = False
        return pl.DataFrame({"owned": owned})

    return shards.store(mark)


def _query_senses(shards: Shards, all_queries: str) -> ShardedFrame:
    # The `context` method overrules a word's usual sense only where the query's other words support another.
    supported = "support > 0" if shards.build.settings[Senses].method == "context" else "true"
    return shards.send(
        f"""SELECT shard, number::INTEGER AS query, first_word, s.synset, support
        FROM (SELECT DISTINCT query, first_word, synset, support FROM synset_map
              WHERE log_date IN (FROM model_days) AND {supported}) m
        JOIN {synset_view(shards.build)} s ON s.name = m.synset JOIN {all_queries} USING (query)"""
    )


def _count_roles(spans: ShardedFrame, terms: int, shard: LogShard) -> np.ndarray:
    """For each role and term, its spans in the queries that the shard owns."""
    owned = (found := spans[shard]).filter(shard.owns(found))
    cells = roles(shard.tokens, owned) * np.int32(terms) + owned["term"].to_numpy()
    return np.bincount(cells, minlength=len(ROLES) * terms).reshape(len(ROLES), terms)


@kernel()
def _distinct_users(
    user: np.ndarray, query: np.ndarray, token_starts: np.ndarray, first: np.ndarray, item: np.ndarray, items: int
) -> np.ndarray:
    """Rows of `user` and `query` are sorted by user, so an item's user is new if it is not the item's latest."""
    starts, at = np.empty(len(token_starts), np.int32), 0
    for number in range(len(starts)):
        while at < len(first) and first[at] < token_starts[number]:
            at += 1
        starts[number] = at
    users, latest = np.zeros(items, np.int32), np.full(items, -1, np.int32)
    for row in range(len(user)):
        for at in range(starts[query[row]], starts[query[row] + 1]):
            if latest[item[at]] != user[row]:
                latest[item[at]] = user[row]
                users[item[at]] += 1
    return users
