"""Pages of the attentions, their network, the topics and their labels."""

from attention_assets.pages import charts
from attention_assets.pages.page import Page, Source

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


def louvain_hierarchy(source: Source) -> Page:
    by_depth = source.columns(
        """SELECT depth, count(*), coalesce(sum(size) FILTER (topic_id IN (SELECT topic_id FROM topic_members)), 0)
           FROM louvain_hierarchy GROUP BY 1 ORDER BY 1"""
    )
    by_size = source.columns(
        "SELECT n, count(*) FROM (SELECT count(*) AS n FROM topic_members GROUP BY topic_id) GROUP BY 1"
    )
    return {
        **source.figures(
            """SELECT modularity, start, same_leaf AS "share in the same leaf as before"
               FROM hierarchy_builds ORDER BY build_number DESC LIMIT 1"""
        ),
        "preview: the largest topics": source.grid(
            """SELECT topic_id, name, size,
                   (SELECT list(name ORDER BY size DESC, topic_id)[:3].array_to_string(' · ')
                    FROM louvain_hierarchy c WHERE c.parent_id = t.topic_id) AS "largest subtopics"
               FROM louvain_hierarchy t WHERE depth = 1 ORDER BY size DESC, topic_id LIMIT 25"""
        ),
        "topics by depth": charts.bars(by_depth, "depth", "topics", "attentions in leaves"),
        "leaves by size": charts.long_tail(by_size, "attentions", "leaves"),
    }


def topic_members(source: Source) -> Page:
    return {
        "preview: the leaves with the most users": source.grid(
            """SELECT topic_id, name, list(attention ORDER BY weight_inside DESC, attention)[:10] AS members
               FROM topic_members JOIN attentions USING (attention) JOIN louvain_hierarchy USING (topic_id)
               WHERE users >= $min_users GROUP BY topic_id, name ORDER BY sum(users) DESC, topic_id LIMIT 25"""
        ),
        "not placed": source.grid(
            "SELECT reason, count(*) AS attentions FROM unplaced_attentions GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"
        ),
    }


def user_topics(source: Source) -> Page:
    sizes = source.columns(
        "SELECT n, count(*) FROM (SELECT count(*) AS n FROM user_topics GROUP BY user_id) GROUP BY 1"
    )
    return {
        "topics per user": charts.long_tail(sizes, "leaf topics", "users"),
        "preview: the leaves with the most weight": source.grid(
            """SELECT topic_id, name, count(*) AS users, sum(weight) AS weight
               FROM user_topics JOIN louvain_hierarchy USING (topic_id) GROUP BY ALL ORDER BY weight DESC, 1 LIMIT 15"""
        ),
    }


def topic_summaries(source: Source) -> Page:
    return {
        "preview: the top topics with the most users": source.grid(
            """SELECT topic_id, name, users, searches, kind AS "gathers around",
                   (SELECT list(site ORDER BY rank)[:3] FROM topic_sites s WHERE s.topic_id = t.topic_id) AS sites
               FROM topic_summaries t JOIN louvain_hierarchy USING (topic_id)
               WHERE depth = 1 ORDER BY users DESC, topic_id LIMIT 25"""
        ),
        "kinds of topic": source.grid(
            "SELECT kind, count(*) AS topics FROM topic_summaries WHERE kind NOTNULL GROUP BY 1 ORDER BY 2 DESC, 1"
        ),
    }


def bkb_labels(source: Source) -> Page:
    return {
        **source.figures(
            """SELECT avg((topic_id IN (SELECT topic_id FROM bkb_labels))::INT) AS "share of topics with a label"
               FROM louvain_hierarchy"""
        ),
        "preview: the best label of the largest topics": source.grid(
            f"""SELECT topic_id, name AS topic, concept AS label, domain, covered, in_domain AS "of"
                FROM bkb_labels JOIN louvain_hierarchy USING (topic_id)
                WHERE rank = 1 AND depth > 0 AND concept NOT IN {_RARE_CONCEPTS}
                ORDER BY size DESC, topic_id LIMIT 30"""
        ),
        "a wrong label?": "Launch the job `explain` with its topic_id to see the members and senses behind it.",
    }


def related_concepts(source: Source) -> Page:
    return {
        "preview: the strongest": source.grid(
            f"""FROM related_concepts WHERE source NOT IN {_RARE_CONCEPTS} AND target NOT IN {_RARE_CONCEPTS}
                ORDER BY strength DESC, source, target LIMIT 20"""
        )
    }
