"""Pages of the attentions, their network, and the topics' labels."""

from attention_assets.pages import charts
from attention_assets.pages.page import Page, Source
from attention_assets.warehouse.topic_views import shown_topics

# The network keeps only the strongest edges by weight, so the neighbours by plain count come from the baskets.
_NEIGHBOURS = """
    WITH common AS (
        SELECT attention_id, attention, users FROM attentions WHERE users >= $min_users AND excluded ISNULL),
    shown AS (
        FROM (FROM common ORDER BY users DESC, attention LIMIT 200) ORDER BY md5(attention) LIMIT 8),
    counted AS (
        SELECT shown.attention, common.attention AS other, count(DISTINCT own.user_number) AS shared
        FROM shown JOIN baskets own USING (attention_id) JOIN baskets beside USING (basket_id)
        JOIN common ON common.attention_id = beside.attention_id
        WHERE other <> shown.attention GROUP BY ALL),
    ends AS (
        SELECT source AS attention, target AS other, weight FROM user_attention_network
        UNION ALL SELECT target, source, weight FROM user_attention_network)
    SELECT attention, list(other ORDER BY shared DESC, other)[:5] AS "by shared users",
        (list(other ORDER BY weight DESC, other) FILTER (weight NOTNULL))[:5] AS "by weight"
    FROM counted LEFT JOIN ends USING (attention, other) GROUP BY 1 ORDER BY 1"""
# A concept that is itself a rare attention would give that attention away.
_RARE_CONCEPTS = """(SELECT concept FROM attention_concepts JOIN attentions USING (attention)
                     GROUP BY 1 HAVING max(users) < $min_users)"""


def user_attentions(source: Source) -> Page:
    per_user = "SELECT n, count(*) FROM (SELECT count(*) AS n FROM user_attentions GROUP BY user_id) GROUP BY 1"
    per_attention = "SELECT users, count(*) FROM attentions WHERE users > 0 GROUP BY 1"
    return {
        **source.figures(
            'SELECT count(*) AS attentions, count(*) - count(excluded) AS "in the network" FROM attentions'
        ),
        "attentions per user": charts.long_tail(source.columns(per_user), "attentions", "users"),
        "users per attention": charts.long_tail(source.columns(per_attention), "users", "attentions"),
        "preview: the most common": source.grid(
            """SELECT attention, synset, users, searches, excluded AS "left out" FROM attentions
               WHERE users >= $min_users ORDER BY users DESC, attention LIMIT 20"""
        ),
        "left out of the network": source.grid(
            """SELECT excluded AS filter, count(*) AS attentions FROM attentions WHERE excluded NOTNULL
               GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"""
        ),
    }


def user_attention_network(source: Source) -> Page:
    return {
        **source.figures('SELECT median(users) AS "median users on an edge" FROM user_attention_network'),
        "nearest neighbours, before and after reweighting": source.grid(_NEIGHBOURS),
    }


def bkb_labels(source: Source) -> Page:
    return {
        **source.figures(
            """SELECT avg((topic_id IN (SELECT topic_id FROM bkb_labels))::INT) AS "share of topics with a label"
               FROM louvain_hierarchy"""
        ),
        "preview: the best label of the largest topics": source.grid(
            f"""SELECT topic_id, name AS topic, concept AS label, domain, covered, in_domain AS "of"
                FROM bkb_labels JOIN {shown_topics(source.min_users)} USING (topic_id)
                WHERE rank = 1 AND depth > 0 AND concept NOT IN {_RARE_CONCEPTS}
                ORDER BY size DESC, topic_id LIMIT 30"""
        ),
    }


def related_concepts(source: Source) -> Page:
    return {
        "preview: the strongest": source.grid(
            f"""FROM related_concepts WHERE source NOT IN {_RARE_CONCEPTS} AND target NOT IN {_RARE_CONCEPTS}
                ORDER BY strength DESC, source, target LIMIT 20"""
        )
    }
