"""The step `query_keywords`."""

from attention_assets.senses.stopwords import STOP_WORDS
from attention_assets.step import Build
from attention_assets.tables.senses import KEYWORDS, LOG_USABILITY, NAMES, QUERY_KEYWORDS, SEARCH_KEYWORDS


def build_query_keywords(build: Build) -> None:
    build.db.execute(
        """CREATE TEMP TABLE spans AS
        WITH q AS (SELECT DISTINCT query FROM window_log),
        s AS (SELECT DISTINCT query, first_word, last_word, synset FROM synset_map SEMI JOIN q USING (query)),
        w AS (SELECT query, unnest(split(query, ' ')) AS word, generate_subscripts(split(query, ' '), 1) - 1 AS n FROM q)
        SELECT query, first_word, last_word, replace(synset[:-6], '_', ' ') AS keyword, synset FROM s
        UNION ALL SELECT query, n, n, word, NULL FROM w
        WHERE $keep AND word NOT IN (SELECT unnest($stop)) AND NOT regexp_full_match(word, '[a-z]|[0-9[:punct:]]+')
            AND NOT EXISTS (FROM s WHERE s.query = w.query AND n BETWEEN first_word AND last_word)""",
        {"stop": sorted(STOP_WORDS), "keep": build.settings.senses.keep_unknown_words},
    )
    build.insert(
        QUERY_KEYWORDS,
        "SELECT *, 'usual sense' AS reason, dense_rank() OVER (ORDER BY keyword, synset) - 1 AS keyword_id FROM spans",
    )
    build.insert(
        SEARCH_KEYWORDS,
        "SELECT DISTINCT log_date, user_id, session_id, search_id, keyword_id FROM window_log JOIN query_keywords USING (query)",
    )
    build.insert(
        KEYWORDS,
        """SELECT *, CASE WHEN row_number() OVER (PARTITION BY keyword ORDER BY synset IS NOT NULL, users DESC, synset) = 1
                THEN keyword ELSE keyword || ' (' || synset || ')' END AS attention,
            CASE synset[-4] WHEN 'n' THEN 'noun' WHEN 'v' THEN 'verb' WHEN 'r' THEN 'adverb' WHEN 'a' THEN 'adjective'
                WHEN 's' THEN 'adjective' ELSE 'name' END AS kind
        FROM (SELECT DISTINCT keyword_id, keyword, synset FROM query_keywords)
        JOIN (SELECT keyword_id, count(DISTINCT user_id) AS users, count(*) AS searches FROM search_keywords GROUP BY 1) USING (keyword_id)""",
    )
    build.insert(
        NAMES,
        "SELECT keyword_id, attention AS name, [keyword] AS spellings, 'not in WordNet' AS evidence FROM keywords WHERE synset IS NULL",
    )
    build.insert(
        LOG_USABILITY,
        """SELECT *, kept_queries > $share * queries AS usable FROM (SELECT count(DISTINCT query) AS queries FROM window_log),
            (SELECT count(DISTINCT query) AS kept_queries FROM spans WHERE synset IS NOT NULL)""",
        share=build.settings.names.understood_queries,
    )
