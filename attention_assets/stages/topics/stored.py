"""Reading what tagging needs back from the tables."""

from attention_assets.stages.topics.tagger import Learnt
from attention_assets.stages.vectors.stored import Read, word_rows

JUDGED = "SELECT query, topic_id, confidence, kind FROM query_topics"


def read_learnt(read: Read, min_users: int | None = None) -> Learnt:
    """With `min_users` it is fit to share, and has the queries of so many users. Without, it has no queries."""
    least = min_users or 0
    shared = f"query IN (SELECT text FROM text_vectors WHERE NOT supplied AND users >= {least:d})" if least else "false"
    return Learnt(
        word_rows(read, least),
        read("FROM subject_vectors ORDER BY title"),
        read(
            f"""WITH named AS (
                SELECT topic_id, if(name_users < {least:d}, 'Topic ' || topic_id, name) AS name FROM louvain_hierarchy)
            SELECT c.topic_id, leaf.name, top_id, top.name AS top_name, vector FROM topic_centres c
            JOIN named leaf USING (topic_id) JOIN named top ON top.topic_id = top_id ORDER BY c.topic_id"""
        ),
        read(f"SELECT letters FROM site_names WHERE users >= {least:d} ORDER BY 1"),
        read(f"{JUDGED} WHERE {shared} ORDER BY query"),
    )
