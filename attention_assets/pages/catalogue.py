"""The page of each asset: the function of the same name."""

import duckdb

from attention_assets.pages import concepts, log, network
from attention_assets.pages.page import Grid, Page, Source
from attention_assets.stages.topics import pages as topics
from attention_assets.stages.vectors import pages as vectors


def page_of(asset: str, db: duckdb.DuckDBPyConnection, min_users: int) -> Page:
    [module] = [module for module in (log, concepts, network, topics, vectors) if hasattr(module, asset)]
    page = getattr(module, asset)(Source(db, min_users))
    return {title: part for title, part in page.items() if part is not None and part != Grid([])}
