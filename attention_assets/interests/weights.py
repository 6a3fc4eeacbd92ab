"""Who has which attention, and how heavily: the tables `attentions` and `user_attentions`.

It leaves the temporary tables `numbered_users` and `weights`, from which the baskets are made.
"""

from datetime import date, timedelta

from attention_assets.ingest.notes import unmatched_notes
from attention_assets.step import Build
from attention_assets.tables.attentions import ATTENTIONS, USER_ATTENTIONS
from attention_assets.text import normalise, normalise_sql

CORE_WEIGHT = 2000
MOST_CORE_ATTENTIONS = 250

# The floor keeps a very old interest above zero, so that a user's scores can always be compared.
_DECAY = "greatest(coalesce(pow(0.5, ($last_day - log_date) / $half_life::DOUBLE), 1), 1e-9)"


def weigh_attentions(build: Build) -> None:
    _find_blocked(build)
    _read_supplied(build)
    _number(build)
    _score_searched(build)
    _scale(build, "searched_scores", "searched_weights")
    if _already_scaled(build):
        build.db.execute(
            "CREATE TEMP VIEW supplied_weights AS SELECT user_number, attention_id, score::INTEGER AS weight"
            " FROM supplied_scores"
        )
    else:
        _scale(build, "supplied_scores", "supplied_weights")
    _combine(build)
    build.insert(
        USER_ATTENTIONS,
        """SELECT user_id, attention, weight
        FROM weights JOIN numbered_users USING (user_number) JOIN attentions USING (attention_id)""",
    )
    build.db.execute(
        """UPDATE attentions SET users = counted.users
        FROM (SELECT attention_id, count(*) AS users FROM weights GROUP BY ALL) counted
        WHERE counted.attention_id = attentions.attention_id"""
    )


def _find_blocked(build: Build) -> None:
    keywords = [normalise(keyword) for keyword in build.overrides.blocked_keywords]
    build.db.execute(
        f"""CREATE TEMP TABLE blocked AS SELECT attention, {normalise_sql("attention")} AS keyword
        FROM (SELECT DISTINCT attention FROM supplied_profiles WHERE len($keywords::VARCHAR[]) > 0)
        WHERE keyword IN (SELECT unnest($keywords::VARCHAR[]))""",
        {"keywords": keywords},
    )
    if build.value("SELECT count(*) FROM supplied_profiles"):
        found = set(build.frame("SELECT keyword FROM blocked").to_series())
        build.notes += unmatched_notes("blocked_keywords", [keyword in found for keyword in keywords], "profiles/")


def _read_supplied(build: Build) -> None:
    """Rows that repeat each other count once, and rows without a date are in every window."""
    window = build.settings.window
    last_row = build.value("SELECT max(log_date) FROM supplied_profiles")
    last_day = window.as_of or max(filter(None, [last_row, *build.days]), default=date.max)
    span = min(timedelta(window.days - 1) if window.days else timedelta.max, last_day - date.min)
    build.db.execute(
        f"""CREATE TEMP TABLE supplied AS
        WITH counted AS (
            SELECT user_id, attention, log_date, max(coalesce(weight, 1)) AS weight
            FROM supplied_profiles ANTI JOIN blocked USING (attention)
            WHERE coalesce(log_date BETWEEN $first_day AND $last_day, true) AND coalesce(weight, 1) > 0
            GROUP BY ALL
        )
        -- Single precision hides the order in which the rows were added.
        SELECT user_id, attention, least(greatest(sum(weight * {_DECAY}), 1e-30), 1e30)::FLOAT AS score
        FROM counted GROUP BY ALL""",
        {
            "first_day": last_day - span,
            "last_day": last_day,
            "half_life": build.settings.profiles.half_life_days,
        },
    )


