"""What a user most likely means by an ambiguous query, from where their interests lie in the hierarchy."""

from attention_assets.api.queries import read_queries, readings_of
from attention_assets.api.results import Meaning
from attention_assets.explain.evidence import gather_searches
from attention_assets.explain.reader import Reader
from attention_assets.stages.keywords.settings import Senses
from attention_assets.text import normalise

LONGER_WEIGHT = 0.25
"""How often `rockets` is short for `houston rockets`, against that being typed in full."""
LONGER_READINGS = 20
CLEAR_SHARE = 0.2
DOUBT = 3
"""A meaning with only this many users counts half: one or two may be chance."""

# A leaf's lift adds up, over it and the topics above it, the user's share of attention there over everyone's.
_LIFTS = """
    everyone AS (
        SELECT ancestor_id, sum(users) / max(sum(users)) OVER () AS share
        FROM topic_members JOIN attentions USING (attention) JOIN topic_paths USING (topic_id) GROUP BY 1),
    own AS (
        SELECT ancestor_id, sum(weight) AS share FROM (
            SELECT topic_id, weight FROM user_topics WHERE user_id = $user
            UNION ALL SELECT topic_id, 1 FROM topic_members WHERE list_contains($context::TEXT[], attention))
        JOIN topic_paths USING (topic_id) GROUP BY 1),
    paths AS (
        SELECT p.topic_id, ancestor_id, depth FROM topic_paths p JOIN louvain_hierarchy h ON h.topic_id = ancestor_id
        WHERE depth > 0 AND p.topic_id IN (SELECT topic_id FROM uses)),
    tops AS (SELECT topic_id, ancestor_id AS top_id FROM paths WHERE depth = 1),
    lifts AS (
        SELECT topic_id, sum(own.share / everyone.share) AS lift
        FROM paths JOIN own USING (ancestor_id) JOIN everyone USING (ancestor_id) GROUP BY 1)"""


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
    """Each use of the word in the log is a vote, which counts more the more of this user's attention lies near it."""
    _gather_uses(reader, _readings(reader, typed, usual))
    rows = reader.rows(
        f"""WITH {_LIFTS},
        trusted AS (
            SELECT * REPLACE (weight * sum(weight) OVER same / (sum(weight) OVER same + {DOUBT}) AS weight)
            FROM uses LEFT JOIN tops USING (topic_id) WINDOW same AS (PARTITION BY attention, top_id)),
        votes AS (SELECT *, weight * (1 + coalesce(lift, 0)) AS pull FROM trusted LEFT JOIN lifts USING (topic_id)),
        leaves AS (
            SELECT attention, top_id, topic_id, sum(weight) AS weight, sum(pull) AS pull,
                first(query ORDER BY weight DESC, query) AS example
            FROM votes GROUP BY ALL),
        meant AS (
            SELECT attention, sum(weight) AS weight, sum(pull) AS pull,
                first(topic_id ORDER BY round(leaves.pull, 9) DESC, topic_id) AS topic_id,
                first(example ORDER BY round(leaves.pull, 9) DESC, topic_id) AS example
            FROM leaves GROUP BY attention, top_id)
        SELECT attention, synset, round(pull / sum(pull) OVER (), 9) AS probability,
            round(weight / sum(weight) OVER (), 9) AS overall, topic_id, name AS topic, example
        FROM meant JOIN attentions USING (attention) LEFT JOIN louvain_hierarchy USING (topic_id)
        ORDER BY probability DESC, attention, topic_id LIMIT $limit""",
        user=user,
        context=context,
        limit=limit,
    )
    return [Meaning(typed, **row) for row in rows]


def _readings(reader: Reader, typed: str, usual: str | None) -> dict[str, float]:
    """Its own senses and names, and the longer keywords that hold it, each with how much a use of it counts."""
    longer = reader.column(
        f"""SELECT attention FROM attentions JOIN topic_members USING (attention)
        WHERE list_bool_or([contains(' ' || lower(attention), ' ' || phrase || ' ')
            OR ends_with(lower(attention), ' ' || phrase) FOR phrase IN $phrases])
            AND NOT starts_with(attention, $typed || ' (')
        ORDER BY users DESC, attention LIMIT {LONGER_READINGS}""",
        phrases=[typed, *reader.column("SELECT keyword FROM keywords WHERE attention = $usual", usual=usual)],
        typed=typed,
    )
    own = [usual, *(row["attention"] for row in readings_of(reader, [typed]).get(typed, []))]
    return dict.fromkeys(longer, LONGER_WEIGHT) | dict.fromkeys(filter(None, own), 1.0)


def _gather_uses(reader: Reader, readings: dict[str, float]) -> None:
    """Fill the temporary table `uses`: how much each reading was used in each leaf topic and query.

    One sense may be used in several topics. A search belongs to the topic of its site, if that has a clear one; else to
    that of its query; else to the reading's own. A user counts once for each reading.
    """
    gather_searches(reader, list(readings))
    reader.run(
        f"""CREATE OR REPLACE TEMP TABLE uses AS
        WITH readings AS (
            SELECT attention, weight, topic_id AS own_topic
            FROM (SELECT unnest($attentions::TEXT[]) AS attention, unnest($weights::DOUBLE[]) AS weight)
            LEFT JOIN topic_members USING (attention)),
        by_site AS (
            SELECT site, first(topic_id ORDER BY weight DESC, topic_id) AS site_topic FROM site_topics
            WHERE weight >= {CLEAR_SHARE} AND site IN (SELECT site FROM evidence) GROUP BY 1),
        by_query AS (SELECT query, topic_id AS query_topic FROM query_topics SEMI JOIN evidence USING (query)),
        searches AS (
            SELECT attention, coalesce(site_topic, query_topic, own_topic) AS topic_id, query,
                weight / count(*) OVER (PARTITION BY attention, user_id) AS weight
            FROM evidence JOIN readings USING (attention)
            LEFT JOIN by_site USING (site) LEFT JOIN by_query USING (query))
        SELECT attention, topic_id, query, round(sum(weight), 9) AS weight FROM searches GROUP BY ALL
        UNION ALL SELECT attention, own_topic, NULL, weight * users FROM readings JOIN attentions USING (attention)
        WHERE keyword_id IS NULL""",
        attentions=list(readings),
        weights=list(readings.values()),
    )
