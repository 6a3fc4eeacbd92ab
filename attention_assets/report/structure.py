"""The explorer's tables about what topics and clusters are. Those with a `topic` column first are sorted by it."""

import duckdb
import polars as pl

from attention_assets.report.shown import OTHER_ID
from attention_assets.stages.topics.views import OTHER

LISTED = 6
"""Labels, sites, neighbours and links for each topic."""

# The root stands for the whole log, so it takes in what has no topic.
_TOPICS = f"""WITH other AS (
    SELECT count(DISTINCT user_id) AS users, count(*) AS searches, count(*) FILTER (kind = 'site') AS site_searches
    FROM search_topics WHERE topic_id IS NULL
), everyone AS (SELECT count(*) AS users FROM (SELECT user_id FROM searchers UNION SELECT user_id FROM user_attentions))
SELECT * EXCLUDE (depth, place) FROM (
    SELECT topic_id AS id, parent_id AS parent, name, if(depth > 0, words, NULL) AS words, size,
        greatest(t.users, if(depth = 0, everyone.users, 0)) AS users,
        t.searches + if(depth = 0, other.searches, 0) AS searches,
        t.site_searches + if(depth = 0, other.site_searches, 0) AS site_searches, kind,
        CASE WHEN kind = 'site' AND focus IN (SELECT site FROM topic_sites WHERE users >= $min_users)
            OR kind <> 'site' AND focus IN (SELECT attention FROM shown_attentions) THEN focus END AS focus,
        depth, place
    FROM shown_topics t, other, everyone
    UNION ALL BY NAME
    SELECT {OTHER_ID} AS id, topic_id AS parent, '{OTHER}' AS name, 0 AS size, other.*, 1 AS depth
    FROM other, shown_topics t WHERE t.depth = 0 AND other.searches > 0
) ORDER BY depth, place NULLS LAST"""

_ATTENTIONS = """SELECT attention AS name, users, topic_id AS topic, cluster_id AS cluster, gloss
FROM shown_attentions ORDER BY number"""

_CLUSTERS = """SELECT cluster_id AS id, named.name, size, frequency AS searches
FROM cluster_summaries JOIN cluster_names named USING (cluster_id) SEMI JOIN shown_attentions USING (cluster_id)
ORDER BY frequency DESC, cluster_id"""

_LABELS = f"""SELECT topic_id AS topic, concept, domain, covered, in_domain, cluster_id AS cluster
FROM bkb_labels LEFT JOIN clusters USING (synset)
WHERE NOT EXISTS (FROM unnest(name_parts(concept)) parts(part) JOIN rare_parts USING (part))
    AND domain NOT IN (FROM rare_parts)
QUALIFY row_number() OVER (PARTITION BY topic_id ORDER BY rank, domain) <= {LISTED}
ORDER BY topic_id, rank, domain"""

_SITES = f"""SELECT topic_id AS topic, site, users FROM topic_sites WHERE users >= $min_users AND rank <= {LISTED}
ORDER BY topic_id, rank"""

_EDGES = """CREATE OR REPLACE TEMP TABLE shown_edges AS
SELECT one.topic_id AS one, other.topic_id AS other, one.number AS source, other.number AS target, edge.users,
    mutual IS NOT NULL AS alike, round(weight * 1000)::BIGINT AS weight
FROM topic_network edge LEFT JOIN attention_similarity USING (source, target)
JOIN shown_attentions one ON one.attention = source JOIN shown_attentions other ON other.attention = target
WHERE one.topic_id IS NOT NULL AND other.topic_id IS NOT NULL"""

_LINKS = f"""SELECT one AS topic, source, target, if(users >= $min_users, users, NULL) AS users, weight
FROM shown_edges WHERE one = other AND (shown_edges.users >= $min_users OR alike)
QUALIFY row_number() OVER (PARTITION BY one ORDER BY weight DESC, source, target) <= {LISTED}
ORDER BY one, weight DESC, source, target"""

_BETWEEN = """CREATE OR REPLACE TEMP TABLE between_topics AS
SELECT least(one, other) AS one, greatest(one, other) AS other, sum(weight)::BIGINT AS weight
FROM ({edges}) WHERE one <> other GROUP BY ALL"""

_LIFTED = """SELECT if(a.depth = $depth, a.parent_id, one) AS one, if(b.depth = $depth, b.parent_id, other) AS other,
    weight
FROM between_topics JOIN louvain_hierarchy a ON a.topic_id = one JOIN louvain_hierarchy b ON b.topic_id = other"""

_NEIGHBOURS = f"""WITH both_ways AS (
    SELECT one AS topic, other AS neighbour, weight FROM between_topics
    UNION ALL SELECT other, one, weight FROM between_topics
), best AS (
    SELECT topic, sum(weight) AS total, unnest(max(weight, {LISTED})) AS weight,
        unnest(max_by(neighbour, weight - neighbour / 2 ** 31, {LISTED})) AS neighbour
    FROM both_ways JOIN louvain_hierarchy ON topic_id = topic WHERE depth = $depth GROUP BY topic
)
SELECT topic, neighbour, round(weight / total, 3) AS share FROM best WHERE total > 0"""


def structure_tables(db: duckdb.DuckDBPyConnection, min_users: int) -> dict[str, pl.DataFrame]:
    least = {"min_users": min_users}
    db.execute(_EDGES)
    return {
        "topics": db.sql(_TOPICS, params=least).pl(),
        "attentions": db.sql(_ATTENTIONS).pl(),
        "clusters": db.sql(_CLUSTERS).pl(),
        "labels": db.sql(_LABELS).pl(),
        "sites": db.sql(_SITES, params=least).pl(),
        "links": db.sql(_LINKS, params=least).pl(),
        "neighbours": _neighbours(db),
    }


def _neighbours(db: duckdb.DuckDBPyConnection) -> pl.DataFrame:
    """The topics of the same depth, or shallower leaves, that a topic's outgoing edges reach most."""
    [(deepest,)] = db.execute("SELECT coalesce(max(depth), 0) FROM louvain_hierarchy").fetchall()
    db.execute(_BETWEEN.format(edges="FROM shown_edges"))
    levels = []
    for depth in range(deepest, -1, -1):
        levels.append(db.sql(_NEIGHBOURS, params={"depth": depth}).pl())
        db.execute(_BETWEEN.format(edges=_LIFTED), {"depth": depth})
    return pl.concat(levels).sort("topic", "share", "neighbour", descending=[False, True, False])
