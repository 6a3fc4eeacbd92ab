"""The `cleaned_log` step: from a log's rows to sessions and searches, with a reason for each row that is left out.

Every rule looks at one user's day at most, so the result does not depend on which rows are cleaned together.
"""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from functools import partial

import duckdb
import numpy as np
import polars as pl

from attention_assets.engine.database import among
from attention_assets.engine.shards import Shards
from attention_assets.engine.step import Build
from attention_assets.numerics.hashing import Keys, encoded, pair
from attention_assets.stages.ingest.addresses import stored_id
from attention_assets.stages.ingest.events import figures_of_searches, join_events, restated
from attention_assets.stages.ingest.notes import PERSONAL_NUMBER, rejection_notes, unmatched_notes
from attention_assets.stages.ingest.personal_numbers import with_personal_numbers
from attention_assets.stages.ingest.settings import Cleaning
from attention_assets.stages.ingest.stand_ins import HIGHEST_COUNT, SIZE, check_reports, shared_out, with_stand_ins
from attention_assets.stages.ingest.tables import CLEANED_LOG, REJECTED_ROWS
from attention_assets.text import WEB_ADDRESS, normalise, normalise_all, page_sql, site_sql

BYTES_PER_ROW = 700
"""The memory that cleaning takes for one row, which sets the size of a batch."""
IDS_PER_DAY = 10**10
"""Each day has its own range of this many session ids and search ids."""

EMAIL = r"[\w.+-]@[\w-]+\.\pL{2}"
_ADDRESS = r"(?:^| )(?:https?:|www\.)|\w\.(?:com|net|org|edu|gov|mil|info|biz|[a-z]{2})(?:$|[/ ])"
_CONTACT = r"(?i)^(?:tel|callto|sms|mailto|whatsapp):"
_QUERY, _TIME, _SITE = pl.col("query"), pl.col("searched_at"), pl.col("site")
_FOLLOWS, _REVENUE = pl.col("follows"), pl.col("revenue")
_SILENT = pl.col("no_click_column")
_DAY = 86_400 * 10**6
_LINE, _FIRST = ["log_date", "file", "line"], "is_first"


def build_cleaned_log(build: Build) -> None:
    check_reports(build)
    users = [stored_id(build.folder, user.strip()) for user in build.overrides.blocked_users]
    blocked = _blocked_clicks(build.db, "raw_log", build.overrides.blocked_sites)
    is_silent = _SILENT & ~pl.col("log_date").is_in(_days_with_clicks_apart(build).implode())
    read = (
        _with_sites(build, rows, blocked["click"]).with_columns(no_click_column=is_silent) for rows in _batches(build)
    )
    last_ids = dict.fromkeys(["session_id", "search_id"], 0)
    for kept, rejected in build.each(partial(clean, rules=build.settings[Cleaning], blocked_users=users), read):
        # A day's later batches go on counting where the batch before stopped.
        if kept.height and kept["search_id"][0] // IDS_PER_DAY == last_ids["search_id"] // IDS_PER_DAY:
            kept = kept.with_columns(pl.col(name) + last % IDS_PER_DAY for name, last in last_ids.items())
        last_ids = {name: kept[name][-1] for name in last_ids} if kept.height else last_ids
        build.insert(CLEANED_LOG, kept)
        build.insert(REJECTED_ROWS, rejected)

    # The notes are of the whole log, so they don't depend on which days were built last.
    empty = not build.value("SELECT EXISTS (FROM cleaned_log)")
    if empty:
        build.notes.append("No search is left after cleaning.")
    build.notes += rejection_notes(build.db, "(FROM rejected_rows WHERE log_date IS NOT NULL)", routine_too=empty)
    if users:
        seen = build.frame("SELECT DISTINCT user_id FROM raw_log WHERE user_id IN $users", users=users)["user_id"]
        build.notes += unmatched_notes("blocked_users", [user in seen for user in users], "logs/")
    entries = range(1, len(build.overrides.blocked_sites) + 1)
    build.notes += unmatched_notes("blocked_sites", [entry in blocked["entry"] for entry in entries], "logs/")


