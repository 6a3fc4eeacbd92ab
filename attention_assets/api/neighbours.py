"""Similar users, similar sites, and the sites that suit a user."""

from attention_assets.api.results import Recommendation, SimilarSite, SimilarUser
from attention_assets.explain.reader import Reader

_SIMILARITY = "round(list_cosine_similarity(other.vector::FLOAT[], own.vector::FLOAT[])::DOUBLE, 6) AS similarity"


def similar_users(reader: Reader, user: str, limit: int) -> list[SimilarUser]:
    rows = reader.rows(
        f"""WITH nearest AS MATERIALIZED (
            SELECT other.user_id, {_SIMILARITY} FROM user_vectors other, user_vectors own
            WHERE own.user_id = $user AND other.user_id != $user ORDER BY similarity DESC, 1 LIMIT $limit),
        shared AS (
            SELECT other.user_id,
                list(attention ORDER BY least(own.weight, other.weight) / ln(2 + users) DESC, attention)[:3] AS shared
            FROM user_attentions other JOIN user_attentions own USING (attention) JOIN attentions USING (attention)
            WHERE own.user_id = $user AND other.user_id IN (SELECT user_id FROM nearest) GROUP BY 1)
        SELECT user_id, similarity, coalesce(shared, []) AS shared FROM nearest LEFT JOIN shared USING (user_id)
        ORDER BY similarity DESC, user_id""",
        user=user,
        limit=limit,
    )
    return [SimilarUser(**row) for row in rows]


def similar_sites(reader: Reader, site: str, limit: int, min_users: int) -> list[SimilarSite]:
    """A site of one or two users is like whatever they searched for, so those are left out."""
    rows = reader.rows(
        f"""SELECT other.site, {_SIMILARITY}, users
        FROM site_vectors other JOIN site_categories USING (site), site_vectors own
        WHERE own.site = $site AND other.site != $site AND users >= $least ORDER BY similarity DESC, 1 LIMIT $limit""",
        site=site,
        limit=limit,
        least=min_users,
    )
    return [SimilarSite(**row) for row in rows]


def sites_for(reader: Reader, user: str, limit: int, visited: bool) -> list[Recommendation]:
    rows = reader.rows(
        """SELECT site, score, visited, coalesce(interests, []) AS interests FROM user_site_mappings
        WHERE user_id = $user AND ($visited OR NOT visited) ORDER BY score DESC, site LIMIT $limit""",
        user=user,
        limit=limit,
        visited=visited,
    )
    return [Recommendation(**row) for row in rows]
