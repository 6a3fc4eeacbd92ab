"""How each search ended, and how often each query fails beside what is usual in this log.

It leaves two temporary tables for the rest of the step: `rewordings` and `outcomes`. Until then, queries and users go
by 64-bit keys, and the searches wait in shards by query, so that each query is counted in one place.
"""

from datetime import date
from functools import partial, reduce

import numpy as np
import polars as pl

from attention_assets.engine.database import among, key_of
from attention_assets.engine.shards import Shard, ShardedFrame, Shards, shards_for
from attention_assets.engine.step import Build
from attention_assets.numerics.hashing import Keys
from attention_assets.stages.fixes.tables import REPHRASED_SEARCHES, USUAL_FAILURE
from attention_assets.stages.fixes.wording import compared, may_be_alike
from attention_assets.stages.ingest.tables import HAS_USER
from attention_assets.stages.topics.views import IS_FIT_EXAMPLE

AT_ONCE = 90
"""Seconds. A later search is no rewording."""
SAME_MEANING = 0.9
"""Two queries with a word in common and this cosine similarity are one need in other words."""
AGREEING_USERS, AGREEING_SHARE = 3, 0.25
"""If so many users, and this share of a query's, go on to the same query, that is a rewording whatever its words."""
LEAST_LOSS, CERTAINTY = 0.1, 1.96
"""A failing query loses this share of the searches that usually succeed, by a Wilson bound of so many deviations."""
LEAST_SUCCESS = 0.75
"""A query works if it succeeds at least this share as often as is usual."""
UNITS = 10**6
"""Shares of users are summed in whole millionths, which add up the same in any order."""
BYTES_PER_ROW = 300
"""The memory that a search takes while its shard is counted."""
MIXES = 8
"""A search may or may not come with a user, a count of results and a record of clicks."""

REASONS = ("no_result", "rephrased", "no_click")
SUMS = ", ".join(f"coalesce(sum({name}), 0)::BIGINT AS {name}" for name in ("searches", "failed", *REASONS))
"""SQL aggregates over rows with these counts."""
BY_REASON = ", ".join(
    [
        "sum(searches) FILTER (reason NOTNULL)::BIGINT AS failed",
        *(f"sum(searches) FILTER (reason = '{name}')::BIGINT AS {name}" for name in REASONS),
    ]
)
"""SQL aggregates over searches with a `reason`."""


def reason_sql(is_rephrased: str) -> str:
    """Why a search failed, or NULL. polars reads this too."""
    return f"""CASE WHEN results = 0 AND clicked IS NOT true THEN 'no_result' WHEN {is_rephrased} THEN 'rephrased'
        WHEN NOT clicked THEN 'no_click' END"""


def clicked_sql(build: Build, rows: str) -> str:
    """A column for clicks that is empty throughout says nothing."""
    return "clicked" if build.value(f"SELECT EXISTS (FROM {rows} WHERE clicked)") else "NULL::BOOLEAN"


def judge_searches(build: Build, days: list[date]) -> None:
    """Judge these days, taken by themselves."""
    rows = dict(build.frame(f"SELECT log_date, count(*) FROM cleaned_log WHERE {among(days)} GROUP BY 1").iter_rows())
    shards = shards_for(build, sum(rows.values()), BYTES_PER_ROW)
    ended, moves = _read_searches(shards, rows)
    reworded = _find_rewordings(shards, moves)
    by_user, usual = _count_by_user(shards, ended, reworded)
    _count_outcomes(shards, by_user, usual, days)


