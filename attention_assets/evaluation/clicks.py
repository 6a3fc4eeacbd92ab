"""How well a ranking of sites foretells what each user goes on to click."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import islice
from math import log2
from statistics import fmean

import duckdb

DEPTH = 20
LEAST_USERS = 3
"""No method can be expected to know a site that fewer users had clicked."""
MOST_TESTED = 20_000

_DISCOUNTS = [1 / log2(rank + 1) for rank in range(1, DEPTH + 1)]


@dataclass(frozen=True)
class ClickTest:
    seen: dict[str, set[str]]
    new: dict[str, set[str]]
    """For each user who clicked in both periods, the known sites that they first clicked in the later one."""
    popular: list[str]

    @classmethod
    def split(cls, db: duckdb.DuckDBPyConnection, first: date, cut: date, last: date) -> "ClickTest":
        """The earlier period ends with `cut`."""
        visits = """WITH visits AS (
            SELECT user_id, site, min(log_date) <= $cut AS seen FROM cleaned_log
            WHERE site IS NOT NULL AND log_date BETWEEN $first AND $last GROUP BY ALL
        ), sites AS (SELECT site, count(*) FILTER (seen) AS users FROM visits GROUP BY ALL)"""
        days = {"first": first, "cut": cut, "last": last}
        users = db.execute(
            f"""{visits} SELECT user_id, list(site) FILTER (seen) AS earlier,
                list(site) FILTER (NOT seen AND users >= {LEAST_USERS}) AS later
            FROM visits JOIN sites USING (site) GROUP BY user_id HAVING earlier IS NOT NULL AND later IS NOT NULL
            ORDER BY md5(user_id) LIMIT {MOST_TESTED}""",
            days,
        ).fetchall()
        popular = db.execute(
            f"{visits} SELECT site FROM sites WHERE users > 0 ORDER BY users DESC, site LIMIT $enough",
            days | {"enough": DEPTH + max((len(seen) for _, seen, _ in users), default=0)},
        ).fetchall()
        return cls(
            {user: set(seen) for user, seen, _ in users},
            {user: set(new) for user, _, new in users},
            [site for (site,) in popular],
        )

    def ndcg(self, rankings: Mapping[str, Iterable[str]]) -> float:
        """Sites that a user had seen are passed over. A user without a ranking scores 0."""
        return fmean(self._ndcg_of(user, rankings.get(user, ())) for user in self.new)

    def of_popularity(self) -> float:
        return self.ndcg(dict.fromkeys(self.new, self.popular))

    def of_mappings(self, db: duckdb.DuckDBPyConnection) -> float:
        rankings = db.execute(
            """SELECT user_id, list(site ORDER BY score DESC, site) FROM user_site_mappings
            WHERE user_id IN (SELECT unnest(?::VARCHAR[])) GROUP BY user_id""",
            [list(self.new)],
        )
        return self.ndcg(dict(rankings.fetchall()))

    def _ndcg_of(self, user: str, ranking: Iterable[str]) -> float:
        unseen = islice((site for site in ranking if site not in self.seen[user]), DEPTH)
        gain = sum(_DISCOUNTS[place] for place, site in enumerate(unseen) if site in self.new[user])
        return gain / sum(_DISCOUNTS[: len(self.new[user])])
