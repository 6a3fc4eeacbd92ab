"""A user's interests, spread over the is-a and `related_to` edges of the knowledge base."""

from collections import defaultdict
from math import sqrt

from attention_assets.api.results import Expansion
from attention_assets.explain.reader import Reader

STEPS = 2
DECAY = 0.5
TOPIC_BOOST = 1000
FRONTIER = 200
"""Only so many of the most active concepts spread at each step."""

_EDGES = """
    SELECT concept AS source, parent AS target, 'is a' AS relation, 1.0::DOUBLE AS strength FROM concept_edges
    UNION ALL SELECT parent, concept, 'includes', 1 FROM concept_edges
    UNION ALL SELECT source, target, 'related to', strength FROM related_concepts
    UNION ALL SELECT target, source, 'related to', strength FROM related_concepts"""


def expand(reader: Reader, user: str, limit: int, min_users: int) -> list[Expansion]:
    """Spreading activation. It starts strongest in the user's main topics."""
    seeds = reader.rows(
        """WITH shares AS (SELECT topic_id, weight AS share FROM user_topics WHERE user_id = $user)
        SELECT concept, max(weight * coalesce(share, (SELECT min(share) FROM shares), 1)) AS activation,
            first(CASE WHEN reason = 'sense' OR attention = concept THEN attention
                ELSE attention || ' [is a] ' || concept END ORDER BY reason != 'sense', weight DESC, attention) AS path
        FROM user_attentions JOIN attention_concepts USING (attention)
        LEFT JOIN topic_members USING (attention) LEFT JOIN shares USING (topic_id)
        WHERE user_id = $user GROUP BY 1 ORDER BY 1""",
        user=user,
    )
    total = sum(seed["activation"] for seed in seeds)
    active = {seed["concept"]: seed["activation"] / total for seed in seeds}
    paths = {seed["concept"]: seed["path"] for seed in seeds}
    received: defaultdict[str, float] = defaultdict(float)
    for _ in range(STEPS):
        active, steps = _spread(reader, active)
        paths = {target: f"{paths[source]} [{how}] {target}" for target, (source, how) in steps.items()} | paths
        for concept, activation in active.items():
            received[concept] += activation
    appeal = _appeal(reader, user, list(received.keys() - {seed["concept"] for seed in seeds}), min_users)
    scores = {concept: received[concept] * factor for concept, factor in appeal.items()}
    best = sorted(scores, key=lambda concept: (-scores[concept], concept))[:limit]
    return [Expansion(concept, scores[concept], paths[concept]) for concept in best]


def _appeal(reader: Reader, user: str, concepts: list[str], min_users: int) -> dict[str, float]:
    """For those that people search for or that label a topic: their users, and how near the user's topics they lie.

    The topics keep a wrong sense from leading far astray, as from a fishing hook to temptation.
    """
    return reader.mapping(
        """WITH own AS (
            SELECT ancestor_id, sum(weight) AS share FROM user_topics JOIN topic_paths USING (topic_id)
            WHERE user_id = $user GROUP BY 1),
        nearness AS (
            SELECT p.topic_id, sum(share / sqrt(size)) AS nearness
            FROM topic_paths p JOIN own USING (ancestor_id) JOIN louvain_hierarchy h ON h.topic_id = ancestor_id
            WHERE depth > 0 GROUP BY 1),
        placed AS (
            SELECT concept, users, topic_id FROM attention_concepts JOIN attentions USING (attention)
            LEFT JOIN topic_members USING (attention) WHERE users >= $least
            UNION ALL SELECT concept, 1, topic_id FROM bkb_labels)
        SELECT concept, round(max(ln(1 + users) * (1 + $boost * coalesce(nearness, 0))), 9)
        FROM placed LEFT JOIN nearness USING (topic_id)
        WHERE concept IN (SELECT unnest($concepts::TEXT[])) GROUP BY 1""",
        user=user,
        concepts=concepts,
        least=min_users,
        boost=TOPIC_BOOST,
    )


def _spread(reader: Reader, active: dict[str, float]) -> tuple[dict[str, float], dict[str, tuple[str, str]]]:
    """What each concept receives, and from where most of it came. A hub passes on less, and receives less."""
    received: defaultdict[str, float] = defaultdict(float)
    strongest: dict[str, tuple[float, str, str]] = {}
    for edge in reader.rows(
        f"""WITH edges AS ({_EDGES}),
        degrees AS (SELECT source AS concept, sum(strength) AS degree FROM edges GROUP BY 1)
        SELECT edges.*, round(a.degree * b.degree, 6) AS degrees
        FROM edges JOIN degrees a ON a.concept = source JOIN degrees b ON b.concept = target
        WHERE source IN (SELECT unnest($frontier::TEXT[])) ORDER BY ALL""",
        frontier=sorted(active, key=lambda concept: (-active[concept], concept))[:FRONTIER],
    ):
        flow = DECAY * active[edge["source"]] * edge["strength"] / sqrt(edge["degrees"])
        received[edge["target"]] += flow
        step = (flow, edge["source"], edge["relation"])
        strongest[edge["target"]] = max(step, strongest.get(edge["target"], step))
    return received, {target: (source, relation) for target, (_, source, relation) in strongest.items()}
