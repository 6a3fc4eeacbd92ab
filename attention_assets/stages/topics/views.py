"""SQL that every reader of the topics shares, so that all show the same names, shares and order."""

OTHER = "Other"
"""What is shown for the searches without a topic."""

OTHER_SEARCHES = "SELECT count(*) FROM search_topics WHERE topic_id IS NULL"

COMMON_QUERIES = """(SELECT query_topics.*, users, searches
    FROM query_topics JOIN text_vectors ON text = query AND NOT supplied)"""
"""`query_topics` with users and searches: of all queries, or in a large log of those with the most users."""

IS_FIT_EXAMPLE = r"""NOT EXISTS (
    FROM keyword_forms WHERE keyword_id IS NULL AND contains(
        regexp_replace(' ' || query || ' ', '[^\pL\pN]+', ' ', 'g'),
        regexp_replace(' ' || typed || ' ', '[^\pL\pN]+', ' ', 'g')))"""
"""Whether `query` has no blocked keyword."""


def shown_topics(min_users: int = 0) -> str:
    """A row for each topic. `place` ranks them by searches, or without a log by users.

    A build names topics from common words only, but `min_users` may have been raised since.
    """
    return f"""(
        WITH telling AS (
            SELECT topic_id, min(users) AS fewest,
                (list(attention ORDER BY rank) FILTER (users >= {min_users:d}))[:3].array_to_string(', ') AS common
            FROM topic_attentions GROUP BY 1)
        SELECT topic_id, parent_id, depth, size, users, searches, share, site_searches, kind, focus,
            -- A topic without `words` has them as its name.
            if(coalesce(name_users, if(words IS NULL AND depth > 0, fewest, NULL)) < {min_users:d},
                'Topic ' || topic_id, name) AS name,
            nullif(if(fewest < {min_users:d}, common, words), '') AS words,
            row_number() OVER (ORDER BY share DESC, users DESC, topic_id) AS place
        FROM louvain_hierarchy LEFT JOIN topic_summaries USING (topic_id) LEFT JOIN telling USING (topic_id))"""
