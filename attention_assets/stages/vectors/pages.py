"""What Dagster shows of this stage's assets."""

from attention_assets.engine.page import Page, Source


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