def _read_searches(shards: Shards, rows: dict[date, int]) -> tuple[ShardedFrame, str]:
    """Each search once, with the `other_key` of the query that its user typed at once, or 0; and SQL for the moves."""
    build, moves = shards.build, shards.new_frame()
    # A session lies within one day.
    batches = np.array_split(np.array(sorted(rows), object), min(len(shards), max(len(rows), 1)))
    columns = f"""session_id, search_id, query, {key_of("query")} AS key, {key_of("user_id")} AS user, searches,
        results, {HAS_USER} AS has_user, {clicked_sql(build, "window_log")} AS clicked, searched_at"""
    clicked, gap = pl.col("clicked"), pl.col("searched_at").shift(-1) - pl.col("searched_at")
    # Searches of the same instant have no known order, so the gap must be above 0.
    goes_on = gap.dt.total_microseconds().is_between(1, AT_ONCE * 10**6) & (pl.col("session_id").diff(-1) == 0)

    def read(batch: Shard) -> pl.DataFrame:
        days = batches[batch.number].tolist() if batch.number < len(batches) else []
        found = build.read(f"SELECT {columns} FROM cleaned_log WHERE is_first AND {among(days)}")
        found = found if found["search_id"].is_sorted() else found.sort("search_id")
        found = found.with_columns(
            other_key=pl.when(goes_on).then(pl.col("key").shift(-1)).otherwise(0),
            other_succeeded=pl.coalesce(clicked, pl.col("results") > 0, True).shift(-1),
        )
        moved = found.select("key", "other_key", "query", "user", "clicked", other=pl.col("query").shift(-1))
        moves[batch] = moved.filter(pl.col("other_key") != 0)
        return found.drop("session_id", "query", "searched_at").with_columns(shard=pl.col("key") % len(shards))

    def possible(batch: Shard) -> pl.DataFrame:
        found = moves[batch]
        may_be_respelt, may_overlap = may_be_alike(found["query"], found["other"])
        is_unclicked = found["clicked"].ne_missing(True).to_numpy()
        return found.with_columns(is_possible=may_be_respelt | may_overlap & is_unclicked)

    return shards.regroup(read), shards.collect(possible)


def _find_rewordings(shards: Shards, moves: str) -> ShardedFrame:
    """Make `reworded`: the pairs of a query and the next that are one need. Returns each `pair`, and if `respelt`."""
    shards.build.db.execute(
        f"""CREATE TEMP TABLE moves AS
        WITH unclicked AS (SELECT key, other_key FROM {moves} WHERE clicked IS NOT true
            GROUP BY ALL HAVING count(*) >= {AGREEING_USERS})
        SELECT key, other_key, any_value(query) AS query, any_value(other) AS other,
            count(DISTINCT user) FILTER (clicked IS NOT true) AS movers
        FROM {moves} WHERE is_possible OR (key, other_key) IN (FROM unclicked) GROUP BY ALL"""
    ).execute(
        f"""CREATE TEMP TABLE reworded AS
        WITH fitted AS (SELECT text, users, vector FROM text_vectors WHERE NOT supplied)
        SELECT key, other_key, query, other, respelt FROM {compared("moves")}
        LEFT JOIN fitted a ON a.text = query LEFT JOIN fitted b ON b.text = other
        WHERE respelt OR movers > 0 AND NOT other_item AND (
            nested OR movers >= greatest({AGREEING_USERS}, {AGREEING_SHARE} * coalesce(a.users, movers))
            OR shares_word
            AND round(list_cosine_similarity(a.vector::DOUBLE[], b.vector::DOUBLE[]), 6)
                BETWEEN {SAME_MEANING} AND 1);
        DROP TABLE moves"""
    )
    return shards.send(f"SELECT key % {len(shards)} AS shard, key, other_key, respelt FROM reworded")


