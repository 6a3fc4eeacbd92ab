"""The explorer's tables about what topics and clusters are. Those with a `topic` column first are sorted by it."""

import duckdb
import polars as pl

LISTED = 6
"""Labels, sites, neighbours and links for each topic."""

_TOPICS = """SELECT topic_id AS id, parent_id AS parent, named.name, size, coalesce(users, 0) AS users, searches, kind,
    CASE WHEN kind = 'site' AND (topic_id, focus) IN (SELECT (topic_id, site) FROM topic_sites WHERE users >= $min_users)
        OR kind <> 'site' AND focus IN (SELECT attention FROM shown_attentions) THEN focus END AS focus
FROM louvain_hierarchy JOIN topic_names named USING (topic_id) LEFT JOIN topic_summaries USING (topic_id)
ORDER BY depth, users DESC, topic_id"""

_ATTENTIONS = """SELECT attention AS name, users, topic_id AS topic, cluster_id AS cluster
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
    round(weight * 1000)::BIGINT AS weight
FROM user_attention_network edge
JOIN shown_attentions one ON one.attention = source JOIN shown_attentions other ON other.attention = target
WHERE one.topic_id IS NOT NULL AND other.topic_id IS NOT NULL"""

_LINKS = f"""SELECT one AS topic, source, target, users FROM shown_edges WHERE one = other AND users >= $min_users
QUALIFY row_number() OVER (PARTITION BY one ORDER BY weight DESC, source, target) <= {LISTED}
ORDER BY one, weight DESC, source, target"""

# A topic's neighbours are the topics of its own depth, or shallower leaves, that its outgoing edges reach.
_NEIGHBOURS = f"""WITH between_leaves AS (
    SELECT unnest([one, other]) AS one, unnest([other, one]) AS other, weight
    FROM (SELECT one, other, sum(weight)::BIGINT AS weight FROM shown_edges WHERE one <> other GROUP BY ALL)
), lines AS (
    SELECT path.topic_id AS leaf, list(ancestor_id ORDER BY depth) AS line
    FROM topic_paths path JOIN louvain_hierarchy above ON above.topic_id = ancestor_id GROUP BY ALL
), between_topics AS (
    SELECT topic, neighbour, sum(weight) AS weight FROM (
        SELECT unnest(a.line) AS topic, coalesce(b.line[generate_subscripts(a.line, 1)], other) AS neighbour, weight
        FROM between_leaves JOIN lines a ON a.leaf = one JOIN lines b ON b.leaf = other
    ) WHERE topic <> neighbour GROUP BY ALL
), best AS (
    SELECT topic, sum(weight) AS total, unnest(max_by((neighbour, weight), (weight, -neighbour), {LISTED})) AS pair
    FROM between_topics GROUP BY topic
)
SELECT topic, pair[1] AS neighbour, round(pair[2] / total, 3) AS share FROM best WHERE total > 0
ORDER BY topic, pair[2] DESC, neighbour"""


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
        "neighbours": db.sql(_NEIGHBOURS).pl(),
    }
