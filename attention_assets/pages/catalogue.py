"""The page of each asset: the function of the same name."""

import duckdb

from attention_assets.pages import concepts, log, network
from attention_assets.pages.page import Grid, Page, Question, Source
from attention_assets.stages.topics import pages as topics
from attention_assets.stages.vectors import pages as vectors

_EXPLAINED = {
    ("cluster", "cluster_id"): "clusters user_profiles site_profiles",
    ("keyword", "attention"): "query_keywords user_attentions",
    ("query", "query"): "query_topics",
    ("topic", "topic_id"): "louvain_hierarchy topic_members topic_summaries search_topics bkb_labels",
}
"""What the job `explain` is asked about each of these assets, and the column of its preview that names one."""


def page_of(asset: str, db: duckdb.DuckDBPyConnection, min_users: int) -> Page:
    [module] = [module for module in (log, concepts, network, topics, vectors) if hasattr(module, asset)]
    page = getattr(module, asset)(Source(db, min_users))
    page = _question(asset, page) | page
    return {title: part for title, part in page.items() if part is not None and part != Grid([])}


def _question(asset: str, page: Page) -> Page:
    """About the first row of a preview, which is fit to show."""
    rows = [row for part in page.values() if isinstance(part, Grid) for row in part.rows]
    for (kind, column), assets in _EXPLAINED.items():
        if asset in assets.split():
            example = next((name for row in rows if isinstance(name := row.get(column), str | int)), "")
            return {f"a wrong {kind}?": Question(kind, example)}
    return {}
