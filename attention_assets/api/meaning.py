"""What a user most likely means by an ambiguous query, from where their interests lie in the hierarchy."""

from attention_assets.api.reading import read_queries, readings_of
from attention_assets.api.results import Meaning
from attention_assets.explain.reader import Reader
from attention_assets.settings.senses import Senses
from attention_assets.text import normalise

LONGER_READING = 0.25
"""How often `rockets` is short for `houston rockets`, against that being typed in full."""


def meanings(reader: Reader, user: str, query: str, limit: int, settings: Senses) -> list[Meaning]:
    """For each keyword in turn. The query's other keywords count as strong interests of the user's."""
    spans = {keyword.typed: keyword.attention for keyword in read_queries(reader, [query], settings)}
    found = []
    for typed, attention in (spans or {normalise(query): None}).items():
        context = [other for other in spans.values() if other and other != attention]
        found += _meanings_of(reader, user, typed, attention, context, limit)
    return found


def _meanings_of(
    reader: Reader, user: str, typed: str, usual: str | None, context: list[str], limit: int
) -> list[Meaning]:
    """Its readings are its own senses and names, and the longer keywords that hold it.

    Each topic above a reading, and the reading itself, passes on the user's share of attention in it, in proportion to
    the reading's users. The root passes on the same to everyone, so a user with no bearing on it gets the usual sense.
    """
    exact = [usual, *(row["attention"] for row in readings_of(reader, [typed]).get(typed, []))]
    phrases = [typed, *reader.column("SELECT keyword FROM keywords WHERE attention = $usual", usual=usual)]
    rows = reader.rows(
        """WITH readings AS MATERIALIZED (
            SELECT a.attention, a.synset, topic_id,
                a.users * CASE WHEN list_contains($exact::TEXT[], a.attention) THEN 1 ELSE $longer END AS mass, a.users
            FROM attentions a LEFT JOIN keywords USING (keyword_id)
            LEFT JOIN topic_members m ON m.attention = a.attention
            WHERE list_contains($exact::TEXT[], a.attention) OR topic_id IS NOT NULL AND list_bool_or(
                [contains(' ' || lower(coalesce(keyword, a.attention)) || ' ', ' ' || p || ' ') FOR p IN $phrases])),
        everyone AS (
            SELECT ancestor_id, sum(users) AS users
            FROM topic_members JOIN attentions USING (attention) JOIN topic_paths USING (topic_id) GROUP BY 1),
        own AS (
            SELECT ancestor_id, sum(weight) AS share FROM (
                SELECT topic_id, weight FROM user_topics WHERE user_id = $user
                UNION ALL SELECT topic_id, 1 FROM topic_members WHERE list_contains($context::TEXT[], attention))
            JOIN topic_paths USING (topic_id) GROUP BY 1),
        own_attentions AS (
            SELECT attention, weight / sum(weight) OVER () AS share FROM user_attentions WHERE user_id = $user),
        levels AS (
            SELECT attention, 1 / (SELECT coalesce(max(users), 1) FROM everyone) AS pull FROM readings
            UNION ALL SELECT attention, share / users FROM readings JOIN own_attentions USING (attention)
            UNION ALL SELECT attention, share / e.users
            FROM readings r JOIN topic_paths USING (topic_id) JOIN own USING (ancestor_id)
            JOIN everyone e USING (ancestor_id) JOIN louvain_hierarchy h ON h.topic_id = ancestor_id WHERE depth > 0),
        scored AS (SELECT attention, sum(pull) AS pull FROM levels GROUP BY 1)
        SELECT attention, synset, round(mass * pull / sum(mass * pull) OVER (), 9) AS probability,
            round(mass / sum(mass) OVER (), 9) AS overall, topic_id, name AS topic
        FROM readings JOIN scored USING (attention) LEFT JOIN louvain_hierarchy USING (topic_id)
        ORDER BY probability DESC, attention LIMIT $limit""",
        exact=exact,
        phrases=phrases,
        context=context,
        longer=LONGER_READING,
        user=user,
        limit=limit,
    )
    return [Meaning(typed, **row) for row in rows]
