"""What Dagster shows of this stage's assets."""

from attention_assets.engine.page import TOP_QUERIES_OF_A_DAY, Page, Source, explains, on_last_day


def synset_map(source: Source) -> Page:
    last_day = on_last_day(source, "synset_map")
    return {
        "preview: the last day's most common queries": source.grid(
            f"""SELECT query, list(synset ORDER BY first_word) AS senses, users
                FROM synset_map JOIN ({TOP_QUERIES_OF_A_DAY.format(last_day=last_day)}) USING (query)
                WHERE {last_day} GROUP BY query, users ORDER BY users DESC, query"""
        )
    }


@explains("keyword", "attention")
def query_keywords(source: Source) -> Page:
    return {
        **source.figures(
            """SELECT count(*) AS keywords, count(*) FILTER (synset IS NULL) AS names,
                   sum(searches) FILTER (synset NOTNULL) / sum(searches) AS "share of uses with a WordNet sense"
               FROM keywords"""
        ),
        "preview: the most common senses": source.grid(
            """SELECT attention, synset, users, searches,
                   (SELECT min(gloss) FROM word_senses w WHERE w.synset = k.synset) AS meaning
               FROM (FROM keywords WHERE synset NOTNULL AND users >= $min_users
                     ORDER BY users DESC, attention LIMIT 20) k
               ORDER BY users DESC, attention"""
        ),
        "preview: the most common names": source.grid(
            """SELECT attention AS name, evidence, kind_synset AS "a kind of", users
               FROM names JOIN keywords USING (keyword_id) WHERE users >= $min_users ORDER BY users DESC, 1 LIMIT 20"""
        ),
        "what decided": source.grid(
            "SELECT reason, count(*) AS spans FROM query_keywords GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 15"
        ),
    }
