"""What the API returns. Lists come best first, and scores compare only within one list.

A `title` is that of the result's site or supplied item in catalogue.csv, or None.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SimilarUser:
    user_id: str
    similarity: float
    shared: list[str]
    """Attentions that both have, those that are rare and that weigh much for both first."""


@dataclass(frozen=True)
class SimilarSite:
    site: str
    similarity: float
    users: int
    searches_without_user: int | None = None
    """In a log that has such searches, those that led to the site. They are not among `users`."""
    title: str | None = None


@dataclass(frozen=True)
class Recommendation:
    site: str
    score: float
    visited: bool
    interests: list[str]
    """The user's attentions that explain it."""
    title: str | None = None


@dataclass(frozen=True)
class Route:
    site: str
    score: float
    users: int
    """The users who reached the site from a search like this one."""
    community_users: int | None
    """Those of them in the user's community; None without a user."""
    searches_without_user: int | None = None
    """In a log that has such searches, those that led to the site. They are not among `users`."""
    title: str | None = None


@dataclass(frozen=True)
class Keyword:
    query: str
    typed: str
    attention: str | None
    """None for a WordNet word that nobody in the log searched for."""
    synset: str | None
    title: str | None = None


@dataclass(frozen=True)
class TopicWeight:
    topic_id: int
    name: str
    weight: float
    top_topic: str


@dataclass(frozen=True)
class ClusterWeight:
    cluster_id: int
    name: str
    weight: float


@dataclass(frozen=True)
class Profile:
    keywords: list[Keyword]
    topics: list[TopicWeight]
    """Leaf topics; the weights sum to 1."""
    clusters: list[ClusterWeight]
    """As in `user_profiles`; the largest weight is 1."""


@dataclass(frozen=True)
class Expansion:
    concept: str
    score: float
    path: str
    """The strongest way to it from one of the user's attentions."""
    title: str | None = None


@dataclass(frozen=True)
class Meaning:
    typed: str
    attention: str
    synset: str | None
    probability: float
    overall: float
    """The probability for a user of whom nothing is known."""
    topic_id: int | None
    topic: str | None
    example: str | None
    """The commonest query in which it was meant so."""
    title: str | None = None


@dataclass(frozen=True)
class RankedSite:
    site: str
    score: float
    given_rank: int
    affinity: float
    """How well the site suits the user's profile, from -1 to 1; 0 for an unknown site."""
    visited: bool
    title: str | None = None


@dataclass(frozen=True)
class Export:
    path: Path
    rows: int
    withheld: int
    """Rows left out for having a word, query or site of fewer than `min_users` users."""
