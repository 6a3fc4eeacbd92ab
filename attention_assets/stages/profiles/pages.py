"""What Dagster shows of this stage's assets."""

from attention_assets.engine import charts
from attention_assets.engine.page import Page, Source, explains
from attention_assets.stages.taxonomy.pages import COMMON_CLUSTERS


@explains("cluster", "cluster_id")
def user_profiles(source: Source) -> Page:
    return _profiles(source, "user_profiles", "user_id", "users")


@explains("cluster", "cluster_id")
def site_profiles(source: Source) -> Page:
    return _profiles(source, "site_profiles", "site", "sites")


def _profiles(source: Source, table: str, owner: str, owners: str) -> Page:
    sizes = source.columns(f"SELECT n, count(*) FROM (SELECT count(*) AS n FROM {table} GROUP BY {owner}) GROUP BY 1")
    return {
        owners: sum(sizes[1]) if sizes else 0,
        "clusters in a profile": charts.long_tail(sizes, "clusters", owners),
        "preview: the clusters that most often top a profile": source.grid(
            f"""SELECT cluster_id, name, {owners}, "most searched"
                FROM (SELECT cluster_id, count(*) AS {owners} FROM {table} WHERE weight = 1 GROUP BY 1)
                JOIN cluster_summaries USING (cluster_id) JOIN ({COMMON_CLUSTERS}) USING (cluster_id)
                ORDER BY {owners} DESC, 1 LIMIT 10"""
        ),
    }
