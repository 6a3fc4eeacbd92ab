"""What Dagster shows of the topics."""

from attention_assets.pages import charts
from attention_assets.pages.page import Page, Source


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


def query_topics(source: Source) -> Page:
    return source.figures('SELECT avg((topic_id NOTNULL)::INT) AS "share with a topic" FROM query_topics')


def search_topics(source: Source) -> Page:
    return source.figures('SELECT avg((topic_id NOTNULL)::INT) AS "share with a topic" FROM search_topics')
