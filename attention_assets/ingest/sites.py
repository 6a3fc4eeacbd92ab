"""What a click counts for: a host, a part of one, or a page or item."""

from collections import Counter

import duckdb
import polars as pl
from pydantic import BaseModel

from attention_assets.text import site_sql

ONE_HOST_SHARE = 0.9
ONE_HOST_PAGES = 10

_WEB_ADDRESS = r"(?i)^(?:[a-z][a-z0-9+.-]*://|//|(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?(?:[/?#]|$))"
_ITEM_PARAMETER = r"(?i)[?&]((?:id|pid|p|v|sku|(?:item|product|article|doc)s?_?(?:id)?)=[^&#]+)"
_WHOLE_PATH = 100


class HostCount(BaseModel):
    """Clicks on web addresses, and for the busiest hosts their clicks and a few of their pages."""

    total: int = 0
    clicks: dict[str, int] = {}
    pages: dict[str, list[str]] = {}

    def __add__(self, other: "HostCount") -> "HostCount":
        clicks = Counter(self.clicks) + Counter(other.clicks)
        busiest = sorted(clicks, key=lambda host: (-clicks[host], host))[:3]
        pages = {h: sorted({*self.pages.get(h, []), *other.pages.get(h, [])})[:ONE_HOST_PAGES] for h in busiest}
        return HostCount(total=self.total + other.total, clicks={h: clicks[h] for h in busiest}, pages=pages)

    @property
    def one_host(self) -> bool:
        """As on a shop's own search, where the host tells no click from another."""
        return any(
            clicks >= ONE_HOST_SHARE * self.total and len(self.pages[host]) >= ONE_HOST_PAGES
            for host, clicks in self.clicks.items()
        )


def count_hosts(db: duckdb.DuckDBPyConnection, clicks: pl.Series) -> HostCount:
    db.register("clicks", clicks.drop_nulls().rename("click").value_counts().to_arrow())
    hosts = db.execute(
        f"""CREATE OR REPLACE TEMP TABLE hosts AS
            SELECT click, count, {site_sql("click")} AS host FROM clicks WHERE regexp_matches(click, '{_WEB_ADDRESS}');
        SELECT host, sum(count) AS clicks, sum(clicks) OVER () FROM hosts GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1"""
    ).fetchall()
    for host, count, total in hosts:
        [(pages,)] = db.execute(
            f"SELECT min(DISTINCT md5({_page_sql('click')}), {ONE_HOST_PAGES}) FROM hosts WHERE host = ?", [host]
        ).fetchall()
        return HostCount(total=total, clicks={host: count}, pages={host: pages})
    return HostCount()


def site_rule_sql(click: str, rule: str, path_depth: int, one_host: bool) -> str:
    """The site of a click, as an SQL expression. An item id stays as written, in its own letter case."""
    page = _page_sql(click)
    host = site_sql(click)
    prefix = site_sql(click, path_depth)
    address = {"auto": page if one_host else host, "host": host, "path": prefix, "item": page}[rule]
    return f"""nullif(CASE
        WHEN regexp_matches({click}, '{_WEB_ADDRESS}') THEN {address}
        WHEN starts_with({click}, '/') THEN coalesce(nullif({prefix if rule == "path" else page}, ''), '/')
        ELSE {click} END, '')"""


def blocked_clicks(db: duckdb.DuckDBPyConnection, table: str, blocked: list[str]) -> pl.DataFrame:
    """Each `click` of a table that is on a blocked host, under a blocked path or a blocked item, and which `entry`."""
    if not blocked:
        return pl.DataFrame(schema={"click": pl.String, "entry": pl.Int64})
    page = f"lower({site_rule_sql('click', 'item', 0, False)})"
    return db.sql(
        f"""WITH pages AS (SELECT click, {page} AS page FROM (SELECT DISTINCT click FROM {table})),
        entries AS (SELECT entry, {page} AS prefix FROM unnest(?::VARCHAR[]) WITH ORDINALITY given(click, entry))
        SELECT click, entry FROM pages JOIN entries
        ON split_part(page, '/', 1) = split_part(prefix, '/', 1)
            AND starts_with(replace(page, '?', '/') || '/', replace(prefix, '?', '/') || '/')""",
        params=[[entry.strip() for entry in blocked]],
    ).pl()


def _page_sql(click: str) -> str:
    """Host and path, and of the parameters only one that names the item."""
    parameter = f"nullif(regexp_extract({click}, '{_ITEM_PARAMETER}', 1), '')"
    return f"concat_ws('?', {site_sql(click, _WHOLE_PATH)}, {parameter})"