def _count_by_user(shards: Shards, ended: ShardedFrame, reworded: ShardedFrame) -> tuple[ShardedFrame, np.ndarray]:
    """Make `rewordings`, with the users that each was `followed_by`. Returns `_by_user`, and the usual failed units.

    Searches that can show more kinds of failure show more failures, so each mix of `signals` has its own usual rate.
    """
    build, by_user, rewordings = shards.build, shards.new_frame(), shards.new_frame()
    # A click is a success, and what follows it a next item, unless the user only mends the spelling.
    reason = pl.sql_expr(reason_sql("respelt OR (respelt IS NOT NULL AND (clicked IS NOT true))"))

    def count(shard: Shard) -> np.ndarray:
        rows = ended[shard].join(reworded[shard], on=["key", "other_key"], how="left")
        ended.drop(shard)
        rows = rows.with_columns(reason=reason)
        moved = rows.select("search_id", "key", "other_key", "user", "reason", "other_succeeded", "respelt")
        rewordings[shard] = moved.drop_nulls(["respelt", "reason"])
        by_user[shard] = counted = _by_user(rows)
        signals = counted["signals"].to_numpy()
        return np.array(
            [_sums(signals, counted[name].to_numpy(), MIXES) for name in ("failed_units", "weight")], object
        )

    units, users = reduce(np.add, shards.map(count))
    found = shards.collect(lambda shard: rewordings[shard])
    build.db.execute(
        f"""CREATE TEMP TABLE rewordings AS
        SELECT query, other, count(DISTINCT user) AS followed_by FROM {found} JOIN reworded USING (key, other_key)
        WHERE other_succeeded GROUP BY ALL"""
    )
    build.insert(REPHRASED_SEARCHES, f"SELECT search_id FROM {found} WHERE reason = 'rephrased'")
    if build.is_fit:
        rate = units[1:].sum() / users[1:].sum() / UNITS if users[1:].any() else None
        build.insert(USUAL_FAILURE, "SELECT round($rate::DOUBLE, 6) AS usual_rate", rate=rate)
    return by_user, np.array(units // np.maximum(users, 1), np.int64)


def _by_user(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each query and user, who counts once for it, with the share of their searches that failed."""
    key, searches = rows["key"].to_numpy(), rows["searches"].to_numpy()
    known = [rows["has_user"], rows["results"].is_not_null(), rows["clicked"].is_not_null()]
    signals = sum(column.to_numpy().astype(np.int8) << bit for bit, column in enumerate(known))
    queries = Keys(key)
    pairs = Keys(rows["user"].to_numpy() + queries.numbers.astype(np.uint64))
    weight, mix = np.zeros(len(pairs), np.int64), np.zeros(len(pairs), np.int8)
    np.maximum.at(weight, pairs.numbers, searches)
    np.maximum.at(mix, pairs.numbers, signals)
    total = partial(_sums, pairs.numbers, count=len(pairs))
    judged = total(searches * (signals > 0))
    by_reason = np.array([total(searches * rows["reason"].eq_missing(name).to_numpy()) for name in REASONS])

    def units(some: np.ndarray) -> np.ndarray:
        return (weight * UNITS * (some / np.maximum(judged, 1))).astype(np.int64)

    return pl.DataFrame(dict(zip(REASONS, by_reason, strict=True))).with_columns(
        key=key[pairs.firsts],
        weight=weight,
        signals=mix,
        searches=judged,
        failed_units=units(by_reason.sum(axis=0)),
        plain_units=units(by_reason[:-1].sum(axis=0)),
    )


def _sums(group: np.ndarray, amounts: np.ndarray, count: int) -> np.ndarray:
    found = np.zeros(count, np.int64)
    np.add.at(found, group, amounts)
    return found


def _count_outcomes(shards: Shards, by_user: ShardedFrame, usual: np.ndarray, days: list[date]) -> None:
    """Make `outcomes`, with a row for each query that fails, is common, or is another's rewording."""
    build, least = shards.build, shards.build.settings.min_users
    targets = shards.send(f"SELECT DISTINCT other_key % {len(shards)} AS shard, other_key FROM reworded")

    def by_query(shard: Shard) -> pl.DataFrame:
        rows = by_user[shard]
        queries, weight, signals = Keys(rows["key"].to_numpy()), rows["weight"].to_numpy(), rows["signals"].to_numpy()
        amounts = {name: rows[name].to_numpy() for name in ("searches", *REASONS, "failed_units", "plain_units")}
        amounts |= {"users": weight, "judged_users": weight * (signals > 0), "expected_units": weight * usual[signals]}
        sums = pl.DataFrame({name: _sums(queries.numbers, values, len(queries)) for name, values in amounts.items()})
        sums = sums.with_columns(key=queries.distinct).with_columns(
            is_wanted=(pl.col("users") >= least) | pl.col("key").is_in(targets[shard].to_series().implode())
        )
        # However many of n users fail, the Wilson bound is at most n / (n + CERTAINTY ** 2).
        n = pl.col("judged_users")
        could_be_sure = n / (n + CERTAINTY**2) > pl.col("expected_units") / UNITS / n
        return sums.filter(pl.col("is_wanted") | (pl.col("plain_units") > 0) | could_be_sure)

    is_fit = IS_FIT_EXAMPLE if build.overrides.blocked_keywords else "true"
    build.db.execute(
        f"""CREATE TEMP TABLE kept AS
        WITH rates AS (
            SELECT *, nullif(judged_users, 0) AS n, failed_units / {UNITS} / n AS rate,
                expected_units / {UNITS} / n AS usual, {CERTAINTY} ** 2 / n AS doubt,
                (rate + doubt / 2 - sqrt(doubt * (rate * (1 - rate) + doubt / 4))) / (1 + doubt) AS at_least
            FROM {shards.collect(by_query)})
        SELECT key, users, n AS judged_users, searches, {" + ".join(REASONS)} AS failed, {", ".join(REASONS)},
            failed_units, 1 - rate AS success, round(n * (rate - usual), 2) AS lost,
            -- An empty page or a rewording is no matter of chance, as a missing click may be.
            coalesce(lost > 0 AND (at_least > usual + {LEAST_LOSS} * (1 - usual)
                OR 2 * plain_units > {UNITS} * n), false) AS fails,
            NOT fails AND coalesce(rate < 1 AND 1 - rate >= {LEAST_SUCCESS} * (1 - usual), true) AS works
        FROM rates WHERE fails OR is_wanted;
        CREATE TEMP TABLE outcomes AS
        SELECT *, {is_fit} AS is_fit FROM kept JOIN (
            SELECT DISTINCT ON (key) {key_of("query")} AS key, query FROM cleaned_log
            WHERE is_first AND {among(days)} AND key IN (SELECT key FROM kept)) USING (key)"""
    )


def describe(searches: int, with_clicks: int, unclicked: int, with_results: int, with_users: int) -> str:
    """What a log can show, from how many of its searches say each thing.

    >>> describe(10, 10, 4, 10, 10)
    'A search failed if it found nothing, was reworded at once or had no click.'
    """
    if not searches:
        return "There are no searches to judge."
    if with_clicks == searches and not unclicked:
        shown = "Only a search whose spelling was mended at once counts as failed." if with_users else ""
        return (
            " ".join(
                filter(None, ["Every search in this log has a click, so those that failed are missing from it.", shown])
            )
            + " To see them, export the searches without a click too."
        )
    signs = {"found nothing": with_results, "was reworded at once": with_users, "had no click": unclicked}
    fields = {"clicks": with_clicks, "result counts": with_results, "users": with_users}
    if not any(signs.values()):
        return "No search can be judged, as the log gives no clicks, result counts or users."
    sentences = [f"A search failed if it {_either([sign for sign, count in signs.items() if count])}."]
    if missing := [field for field, count in fields.items() if not count]:
        sentences.append(f"The log gives no {_either(missing)}, so other failures do not show.")
    sentences += [
        f"Only {count:,} of its {searches:,} searches come with {field}."
        for field, count in fields.items()
        if 0 < count < searches
    ]
    return " ".join(sentences)


def _either(items: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
