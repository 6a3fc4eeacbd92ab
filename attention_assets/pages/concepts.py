"""Pages of the taxonomy, its clusters, and the profiles and groups."""

from attention_assets.pages import charts
from attention_assets.pages.page import Page, Source
from attention_assets.pages.similarity import MEASURES, measures_by_level

_COMMON_CLUSTERS = """
    SELECT cluster_id, list(word ORDER BY frequency DESC, synset)[:6] AS "most searched"
    FROM clusters JOIN taxonomy_synsets USING (synset) WHERE users >= $min_users GROUP BY 1"""


def taxonomy(source: Source) -> Page:
    by_level = source.columns("SELECT level, count(*) FROM taxonomy_synsets GROUP BY 1 ORDER BY 1")
    return {
        **source.figures('SELECT size AS synsets, average_depth AS "average depth", width FROM taxonomy_shape'),
        "synsets by level": charts.bars(by_level, "level", "synsets"),
        "from child to parent: our distance, and NLTK's similarities": charts.lines(
            measures_by_level(source), "level", "our distance", *MEASURES
        ),
        "preview: the most searched": source.grid(
            """SELECT synset, level, frequency,
                   (SELECT min(parent) FROM taxonomy t WHERE t.synset = s.synset) AS parent, gloss
               FROM taxonomy_synsets s WHERE users >= $min_users ORDER BY frequency DESC, synset LIMIT 15"""
        ),
    }


def clusters(source: Source) -> Page:
    sweep = source.columns(
        "SELECT threshold, clusters, largest_cluster, quality, davies_bouldin FROM threshold_sweep ORDER BY 1"
    )
    chosen = source.columns("SELECT threshold FROM threshold_sweep WHERE chosen")
    return {
        **source.figures(
            'SELECT threshold, clusters, largest_cluster AS "largest cluster" FROM threshold_sweep WHERE chosen'
        ),
        "threshold sweep": charts.lines(
            sweep,
            "threshold",
            "clusters",
            "largest cluster",
            "F",
            "Davies-Bouldin",
            mark=chosen[0][0] if chosen else None,
        ),
        "preview: the most searched": source.grid(
            f"""SELECT cluster_id, name, size, frequency, "most searched"
                FROM cluster_summaries JOIN ({_COMMON_CLUSTERS}) USING (cluster_id)
                ORDER BY frequency DESC, 1 LIMIT 20"""
        ),
    }


def user_profiles(source: Source) -> Page:
    return _profiles(source, "user_profiles", "user_id", "users")


def site_profiles(source: Source) -> Page:
    return _profiles(source, "site_profiles", "site", "sites")


def user_communities(source: Source) -> Page:
    return {
        **source.figures("SELECT count(*) AS communities FROM communities"),
        "preview: the largest": source.grid("FROM communities ORDER BY users DESC, community_id LIMIT 25"),
    }


def site_categories(source: Source) -> Page:
    return {
        **source.figures("SELECT count(*) AS categories FROM categories"),
        "preview: the largest": source.grid(
            """SELECT category_id, name, sites, top_sites[:5] AS top_sites
               FROM categories ORDER BY sites DESC, 1 LIMIT 25"""
        ),
    }


def user_site_mappings(source: Source) -> Page:
    return {
        **source.figures('SELECT avg(visited::INT) AS "share already visited" FROM user_site_mappings'),
        "preview: the sites offered most": source.grid(
            """SELECT site, offers AS "offered to users"
               FROM (SELECT site, count(*) AS offers FROM user_site_mappings WHERE NOT visited
                     GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 15)
               JOIN window_log USING (site)
               GROUP BY ALL HAVING count(DISTINCT user_id) >= $min_users ORDER BY 2 DESC, 1"""
        ),
    }


def _profiles(source: Source, table: str, owner: str, owners: str) -> Page:
    sizes = source.columns(f"SELECT n, count(*) FROM (SELECT count(*) AS n FROM {table} GROUP BY {owner}) GROUP BY 1")
    return {
        owners: sum(sizes[1]) if sizes else 0,
        "clusters in a profile": charts.long_tail(sizes, "clusters", owners),
        "preview: the clusters that most often top a profile": source.grid(
            f"""SELECT cluster_id, name, {owners}, "most searched"
                FROM (SELECT cluster_id, count(*) AS {owners} FROM {table} WHERE weight = 1 GROUP BY 1)
                JOIN cluster_summaries USING (cluster_id) JOIN ({_COMMON_CLUSTERS}) USING (cluster_id)
                ORDER BY {owners} DESC, 1 LIMIT 10"""
        ),
    }
