"""What a click counts for: a host, a part of one, or a page or item."""

from collections import Counter
from typing import Any

import duckdb
import polars as pl

from attention_assets.text import site_sql

ONE_HOST_SHARE = 0.9
ONE_HOST_PAGES = 10

_WEB_ADDRESS = r"(?i)^(?:[a-z][a-z0-9+.-]*://|//|(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?(?:[/?#]|$))"
_ITEM_PARAMETER = r"(?i)[?&]((?:id|pid|p|v|sku|(?:item|product|article|doc)s?_?(?:id)?)=[^&#]+)"
_WHOLE_PATH = 100


def busiest_hosts_sql(rows: str) -> str:
    """For each file and day of these rows: its clicks on web addresses, and those and a few pages of the top host."""
    return f"""WITH clicks AS MATERIALIZED (
            SELECT *, hash({site_sql("click")}) AS host
            FROM (SELECT file, log_date, click, count(*) AS clicks FROM {rows} WHERE click IS NOT NULL GROUP BY ALL)
            WHERE regexp_matches(click, '{_WEB_ADDRESS}')
        ), busiest AS (
            SELECT file, log_date, sum(clicks) AS web_clicks, max_by(host, (clicks, host)) AS host
            FROM (SELECT file, log_date, host, sum(clicks) AS clicks FROM clicks GROUP BY ALL) GROUP BY ALL
        )
        SELECT file, log_date, {{'web_clicks': web_clicks::BIGINT, 'host': host, 'clicks': sum(clicks)::BIGINT,
            'pages': min(DISTINCT hash({_page_sql("click")}), {ONE_HOST_PAGES})}} AS hosts
        FROM busiest JOIN clicks USING (file, log_date, host) GROUP BY file, log_date, web_clicks, host"""


def has_one_host(days: list[dict[str, Any]]) -> bool:
    """As on a shop's own search, where the host tells no click from another. Takes what the query above gives."""
    clicks: Counter[int] = Counter()
    for day in days:
        clicks[day["host"]] += day["clicks"]
    return any(
        count >= ONE_HOST_SHARE * sum(day["web_clicks"] for day in days)
        and len({page for day in days if day["host"] == host for page in day["pages"]}) >= ONE_HOST_PAGES
        for host, count in clicks.most_common(1)
    )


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
