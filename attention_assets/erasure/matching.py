"""Finding the ids that someone asks to erase among the stored rows."""

import re
from dataclasses import dataclass, field

import duckdb

_IDS = """
    SELECT DISTINCT user_id AS id, user_id, file FROM raw_log
    UNION SELECT account_id, user_id, file FROM raw_log WHERE account_id IS NOT NULL
    UNION SELECT user_id, user_id, file FROM (FROM supplied_profiles UNION ALL FROM blocked_profiles)"""


@dataclass
class Matches:
    ids: set[str] = field(default_factory=set)
    """Those asked for that have rows."""
    users: set[str] = field(default_factory=set)
    """The `user_id` of those rows."""
    shared: set[str] = field(default_factory=set)
    """Of these users, the visitors under whom another account has signed in as well."""
    files: set[str] = field(default_factory=set)
    near: dict[str, str] = field(default_factory=dict)
    """For an id without rows, a stored one that differs only in letter case, marks, leading zeros or one typo."""

    def add_from(self, db: duckdb.DuckDBPyConnection, ids: list[str]) -> None:
        for id_, user, file in db.execute(f"FROM ({_IDS}) WHERE id IN ?", [ids]).fetchall():
            self.ids.add(id_)
            self.users.add(user or id_)
            self.files.add(file)
        others = "SELECT DISTINCT user_id FROM raw_log WHERE user_id IN $users AND account_id NOT IN $ids"
        self.shared.update(user for (user,) in db.execute(others, {"users": [*self.users, ""], "ids": ids}).fetchall())
        if missing := sorted(set(ids) - self.ids):
            self.near |= _near(db, missing)


def as_stored(user_id: str) -> str:
    """As the reader of logs spells it."""
    return re.sub(r"^([0-9]+)\.0$", r"\1", user_id.strip())


def _near(db: duckdb.DuckDBPyConnection, ids: list[str]) -> dict[str, str]:
    plain = r"ltrim(regexp_replace(lower({}), '[^\pL\pN]', '', 'g'), '0')"
    # Among numbers, every id has a neighbour one digit away, and that is someone else.
    found = db.execute(
        f"""WITH stored AS (SELECT id, {plain.format("id")} AS plain FROM (SELECT DISTINCT id FROM ({_IDS}))),
        asked AS (SELECT asked, {plain.format("asked")} AS plain FROM unnest(?) AS given(asked))
        SELECT asked, id FROM (
            SELECT asked, id, 0 AS distance FROM asked JOIN stored USING (plain)
            UNION ALL SELECT asked, id, 1 FROM (FROM asked WHERE regexp_matches(plain, '^\\D{{4}}') LIMIT 10) AS asked
            JOIN stored ON abs(length(asked.plain) - length(stored.plain)) <= 1
            WHERE damerau_levenshtein(asked.plain, stored.plain) = 1
        ) ORDER BY distance DESC, id DESC""",
        [ids],
    )
    return dict(found.fetchall())
