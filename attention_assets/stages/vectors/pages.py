"""What Dagster shows of the vectors."""

from attention_assets.pages.page import Page, Source


def word_vectors(source: Source) -> Page:
    return {
        **source.figures(
            """SELECT count(*) AS "queries and items fitted on",
                (SELECT max(weight) FROM subject_vectors) AS "weight of the general subjects" FROM text_vectors"""
        ),
        "preview: the nearest to some common words": source.grid(
            """WITH common AS (
                   SELECT word, users, vector::FLOAT[] AS vector FROM word_vectors
                   WHERE users >= $min_users AND length > 0 AND len(word) > 3 ORDER BY users DESC, word LIMIT 3000)
               SELECT one.word, max_by(other.word, list_cosine_similarity(one.vector, other.vector), 6) AS nearest
               FROM (FROM (FROM common ORDER BY users DESC, word LIMIT 200) ORDER BY md5(word) LIMIT 10) one
               JOIN common other ON other.word <> one.word GROUP BY 1 ORDER BY 1"""
        ),
    }


def attention_vectors(source: Source) -> Page:
    return {
        "preview: the nearest to some common attentions": source.grid(
            """WITH common AS (
                   SELECT attention, vector::FLOAT[] AS vector, position FROM attention_vectors
                   WHERE attention NOT IN (SELECT attention FROM keywords WHERE users < $min_users)
                       AND attention NOT IN (SELECT attention FROM supplied_profiles
                                             GROUP BY 1 HAVING count(DISTINCT user_id) < $min_users)
                   ORDER BY position LIMIT 3000)
               SELECT one.attention,
                   max_by(other.attention, list_cosine_similarity(one.vector, other.vector), 6) AS nearest
               FROM (FROM common WHERE position < 200 ORDER BY md5(attention) LIMIT 10) one
               JOIN common other ON other.attention <> one.attention GROUP BY 1 ORDER BY 1"""
        )
    }


def attention_similarity(source: Source) -> Page:
    return {
        **source.figures(
            """SELECT median(similarity) AS "median similarity", avg(mutual::INT) AS "share mutual"
               FROM attention_similarity"""
        ),
        "preview: the neighbours of some common attentions": source.grid(
            """WITH common AS (SELECT attention, users FROM attentions WHERE users >= $min_users),
               ends AS (
                   SELECT source AS attention, target AS other, similarity FROM attention_similarity
                   UNION ALL SELECT target, source, similarity FROM attention_similarity)
               SELECT attention, list(other ORDER BY similarity DESC, other)[:6] AS nearest,
                   max(similarity) AS "highest similarity"
               FROM (FROM (FROM common ORDER BY users DESC, attention LIMIT 200) ORDER BY md5(attention) LIMIT 15)
               JOIN ends USING (attention) WHERE other IN (SELECT attention FROM common) GROUP BY 1 ORDER BY 1"""
        ),
    }
