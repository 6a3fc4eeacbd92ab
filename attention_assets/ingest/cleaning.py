"""From a log's rows to sessions and searches, and the reason for each row that is left out.

Every rule looks at one user's day at most, so a day comes out the same whichever days are cleaned with it.
"""

import polars as pl

from attention_assets.settings.ingest import Cleaning

IDS_PER_DAY = 10**10

_EMAIL = r"[\w.+-]@[\w-]+\.\pL{2}"
_ADDRESS = r"(?:^| )(?:https?:|www\.)|\w\.(?:com|net|org|edu|gov|mil|info|biz|[a-z]{2})(?:$|[/ ])"
_QUERY, _TIME, _SITE = pl.col("query"), pl.col("searched_at"), pl.col("site")


def clean(rows: pl.DataFrame, rules: Cleaning, blocked_users: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The kept and the rejected rows, of whole days.

    `rows` has the columns of `raw_log`, with `query` normalised, and `site` and `blocked_site` in place of `click`.
    """
    rejected = []

    def without(frame: pl.DataFrame, reasons: dict[str, pl.Expr]) -> pl.DataFrame:
        judged = frame.with_columns(reason=pl.coalesce(pl.when(test).then(pl.lit(r)) for r, test in reasons.items()))
        rejected.append(judged.select("log_date", "file", "line", "reason").drop_nulls("reason"))
        return frame.filter(judged["reason"].is_null())

    rows = without(_join_clicks(rows), _unusable(rules, blocked_users))
    # The rules from here on rely on this order.
    rows = rows.sort("log_date", "user_id", "searched_at", "query", "file", "line")
    rows = rows.with_columns(user_day=(_changes("log_date") | _changes("user_id")).cum_sum())
    if rules.robot_queries:
        rows = without(rows, {"robot": _is_robot(rows, rules.robot_queries)})
    rows = _with_searches(_with_sessions(rows, rules.session_minutes))
    rows = without(rows, _surplus(rules))
    return rows.drop("user_day", "blocked_site"), pl.concat(rejected)


def _join_clicks(rows: pl.DataFrame) -> pl.DataFrame:
    """A click recorded apart from its search takes user, query and time from the nearest search with its id."""
    has_id, is_click = pl.col("query_id").is_not_null(), _SITE.is_not_null() | pl.col("blocked_site")
    clicks = rows.filter(has_id & is_click).sort("searched_at")
    if clicks.is_empty():
        return rows.drop("query_id")
    searches = (
        rows.filter(has_id & ~is_click & _QUERY.is_not_null())
        .select("log_date", "query_id", its_time=_TIME, its_user="user_id", its_query=_QUERY)
        .sort("its_time", "its_user", "its_query")
    )
    joined = clicks.join_asof(
        searches,
        left_on="searched_at",
        right_on="its_time",
        by=["log_date", "query_id"],
        strategy="nearest",
        check_sortedness=False,
    )
    # Some logs use an id more than once, so what the click says of itself has to agree.
    agrees = (_QUERY.fill_null(pl.col("its_query")) == pl.col("its_query")) & (
        pl.col("user_id").fill_null(pl.col("its_user")) == pl.col("its_user")
    )
    taken = {"user_id": "its_user", "query": "its_query", "searched_at": "its_time"}
    joined = joined.with_columns(pl.when(agrees).then(its).otherwise(own).alias(own) for own, its in taken.items())
    return pl.concat([rows.filter(~(has_id & is_click)), joined.select(rows.columns)]).drop("query_id")


def _unusable(rules: Cleaning, blocked_users: list[str]) -> dict[str, pl.Expr]:
    reasons = {
        "blocked user": pl.col("user_id").is_in(blocked_users),
        "click without its search": _QUERY.is_null() & _SITE.is_not_null(),
        "empty query": ~_QUERY.str.contains(r"[^[:punct:] ]").fill_null(False),
        "query too long": _QUERY.str.len_chars() > rules.max_query_length,
        "unreadable text": _QUERY.str.contains("\ufffd", literal=True),
        "e-mail address": _QUERY.str.contains(_EMAIL),
    }
    return reasons if rules.keep_addresses else reasons | {"web address": _QUERY.str.contains(_ADDRESS)}


def _with_sessions(rows: pl.DataFrame, idle_minutes: int) -> pl.DataFrame:
    idle = _TIME.diff() > pl.duration(minutes=idle_minutes)
    return rows.with_columns(session_id=_day_ids(_changes("user_day") | idle))


def _is_robot(rows: pl.DataFrame, most_queries: int) -> pl.Expr:
    busy = rows.filter(pl.len().over("user_day") > most_queries)
    robots = busy.group_by("user_day").agg(_QUERY.n_unique()).filter(_QUERY > most_queries)["user_day"]
    return pl.col("user_day").is_in(robots.implode())


def _with_searches(rows: pl.DataFrame) -> pl.DataFrame:
    """A query is one search however often its session repeats it."""
    first = pl.col("first")
    rows = rows.with_row_index().with_columns(first=pl.col("index").first().over("session_id", "query"))
    rows = rows.with_columns(
        search_id=_day_ids(first == pl.col("index")).gather(first), searched_at=_TIME.gather(first)
    )
    return rows.drop("index", "first").sort("search_id", maintain_order=True)


def _surplus(rules: Cleaning) -> dict[str, pl.Expr]:
    clicked = _SITE.is_not_null().any().over("search_id")
    reasons = {}
    if not rules.keep_extended:
        opener = pl.when(_changes("session_id")).then(pl.lit("")).when(_changes("search_id")).then(_QUERY)
        following = " " + opener.shift(-1).backward_fill() + " "
        reasons["extended by the next search"] = following.str.contains(" " + _QUERY + " ", literal=True)
    if not rules.keep_unclicked:
        reasons["no click"] = ~clicked
    repeated = ~pl.struct("search_id", "site").is_first_distinct() | _SITE.is_null() & clicked
    reasons |= {"blocked site": repeated & pl.col("blocked_site"), "duplicate": repeated}
    if not rules.keep_further_clicks:
        reasons["further click"] = _SITE.is_not_null().cum_sum().over("search_id") > 1
    return reasons


def _changes(column: str) -> pl.Expr:
    return pl.col(column).ne_missing(pl.col(column).shift())


def _day_ids(starts: pl.Expr) -> pl.Expr:
    """Count up at each start, from the day's own base."""
    return pl.col("log_date").cast(pl.Int64) * IDS_PER_DAY + starts.cast(pl.Int64).cum_sum().over("log_date")
