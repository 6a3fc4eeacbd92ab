"""Where each topic's searches lead, and which topics lead to each site."""

import polars as pl

from attention_assets.step import Build
from attention_assets.tables.topics import SITE_TOPICS, TOPIC_SITES
from attention_assets.topics.batches import sorted_parts
from attention_assets.topics.counting import Tree

LISTED_SITES = 10


def fill_sites(build: Build, tree: Tree) -> None:
    """Reads the view `search_topics`. A user counts once for a site and a topic, however often they came."""
    build.db.execute(
        """CREATE TEMP TABLE sites AS
        SELECT site, (row_number() OVER (ORDER BY site))::INTEGER AS site_number, count(DISTINCT user_id) AS site_users
        FROM window_log WHERE site IS NOT NULL GROUP BY site;
        CREATE TEMP TABLE arrivals AS SELECT DISTINCT site_number, user_number, topic_id
        FROM search_topics JOIN window_log USING (search_id) JOIN sites USING (site)"""
    )
    build.insert(
        SITE_TOPICS,
        """SELECT site, topic_id, users / sum(users) OVER (PARTITION BY site_number) AS weight
        FROM (SELECT site_number, topic_id, count(*) AS users FROM arrivals GROUP BY ALL)
        JOIN sites USING (site_number)""",
    )
    reached = pl.concat(
        tree.count_distinct(rows, "user_number", per="site_number", least=build.settings.min_users)
        for rows in sorted_parts(build, "arrivals", "site_number", "user_number")
    )
    build.db.register("reached", reached.to_arrow())
    # Users times share: a site that every topic leads to tells little about any.
    build.insert(
        TOPIC_SITES,
        f"""SELECT topic_id, site, count AS users, count / site_users AS share,
            row_number() OVER (PARTITION BY topic_id ORDER BY count * count / site_users DESC, site) AS rank
        FROM reached JOIN sites USING (site_number) QUALIFY rank <= {LISTED_SITES}""",
    )
    build.db.execute("DROP TABLE arrivals")
