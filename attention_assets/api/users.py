"""Reordering a search engine's list of sites for one user."""

from math import log

from attention_assets.api.results import RankedSite
from attention_assets.explain.reader import Reader
from attention_assets.text import site_of

PROFILE_WEIGHT = 1.0
VISITED_WEIGHT = 1.0
"""Against the logarithm of the given rank. `benchmarks/reranking.py` chooses both on days before those it tests."""


def rerank(reader: Reader, user: str, sites: list[str]) -> list[RankedSite]:
    """A site may be given as an address. One that the log lacks keeps the score of its rank."""
    spellings = sorted({spelling for site in sites for spelling in (site, site_of(site))})
    affinities = reader.mapping(
        """SELECT site, round(list_cosine_similarity(s.vector::FLOAT[], u.vector::FLOAT[])::DOUBLE, 6)
        FROM site_vectors s, user_vectors u WHERE user_id = $user AND site IN (SELECT unnest($sites::TEXT[]))""",
        user=user,
        sites=spellings,
    )
    clicked = set(reader.column("SELECT DISTINCT site FROM window_log WHERE user_id = $user", user=user))
    ranked = []
    for rank, site in enumerate(sites, start=1):
        known_as = site if site in affinities or site in clicked else site_of(site)
        affinity, visited = affinities.get(known_as, 0.0), known_as in clicked
        ranked.append(
            RankedSite(site, PROFILE_WEIGHT * affinity + VISITED_WEIGHT * visited - log(rank), rank, affinity, visited)
        )
    return sorted(ranked, key=lambda each: -each.score)