def clean(rows: pl.DataFrame, rules: Cleaning, blocked_users: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Thesis, section 4.2: clean a log. Returns the kept and the rejected rows.

    The published rules drop
    - queries that cannot be interpreted: empty ones such as `-`, e-mail addresses and web addresses;
    - searches that the user's next search only extends;
    - searches without a click;
    - duplicates: the result pages and further clicks of one search.

    `preset = "published"` applies them all. By default web addresses, extended and unclicked searches and further
    clicks stay, and placeholders, keystrokes and robots go. Personal numbers always go. The section's later rules, on
    words and WordNet, belong to the keywords stage.

    `rows` has the columns of `raw_log`, with `site` and `blocked_site` in place of `click`, and a stand-in where there
    is no user. A day's sessions and searches are numbered from 1, by user and then time.
    """
    rows = join_events(_as_meant(rows), timedelta(minutes=rules.session_minutes))
    # The rules from here on rely on this order.
    rows = _in_order(rows)
    rows = rows.with_columns(user_day=(_changes("log_date") | _changes("user_id")).cum_sum())

    is_lost = _QUERY.is_null() & (_FOLLOWS | _SITE.is_not_null() & pl.col("query_id").is_not_null())
    query_rules = {
        "blocked user": pl.col("user_id").is_in(blocked_users),
        "purchase without its search": is_lost & _REVENUE.is_not_null(),
        "click without its search": is_lost,
        "impossible count": ~pl.col("searches").is_between(1, HIGHEST_COUNT),
        "empty query": ~_QUERY.str.contains(r"[^[:punct:] ]").fill_null(False),
        "placeholder": _QUERY.is_in([normalise(text) for text in rules.placeholders]),
        "query too long": _QUERY.str.len_chars() > rules.max_query_length,
        "unreadable text": _QUERY.str.contains("\ufffd", literal=True),
        "e-mail address": _QUERY.str.contains(EMAIL),
        "web address": None if rules.keep_addresses else _QUERY.str.contains(_ADDRESS),
        PERSONAL_NUMBER: _shows_personal_number(rows, rules),
        # Keystrokes are found before any row is dropped, or the start of an e-mail address would stand as a search.
        "keystroke": _is_keystroke(rows, rules.typing_seconds) if rules.typing_seconds else None,
        **restated(rows),
    }
    rows, unusable = _set_aside(rows, query_rules)
    rejected = [unusable]
    # A link that calls or writes to someone is no site, and its address is that person's.
    rows = rows.drop("query_id").with_columns(site=pl.when(~_SITE.str.contains(_CONTACT)).then(_SITE))
    if rules.robot_queries:
        rows, robots = _set_aside(rows, {"robot": _is_robot(rows, rules.robot_queries)})
        rejected.append(robots)

    idle = _TIME.diff() > pl.duration(minutes=rules.session_minutes)
    rows = _with_searches(rows.with_columns(session_id=(_changes("user_day") | idle).cum_sum()))
    search = pl.col("search_id")
    is_site = _SITE.is_not_null()
    has_site, clicked, has_later_click, would_show_a_click = (
        search.is_in(search.filter(test).implode())
        for test in (is_site, is_site | pl.col("flagged"), is_site & _FOLLOWS, ~_SILENT.fill_null(False))
    )
    figures = figures_of_searches(rows)
    rows = rows.with_columns(clicked=pl.when(clicked | would_show_a_click).then(clicked))
    pairs = _pairs(rows, "search_id", "site")
    is_later = pl.Series(pairs.firsts[pairs.numbers] < np.arange(rows.height))
    repeated = rows.select(pl.lit(is_later) | _SITE.is_null() & has_site).to_series()
    search_rules = {
        "extended by the next search": None if rules.keep_extended else _is_extended(),
        "no click": None if rules.keep_unclicked else ~pl.col("clicked").fill_null(False),
        "blocked site": pl.lit(repeated) & pl.col("blocked_site"),
        "counted with its search": pl.lit(repeated) & _FOLLOWS & (_SITE.is_null() | _REVENUE.is_not_null()),
        # The row of a click that was logged apart stands for its search too.
        "counted with its click": pl.lit(repeated) & _changes("search_id") & ~_FOLLOWS & has_later_click,
        "duplicate": pl.lit(repeated),
        "further click": None if rules.keep_further_clicks else _SITE.is_not_null().cum_sum().over("search_id") > 1,
    }
    rows, surplus = _set_aside(rows, search_rules)
    kept = rows.select(
        "search_id", *(name for name in CLEANED_LOG.column_names if name not in [*figures.columns, _FIRST])
    )
    aside = _lines_not_kept(pl.concat([*rejected, surplus]), kept)
    kept = kept.join(figures, on="search_id", how="left", maintain_order="left")
    kept = shared_out(kept.with_columns(pl.col("searches").fill_null(1)), rules.keep_unclicked).drop("clicks")
    is_first, ids = _first_sites(kept), {name: _numbered(name) for name in ("session_id", "search_id")}
    return kept.with_columns(is_first.alias(_FIRST), revenue=pl.when(is_first).then(_REVENUE), **ids), aside


def _first_sites(kept: pl.DataFrame) -> pl.Series:
    """For each row, whether its site sorts first among those of its search. The order of lines does not count."""
    goes_on = ~_changes("search_id")
    several = kept.select("search_id", "site").with_row_index().filter(goes_on | goes_on.shift(-1))
    later = several.filter(_SITE.min().over("search_id") != _SITE)["index"]
    return pl.repeat(True, kept.height, eager=True).scatter(later, False)


def _as_meant(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with their queries normalised, and with `flagged` for a click that need not have a site."""
    clicks, follows = pl.col("clicks"), _FOLLOWS.fill_null(False)
    says_nothing_else = follows & _SITE.is_null() & _REVENUE.is_null() & ~pl.col("blocked_site")
    return rows.with_columns(
        query=normalise_all(rows["query"]),
        logged_at=_TIME,
        follows=follows,
        flagged=(clicks > 0).fill_null(says_nothing_else),
        # An item beside a count of no clicks was only shown.
        site=pl.when(clicks.ne_missing(0)).then(_SITE),
        # Some engines write -1 for a count that they did not make.
        results=pl.when(pl.col("results") >= 0).then("results"),
    )


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """By day, user, time, query, `follows`, file, line and site. Text is slow to sort, and seldom breaks a tie."""
    user, users = encoded(rows["user_id"])
    owners = Keys(pair(rows["log_date"].to_physical().to_numpy(), users.rank("ordinal").to_numpy()[user]))
    owner = owners.distinct.view(np.int64).argsort().argsort()[owners.numbers]
    moment = owner * _DAY + rows["searched_at"].to_physical().to_numpy() % _DAY
    order, breakers = np.argsort(moment, kind="stable"), ["query", "follows", "file", "line", "site"]
    ties = rows.select(breakers).with_columns(moment=moment).with_row_index("row")[order].with_row_index("place")
    # Most ties are the clicks of one search, in the order of their lines.
    goes_on = ~pl.any_horizontal(map(_changes, breakers[:3])) & (pl.col("line").diff() > 0)
    ties = ties.filter(pl.col("moment").is_in(pl.col("moment").filter(~_changes("moment") & ~goes_on).implode()))
    order[ties["place"].to_numpy()] = ties.sort("moment", *breakers)["row"].to_numpy()
    return rows[order]


def _set_aside(rows: pl.DataFrame, rules: Mapping[str, pl.Expr | None]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that no rule hits, and the others with their first rule as `reason`. A rule that is None is off."""
    tests = rows.select(**{reason: test for reason, test in rules.items() if test is not None}).fill_null(False)
    hit = tests.select(pl.any_horizontal(pl.all())).to_series()
    first = pl.coalesce(pl.when(reason).then(pl.lit(reason)) for reason in tests.columns)
    places = rows.select(_LINE).filter(hit)
    return rows.filter(~hit) if places.height else rows, places.hstack(tests.filter(hit).select(reason=first))


def _lines_not_kept(rejected: pl.DataFrame, kept: pl.DataFrame) -> pl.DataFrame:
    """A line with several clicks is kept if one of them is, and else is set aside once."""
    place = pl.col("line") + pl.col("log_date").cast(pl.Int64) * IDS_PER_DAY
    rivals = kept.select(_LINE).filter(place.is_in(rejected.select(place).to_series().implode()))
    if rivals.is_empty() and rejected.select(place.n_unique()).item() == rejected.height:
        return rejected.sort(place)
    return rejected.join(rivals, on=_LINE, how="anti").group_by(_LINE).agg(pl.min("reason")).sort(_LINE)


def _is_keystroke(rows: pl.DataFrame, seconds: float) -> pl.Expr:
    """Whether a row has no click, and its query was typed on or cut back within so many seconds.

    A search box that searches as one types logs `ki`, `kit` and `kite`, and only the last is a search.
    """
    time, query = pl.col("searched_at"), pl.col("query")
    soon = ((pl.col("user_day").diff() == 0) & (time.diff() <= pl.duration(seconds=seconds))).fill_null(False)
    # Most rows of most logs have no other near them in time.
    acted = _SITE.is_not_null() | pl.any_horizontal("blocked_site", "flagged", "follows") | (_REVENUE > 0)
    near = rows.select("searched_at", "query", soon=soon, clicked=acted)
    near = near.with_row_index().filter(pl.col("soon") | pl.col("soon").shift(-1))
    # A state of the box may be logged again, by its click or by a second export.
    near = near.with_columns(state=(~pl.col("soon") | query.ne_missing(query.shift())).cum_sum())
    states = near.group_by("state", maintain_order=True).agg(
        query.first(), time.first(), pl.col("soon").first(), pl.col("clicked").any()
    )

    following, goes_on = query.shift(-1), pl.col("soon").shift(-1)
    extended, cut_back = following.str.starts_with(query), query.str.starts_with(following) & (following != "")
    # A log that is stamped to the minute or the day cannot show haste, so there only a single letter counts.
    coarse = (time == time.shift(-1)) & (time == time.dt.truncate("1m"))
    one_letter = following.str.len_chars() == query.str.len_chars() + 1
    # What is left of a deleted query is no search either, if another is begun at once.
    remnant = query.shift().str.starts_with(query) & pl.col("soon")
    typing = goes_on & pl.when(coarse).then(extended & one_letter).otherwise(extended | cut_back | remnant)
    passing = states.filter(typing & ~pl.col("clicked"))["state"]
    at = near.filter(pl.col("state").is_in(passing.implode()))["index"]
    return pl.lit(pl.repeat(False, rows.height, eager=True).scatter(at, True))


def _shows_personal_number(rows: pl.DataFrame, rules: Cleaning) -> pl.Expr:
    """Whether a query holds a personal number, or the first digits of one that its user typed in full that day."""
    holds = _QUERY.is_in(with_personal_numbers(rows["query"], rules.own_numbers).implode())
    days = rows.select("user_day", "query").with_row_index()
    days = days.filter(pl.col("user_day").is_in(pl.col("user_day").filter(holds).implode())).sort("user_day", "query")
    # In this order, the queries that go on from one come right after it.
    whole = pl.when(holds).then(_QUERY).backward_fill().over("user_day")
    shown = days.filter(holds | whole.str.starts_with(_QUERY) & _QUERY.str.contains(r"\d\PL*$"))["index"]
    return pl.lit(pl.repeat(False, rows.height, eager=True).scatter(shown.sort(), True))


def _is_robot(rows: pl.DataFrame, most_queries: int) -> pl.Expr:
    user_day = rows["user_day"].to_numpy()
    busy = rows.select("user_day", "query").filter(np.bincount(user_day)[user_day] > most_queries)
    robots = busy.group_by("user_day").agg(_QUERY.n_unique()).filter(most_queries < _QUERY)["user_day"]
    return pl.col("user_day").is_in(robots.implode())


def _with_searches(rows: pl.DataFrame) -> pl.DataFrame:
    """A query is one search however often its session repeats it. Its id, for now, is the place of its first row."""
    pairs = _pairs(rows, "session_id", "query")
    first = pl.Series(pairs.firsts[pairs.numbers])
    return rows.with_columns(search_id=first, searched_at=_TIME.gather(first)).sort("search_id", maintain_order=True)


def _is_extended() -> pl.Expr:
    """Whether the next search of the session holds the whole query, word for word."""
    opener = pl.when(_changes("session_id")).then(pl.lit("")).when(_changes("search_id")).then(_QUERY)
    following = " " + opener.shift(-1).backward_fill() + " "
    return following.str.contains(" " + _QUERY + " ", literal=True)


def _pairs(rows: pl.DataFrame, number: str, text: str) -> Keys:
    """One 64-bit key for two columns. It groups much faster, and a batch is far too small for a collision."""
    return Keys(rows[text].hash().to_numpy() + rows[number].to_numpy().astype(np.uint64))


def _changes(column: str) -> pl.Expr:
    return pl.col(column).ne_missing(pl.col(column).shift())


def _numbered(column: str) -> pl.Expr:
    """Ids for the runs of equal values in a column, counted from 1 within each day's range."""
    count = _changes(column).cast(pl.Int64).cum_sum()
    before_the_day = pl.when(_changes("log_date")).then(count - 1).forward_fill()
    return pl.col("log_date").cast(pl.Int64) * IDS_PER_DAY + count - before_the_day


# Batches of rows, and their sites


def _batches(build: Build) -> Iterator[pl.DataFrame]:
    """The rows to clean, in batches that fit in memory: whole days, or a range of the users of one large day."""
    sizes = f"SELECT log_date, sum({SIZE}) FROM raw_log WHERE {among(build.days)} GROUP BY 1 ORDER BY 1"
    counted = dict(build.db.execute(sizes).fetchall())
    most, total = build.rows_that_fit(BYTES_PER_ROW), 0
    runs: list[list[date]] = []
    for day, rows in counted.items():
        if not runs or total + rows > most:
            runs.append([])
            total = 0
        runs[-1].append(day)
        total += rows
    for days in runs:
        table = with_stand_ins(
            build,
            f"""(SELECT * EXCLUDE (account_id, utc_offset) FROM raw_log WHERE {among(days)})""",
        )
        if counted[days[0]] <= most:
            yield build.frame(f"FROM {table}")
            continue
        shards = Shards(build, -(-counted[days[0]] // most))
        share = f"(sum(sum({SIZE})) OVER (ORDER BY user_id) - 1) * {len(shards)} // {counted[days[0]]}"
        users = f"SELECT user_id, ({share})::INTEGER AS shard FROM {table} GROUP BY user_id"
        dealt = shards.send(f"FROM {table} JOIN ({users}) USING (user_id)")
        for shard in shards:
            yield dealt[shard]
            dealt.drop(shard)


def _days_with_clicks_apart(build: Build) -> pl.Series:
    """The days with a file of clicks alone. It tells of the searches in the files that have no column for a click."""
    return build.frame(
        f"""SELECT DISTINCT log_date FROM raw_log WHERE {among(build.days)} GROUP BY log_date, file
        HAVING bool_and(coalesce(follows, click NOTNULL AND query_id NOTNULL))
            AND bool_or(click NOTNULL OR revenue ISNULL)"""
    )["log_date"]


def _with_sites(build: Build, rows: pl.DataFrame, blocked: pl.Series) -> pl.DataFrame:
    """The rows with `site` and `blocked_site` in place of `click`. A blocked click has no site."""
    rules, one_host = build.settings[Cleaning], build.value("SELECT bool_or(one_host) FROM source_days")
    number, clicks = encoded(rows["click"])
    build.db.register("clicks", clicks.to_frame().to_arrow())
    [sites] = build.frame(f"SELECT {_site_rule_sql('click', rules.site, rules.path_depth, one_host)} FROM clicks")
    build.db.unregister("clicks")
    is_blocked = clicks.is_in(blocked.implode()).fill_null(False)
    sites = sites.set(is_blocked, None).rechunk()
    return rows.drop("click").with_columns(site=sites.gather(number), blocked_site=is_blocked.gather(number))


def _site_rule_sql(click: str, rule: str, path_depth: int, one_host: bool) -> str:
    """The site of a click, as an SQL expression. An item id stays as written, in its own letter case."""
    page = page_sql(click)
    host = site_sql(click)
    prefix = site_sql(click, path_depth)
    address = {"auto": page if one_host else host, "host": host, "path": prefix, "item": page}[rule]
    return f"""nullif(CASE
        WHEN regexp_matches({click}, '{WEB_ADDRESS}') THEN {address}
        WHEN starts_with({click}, '/') THEN coalesce(nullif({prefix if rule == "path" else page}, ''), '/')
        ELSE {click} END, '')"""


def _blocked_clicks(db: duckdb.DuckDBPyConnection, table: str, blocked: list[str]) -> pl.DataFrame:
    """Each `click` of a table that is on a blocked host, under a blocked path or a blocked item, and which `entry`."""
    if not blocked:
        return pl.DataFrame(schema={"click": pl.String, "entry": pl.Int64})
    page = f"lower({_site_rule_sql('click', 'item', 0, False)})"
    return db.sql(
        f"""WITH pages AS (SELECT click, {page} AS page FROM (SELECT DISTINCT click FROM {table})),
        entries AS (SELECT entry, {page} AS prefix FROM unnest(?::VARCHAR[]) WITH ORDINALITY given(click, entry))
        SELECT click, entry FROM pages JOIN entries
        ON split_part(page, '/', 1) = split_part(prefix, '/', 1)
            AND starts_with(replace(page, '?', '/') || '/', replace(prefix, '?', '/') || '/')""",
        params=[[entry.strip() for entry in blocked]],
    ).pl()
