"""The sites to send a query to: those that people reached from searches like it."""

from attention_assets.api.results import Route
from attention_assets.explain.evidence import gather_searches
from attention_assets.explain.reader import Reader

SEARCHES_PER_KEYWORD = 20_000
SPAN_ROWS = 10_000_000
MODIFIER_WEIGHT = 0.5
"""Verbs and adjectives say less than nouns and names of what a query is about."""
COMMUNITY_PRIOR = 3
"""Everyone's clicks weigh as much as those of this many members of the user's community."""


def route(reader: Reader, attentions: list[str], user: str | None, limit: int) -> list[Route]:
    """Each user has one vote a site. It is larger the more of the query, by rarity, their search shared."""
    gather_searches(reader, attentions, SEARCHES_PER_KEYWORD, SPAN_ROWS)
    rows = reader.rows(
        """WITH rarity AS (
            SELECT attention, ln(1 + (SELECT max(users) FROM keywords) / users)
                * CASE WHEN kind IN ('name', 'noun') THEN 1 ELSE $modifier END AS rarity
            FROM keywords
            WHERE attention IN (SELECT unnest($attentions::TEXT[]))),
        searches AS (
            SELECT user_id, site, sum(rarity) / (SELECT sum(rarity) FROM rarity) AS shared,
                least(1, sum(len(split(keyword, ' '))) / len(split(query, ' '))) AS about
            FROM evidence JOIN rarity USING (attention) WHERE site IS NOT NULL
            GROUP BY user_id, site, search_id, query),
        votes AS (
            SELECT site, max(pow(shared, 4) * about) AS vote, user_id IN (
                SELECT other.user_id FROM user_communities other JOIN user_communities own USING (community_id)
                WHERE own.user_id = $user) AS is_peer
            FROM searches GROUP BY user_id, site),
        sites AS (
            SELECT site, count(*) AS users, count(*) FILTER (is_peer) AS peers,
                sum(vote) / sum(sum(vote)) OVER () AS share, coalesce(sum(vote) FILTER (is_peer), 0) AS peer_votes
            FROM votes GROUP BY site)
        SELECT site, round((peer_votes + $prior * share) / (sum(peer_votes) OVER () + $prior), 9) AS score, users,
            CASE WHEN $user IS NOT NULL THEN peers END AS community_users
        FROM sites ORDER BY score DESC, site LIMIT $limit""",
        attentions=attentions,
        user=user,
        modifier=MODIFIER_WEIGHT,
        prior=COMMUNITY_PRIOR,
        limit=limit,
    )
    return [Route(**row) for row in rows]
