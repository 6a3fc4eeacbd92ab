"""Finding things in the models by id or name, and those with a name close to it."""

from attention_assets.explain.reader import Reader
from attention_assets.explain.result import KINDS, Kind, Match
from attention_assets.stages.topics.views import COMMON_QUERIES
from attention_assets.text import normalise, site_of

SUGGESTIONS = 8

_KEYWORD_IDS = """SELECT keyword_id FROM keywords WHERE keyword = $normal OR synset = $normal
    UNION SELECT keyword_id FROM keywords JOIN misspellings m ON keyword = word
        WHERE spelling = $normal AND m.users >= $least
    UNION SELECT keyword_id FROM names WHERE list_contains(spellings, $normal)
    UNION SELECT keyword_id FROM keywords
        SEMI JOIN (FROM word_senses WHERE word = $normal AND queries > 0) USING (synset)"""
_ATTENTIONS = f"FROM attentions WHERE lower(attention) = $normal OR keyword_id IN ({_KEYWORD_IDS})"

_EXACT: dict[Kind, str] = {
    "keyword": f"""SELECT attention, attention {_ATTENTIONS}
        ORDER BY attention != $text, lower(attention) != $normal, users DESC, attention""",
    "topic": """SELECT topic_id::TEXT, name FROM louvain_hierarchy
        WHERE topic_id::TEXT = $normal OR lower(name) IN ($normal, lower($text)) ORDER BY size DESC, topic_id""",
    "cluster": """SELECT cluster_id::TEXT, name FROM cluster_summaries
        WHERE cluster_id::TEXT = $normal OR lower(name) = $normal ORDER BY frequency DESC, cluster_id""",
    "query": """SELECT query, query FROM (SELECT query FROM query_topics UNION ALL SELECT query FROM query_keywords)
        WHERE query = $normal LIMIT 1""",
    "site": """SELECT site, site FROM site_categories WHERE site IN ($text, $normal, $host)
        ORDER BY site != $text, site != $normal LIMIT 1""",
    "user": "SELECT user_id, user_id FROM user_attentions WHERE user_id = $text LIMIT 1",
}
_HOLDING: dict[Kind, str] = {
    "topic": f"""SELECT topic_id::TEXT, name FROM louvain_hierarchy JOIN topic_members USING (topic_id)
        JOIN ({_ATTENTIONS}) USING (attention) GROUP BY topic_id, name ORDER BY max(users) DESC, topic_id""",
    "cluster": f"""SELECT cluster_id::TEXT, name FROM cluster_summaries JOIN clusters USING (cluster_id)
        JOIN taxonomy_synsets s USING (synset) WHERE synset = $normal OR synset IN (SELECT synset {_ATTENTIONS})
        GROUP BY cluster_id, name ORDER BY max(s.users) DESC, cluster_id""",
}
_LABELLED = """SELECT topic_id::TEXT, name FROM louvain_hierarchy JOIN bkb_labels USING (topic_id)
    WHERE $normal IN (lower(concept), synset) GROUP BY topic_id, name, size ORDER BY min(rank), size DESC, topic_id"""
_NAMES: dict[Kind, str] = {
    "keyword": "SELECT attention AS id, attention AS name, users FROM attentions WHERE users >= $least",
    "topic": """SELECT topic_id::TEXT AS id, name, users
        FROM louvain_hierarchy JOIN topic_summaries USING (topic_id)""",
    "cluster": "SELECT cluster_id::TEXT AS id, name, frequency AS users FROM cluster_summaries",
    "site": "SELECT site AS id, site AS name, users FROM site_categories WHERE users >= $least",
}


def find(
    reader: Reader, text: str, kind: Kind | None = None, min_users: int = 0, by_label: bool = False
) -> list[Match]:
    """Everything with that id or name. Failing that, or with `by_label` besides, the topics with that label.

    Asked for a topic or cluster, a keyword stands for the one that holds it.
    """

    def matches(each: Kind, sql: str) -> list[Match]:
        rows = reader.mapping(sql, text=text, normal=normalise(text), host=site_of(text), least=min_users)
        return [Match(each, *row) for row in rows.items()]

    found = [match for each in ([kind] if kind else KINDS) for match in matches(each, _EXACT[each])]
    if not found and kind in _HOLDING:
        found = matches(kind, _HOLDING[kind])
    if kind in ("topic", None) and (by_label or not found):
        found += [match for match in matches("topic", _LABELLED) if match not in found]
    return found


def meant(reader: Reader, text: str, kind: Kind | None, min_users: int) -> list[Match]:
    """The keywords, or queries, of enough users of which the text would be a misspelling. Digits are never slips."""
    spellings = (
        f"SELECT 'query' AS kind, query AS id, query AS spelling, users FROM {COMMON_QUERIES}"
        if kind == "query"
        else """SELECT 'keyword' AS kind, attention AS id, coalesce(keyword, lower(attention)) AS spelling, a.users
            FROM attentions a LEFT JOIN (SELECT keyword_id, keyword FROM keywords) USING (keyword_id)"""
    )
    rows = reader.rows(
        rf"""SELECT kind, id, id AS name FROM (
            SELECT *, damerau_levenshtein(spelling, $normal) AS edits FROM ({spellings})
            WHERE users >= $least AND abs(len(spelling) - len($normal)) <= 2
                AND regexp_replace(spelling, '\D', '', 'g') = regexp_replace($normal, '\D', '', 'g'))
        WHERE edits BETWEEN 1 AND least(len($normal) // 4, 2) ORDER BY edits, users DESC, id LIMIT {SUGGESTIONS}""",
        normal=normalise(text),
        least=min_users,
    )
    return [Match(**row) for row in rows]


def near(reader: Reader, text: str, kind: Kind | None = None, min_users: int = 1) -> list[Match]:
    """Names that hold the text or are spelt much like it. No user id is ever suggested."""
    kinds = [each for each in _NAMES if kind in (None, each) or (kind, each) == ("query", "keyword")]
    if not kinds or not normalise(text):
        return []
    names = " UNION ALL ".join(f"SELECT '{each}' AS kind, * FROM ({_NAMES[each]})" for each in kinds)
    rows = reader.rows(
        f"""SELECT kind, id, name FROM (
            SELECT *, greatest(jaro_winkler_similarity(lower(name), $normal, 0.85),
                0.9 * contains(' ' || translate(lower(name), ',.:()', '     ') || ' ', ' ' || $normal || ' ')::INT
            ) AS likeness FROM ({names}))
        WHERE likeness > 0 ORDER BY likeness + ln(1 + users) / 200 DESC, kind, id LIMIT {SUGGESTIONS}""",
        normal=normalise(text),
        least=min_users,
    )
    return [Match(**row) for row in rows]
