"""Where each topic's searches lead, and which topics lead to each site."""

import numpy as np
import polars as pl

from attention_assets.parts import Part
from attention_assets.senses.searches import Searches, site_bounds, translated
from attention_assets.tables.topics import SITE_TOPICS, TOPIC_SITES
from attention_assets.topics.counting import Tree

LISTED_SITES = 10


def fill_sites(searches: Searches, topic_of: np.ndarray, tree: Tree) -> None:
    """`topic_of` has each keyword's leaf. A user counts once for a site and a topic, however often they came."""
    parts, build = searches.parts, searches.parts.build

    def arrivals(part: Part) -> pl.DataFrame:
        rows = translated(searches.keywords(part, "search_id, keyword_id"), "keyword_id", topic_of, "topic_id")
        clicks = searches.clicks(part, "search_id, site_id, searcher_id")
        return rows.join(clicks, on="search_id").drop("search_id").unique()

    def weights(part: Part) -> pl.DataFrame:
        users = part["arrivals"].group_by("site_id", "topic_id").len()
        return users.select("site_id", "topic_id", weight=pl.col("len") / pl.sum("len").over("site_id"))

    def reached(part: Part) -> pl.DataFrame:
        rows = part["arrivals"].sort("site_id", "searcher_id")
        return tree.count_distinct(rows, "searcher_id", per="site_id", least=build.settings.min_users)

    parts.regroup("arrivals", arrivals, "site_id", site_bounds(parts))
    parts.collect("part_weights", weights)
    build.insert(SITE_TOPICS, "SELECT site, topic_id, weight FROM part_weights JOIN clicked_sites USING (site_id)")
    parts.collect("reached", reached)
    # Users times share: a site that every topic leads to tells little about any.
    build.insert(
        TOPIC_SITES,
        f"""SELECT topic_id, site, count AS users, count / clicked_sites.users AS share,
            row_number() OVER (PARTITION BY topic_id ORDER BY count * count / clicked_sites.users DESC, site_id) AS rank
        FROM reached JOIN clicked_sites USING (site_id) QUALIFY rank <= {LISTED_SITES}""",
    )
