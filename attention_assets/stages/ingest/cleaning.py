"""From a log's rows to sessions and searches, and the reason for each row that is left out.

Every rule looks at one user's day at most, so it comes out the same whatever is cleaned with it.
"""

import polars as pl

from attention_assets.stages.ingest.keystrokes import is_keystroke
from attention_assets.stages.ingest.notes import PERSONAL_NUMBER
from attention_assets.stages.ingest.personal_numbers import with_personal_numbers
from attention_assets.stages.ingest.settings import Cleaning
from attention_assets.text import normalise, normalise_all

IDS_PER_DAY = 10**10

_EMAIL = r"[\w.+-]@[\w-]+\.\pL{2}"
_ADDRESS = r"(?:^| )(?:https?:|www\.)|\w\.(?:com|net|org|edu|gov|mil|info|biz|[a-z]{2})(?:$|[/ ])"
_CONTACT = r"(?i)^(?:tel|callto|sms|mailto|whatsapp):"
_QUERY, _TIME, _SITE = pl.col("query"), pl.col("searched_at"), pl.col("site")


def clean(rows: pl.DataFrame, rules: Cleaning, blocked_users: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The kept and the rejected rows. A day's sessions and searches are numbered from 1, by user and then time.

    `rows` has the columns of `raw_log`, with `site` and `blocked_site` in place of `click`.
    """
    rejected = []

    def without(frame: pl.DataFrame, reasons: dict[str, pl.Expr]) -> pl.DataFrame:
        tests = frame.select(**reasons).fill_null(False)
        failed = tests.select(pl.any_horizontal(pl.all())).to_series()
        first = pl.coalesce(pl.when(reason).then(pl.lit(reason)) for reason in reasons)
        places = frame.select("log_date", "file", "line").filter(failed)
        rejected.append(places.hstack(tests.filter(failed).select(reason=first)))
        return frame.filter(~failed)

    rows = _join_clicks(rows.with_columns(query=normalise_all(rows["query"])))
    # The rules from here on rely on this order.
    rows = rows.sort("log_date", "user_id", "searched_at", "query", "file", "line")
    rows = rows.with_columns(user_day=(_changes("log_date") | _changes("user_id")).cum_sum())
    # Keystrokes are found first, or the start of an e-mail address would stand as a search.
    typing = {"keystroke": pl.lit(is_keystroke(rows, rules.typing_seconds))} if rules.typing_seconds else {}
    numbers = {PERSONAL_NUMBER: pl.lit(_shows_personal_number(rows, rules))}
    rows = without(rows, _unusable(rules, blocked_users) | numbers | typing).drop("query_id")
    # A link that calls or writes to someone is no site, and its address is that person's.
    rows = rows.with_columns(site=pl.when(~_SITE.str.contains(_CONTACT)).then(_SITE))
    if rules.robot_queries:
        rows = without(rows, {"robot": _is_robot(rows, rules.robot_queries)})
    idle = _TIME.diff() > pl.duration(minutes=rules.session_minutes)
    rows = _with_searches(rows.with_columns(session_id=(_changes("user_day") | idle).cum_sum()))
    rows = without(rows, _surplus(rows, rules))
    kept = rows.with_columns(session_id=_numbered("session_id"), search_id=_numbered("search_id"))
    return kept.drop("user_day", "blocked_site"), pl.concat(rejected)


def _join_clicks(rows: pl.DataFrame) -> pl.DataFrame:
    """A click recorded apart from its search takes query and time from its user's nearest search with that id."""
    has_id, is_click = pl.col("query_id").is_not_null(), _SITE.is_not_null() | pl.col("blocked_site")
    clicks = rows.filter(has_id & is_click).sort("searched_at")
    if clicks.is_empty():
        return rows
    keys = ["log_date", "user_id", "query_id"]
    searches = (
        rows.filter(has_id & ~is_click & _QUERY.is_not_null())
        .select(*keys, its_time=_TIME, its_query=_QUERY)
        .sort("its_time", "its_query")
    )
    joined = clicks.join_asof(
        searches, left_on="searched_at", right_on="its_time", by=keys, strategy="nearest", check_sortedness=False
    ).with_columns(_QUERY.fill_null(pl.col("its_query")))
    # Some logs use an id for more than one query.
    joined = joined.with_columns(searched_at=pl.when(pl.col("its_query") == _QUERY).then("its_time").otherwise(_TIME))
    return pl.concat([rows.filter(~(has_id & is_click)), joined.select(rows.columns)])


def _unusable(rules: Cleaning, blocked_users: list[str]) -> dict[str, pl.Expr]:
    reasons = {
        "blocked user": pl.col("user_id").is_in(blocked_users),
        "click without its search": _QUERY.is_null() & _SITE.is_not_null() & pl.col("query_id").is_not_null(),
        "empty query": ~_QUERY.str.contains(r"[^[:punct:] ]").fill_null(False),
        "placeholder": _QUERY.is_in([normalise(text) for text in rules.placeholders]),
        "query too long": _QUERY.str.len_chars() > rules.max_query_length,
        "unreadable text": _QUERY.str.contains("\ufffd", literal=True),
        "e-mail address": _QUERY.str.contains(_EMAIL),
    }
    return reasons if rules.keep_addresses else reasons | {"web address": _QUERY.str.contains(_ADDRESS)}


def _shows_personal_number(rows: pl.DataFrame, rules: Cleaning) -> pl.Series:
    """Also where the user's query of that day holds only its first digits, as a box logs while one types."""
    holds = _QUERY.is_in(with_personal_numbers(rows["query"], rules.own_numbers).implode())
    days = rows.select("user_day", "query").with_row_index()
    days = days.filter(pl.col("user_day").is_in(pl.col("user_day").filter(holds).implode())).sort("user_day", "query")
    # In this order, the queries that go on from one come right after it.
    whole = pl.when(holds).then(_QUERY).backward_fill().over("user_day")
    shown = days.filter(holds | whole.str.starts_with(_QUERY) & _QUERY.str.contains(r"\d\PL*$"))["index"]
    return pl.repeat(False, rows.height, eager=True).scatter(shown.sort(), True)


def _is_robot(rows: pl.DataFrame, most_queries: int) -> pl.Expr:
    busy = rows.filter(pl.len().over("user_day") > most_queries)
    robots = busy.group_by("user_day").agg(_QUERY.n_unique()).filter(most_queries < _QUERY)["user_day"]
    return pl.col("user_day").is_in(robots.implode())


def _with_searches(rows: pl.DataFrame) -> pl.DataFrame:
    """A query is one search however often its session repeats it. Its id, for now, is the place of its first row."""
    keys = rows.select(pair=_pair("session_id", "query")).with_row_index()
    first = keys.select(pl.col("index").first().over("pair")).to_series()
    return rows.with_columns(search_id=first, searched_at=_TIME.gather(first)).sort("search_id", maintain_order=True)


def _surplus(rows: pl.DataFrame, rules: Cleaning) -> dict[str, pl.Expr]:
    search = pl.col("search_id")
    clicked = search.is_in(search.filter(_SITE.is_not_null()).implode())
    reasons = {}
    if not rules.keep_extended:
        opener = pl.when(_changes("session_id")).then(pl.lit("")).when(_changes("search_id")).then(_QUERY)
        following = " " + opener.shift(-1).backward_fill() + " "
        reasons["extended by the next search"] = following.str.contains(" " + _QUERY + " ", literal=True)
    if not rules.keep_unclicked:
        reasons["no click"] = ~clicked
    again = ~_pair("search_id", "site").is_first_distinct() | _SITE.is_null() & clicked
    repeated = pl.lit(rows.select(again).to_series())
    reasons |= {"blocked site": repeated & pl.col("blocked_site"), "duplicate": repeated}
    if not rules.keep_further_clicks:
        reasons["further click"] = _SITE.is_not_null().cum_sum().over("search_id") > 1
    return reasons


def _pair(number: str, text: str) -> pl.Expr:
    """One 64-bit key groups much faster than two columns, and a batch is far too small for a collision."""
    return pl.col(text).hash() + pl.col(number).cast(pl.UInt64)


def _changes(column: str) -> pl.Expr:
    return pl.col(column).ne_missing(pl.col(column).shift())


def _numbered(column: str) -> pl.Expr:
    count = _changes(column).cast(pl.Int64).cum_sum()
    before_the_day = pl.when(_changes("log_date")).then(count - 1).forward_fill()
    return pl.col("log_date").cast(pl.Int64) * IDS_PER_DAY + count - before_the_day
