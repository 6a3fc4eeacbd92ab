"""A user's interests, spread over the is-a and `related_to` edges of the knowledge base."""

from collections import defaultdict
from math import sqrt

from attention_assets.api.results import Expansion
from attention_assets.explain.reader import Reader

STEPS = 2
DECAY = 0.5
FRONTIER = 200
"""Only so many of the most active concepts spread at each step."""

_EDGES = """
    SELECT concept AS source, parent AS target, 'is a' AS relation, 1.0::DOUBLE AS strength FROM concept_edges
    UNION ALL SELECT parent, concept, 'includes', 1 FROM concept_edges
    UNION ALL SELECT source, target, 'related to', strength FROM related_concepts
    UNION ALL SELECT target, source, 'related to', strength FROM related_concepts"""


def expand(reader: Reader, user: str, limit: int, min_users: int) -> list[Expansion]:
    """Spreading activation. Only concepts that people search for, or that label a topic, are worth returning."""
    seeds = reader.rows(
        """SELECT concept, max(weight / ln(2 + users)) AS activation,
            first(attention ORDER BY attention != concept, weight DESC, attention) AS attention
        FROM user_attentions JOIN attention_concepts USING (attention) JOIN attentions USING (attention)
        WHERE user_id = $user GROUP BY 1 ORDER BY 1""",
        user=user,
    )
    total = sum(seed["activation"] for seed in seeds)
    active = {seed["concept"]: seed["activation"] / total for seed in seeds}
    paths = {
        seed["concept"]: seed["concept"]
        if seed["attention"] == seed["concept"]
        else f"{seed['attention']} [is a] {seed['concept']}"
        for seed in seeds
    }
    scores: defaultdict[str, float] = defaultdict(float)
    for _ in range(STEPS):
        active, steps = _spread(reader, active)
        paths = {target: f"{paths[source]} [{how}] {target}" for target, (source, how) in steps.items()} | paths
        for concept, activation in active.items():
            scores[concept] += activation
    worthwhile = reader.column(
        """(SELECT concept FROM attention_concepts JOIN attentions USING (attention) WHERE users >= $least
            UNION SELECT concept FROM bkb_labels)
        INTERSECT SELECT unnest($reached::TEXT[])""",
        least=min_users,
        reached=list(scores.keys() - {seed["concept"] for seed in seeds}),
    )
    best = sorted(worthwhile, key=lambda concept: (-scores[concept], concept))[:limit]
    return [Expansion(concept, scores[concept], paths[concept]) for concept in best]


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