def _number(build: Build) -> None:
    build.insert(
        ATTENTIONS,
        """SELECT row_number() OVER (ORDER BY attention) - 1 AS attention_id, attention, keyword_id, synset,
            0 AS users, coalesce(searches, 0) AS searches
        FROM keywords FULL JOIN (SELECT DISTINCT attention FROM supplied) USING (attention)""",
    )
    build.db.execute(
        """CREATE TEMP TABLE numbered_users AS
        SELECT user_id, (row_number() OVER (ORDER BY user_id) - 1)::INTEGER AS user_number
        FROM (SELECT user_id FROM search_keywords UNION SELECT user_id FROM supplied);
        CREATE TEMP VIEW supplied_scores AS SELECT user_number, attention_id, score
        FROM supplied JOIN numbered_users USING (user_id) JOIN attentions USING (attention);
        CREATE TEMP VIEW searched AS SELECT user_number, attention_id, log_date, session_id, search_id
        FROM search_keywords JOIN numbered_users USING (user_id) JOIN attentions USING (keyword_id)"""
    )


def _score_searched(build: Build) -> None:
    """A day counts 1, and its repeats add less than another day would."""
    build.db.execute(
        f"""CREATE TEMP TABLE searched_scores AS
        SELECT user_number, attention_id, sum(((2 - 1 / searches) * {_DECAY} * 1e12)::BIGINT)::FLOAT AS score
        FROM (SELECT user_number, attention_id, log_date, count(*) AS searches FROM searched GROUP BY ALL)
        GROUP BY ALL""",
        {"last_day": max(build.days, default=date.max), "half_life": build.settings.profiles.half_life_days},
    )


def _already_scaled(build: Build) -> bool:
    return bool(
        build.value(
            "SELECT max(score) = $core AND bool_and(score = floor(score) AND score >= 1) FROM supplied",
            core=CORE_WEIGHT,
        )
    )


def _scale(build: Build, scores: str, weights: str) -> None:
    """The heavier half of a user's attentions are core, and the rest are in proportion to the lightest of those."""
    build.db.execute(
        f"""CREATE TEMP VIEW {weights} AS
        WITH cuts AS (
            SELECT user_number,
                list_reverse_sort(list(score))[least((count(*) + 1) // 2, {MOST_CORE_ATTENTIONS})] AS least_core,
                count(*) > {MOST_CORE_ATTENTIONS} AS crowded
            FROM {scores} GROUP BY ALL
        ), surplus AS (
            SELECT user_number, attention_id, true AS past_the_limit FROM {scores} JOIN cuts USING (user_number)
            WHERE crowded AND score >= least_core
            QUALIFY row_number() OVER (PARTITION BY user_number ORDER BY score DESC, attention_id)
                > {MOST_CORE_ATTENTIONS}
        )
        SELECT user_number, attention_id,
            CASE WHEN score >= least_core AND past_the_limit IS NULL THEN {CORE_WEIGHT}
                ELSE greatest(1, least({CORE_WEIGHT - 1}, round({CORE_WEIGHT} * score::DOUBLE / least_core)))
            END::INTEGER AS weight
        FROM {scores} JOIN cuts USING (user_number) LEFT JOIN surplus USING (user_number, attention_id)"""
    )


def _combine(build: Build) -> None:
    """An attention that was both searched and supplied takes the heavier of its two weights."""
    limit = build.settings.attentions.max_per_user
    build.db.execute(
        """CREATE TEMP TABLE weights AS
        SELECT user_number, attention_id, greatest(searched.weight, supplied.weight) AS weight,
            supplied.weight IS NOT NULL AS is_supplied
        FROM searched_weights searched FULL JOIN supplied_weights supplied USING (user_number, attention_id)"""
    )
    dropped = build.value(
        """DELETE FROM weights WHERE rowid IN (
            SELECT rowid FROM weights
            WHERE user_number IN (SELECT user_number FROM weights GROUP BY ALL HAVING count(*) > $most)
            QUALIFY row_number() OVER (PARTITION BY user_number ORDER BY weight DESC, attention_id) > $most
        )""",
        most=limit,
    )
    if dropped:
        build.notes.append(
            f"Some users have more attentions than attentions.max_per_user = {limit}; "
            f"their lightest, {dropped:,} in all, were set aside."
        )
