"""Topics and a cluster profile for any queries, with no rebuild."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from attention_assets.api.results import ClusterWeight, Keyword, Profile, TopicWeight
from attention_assets.explain.reader import Reader

if TYPE_CHECKING:
    import polars as pl

STEPS_UP = 2
"""A noun that the log lacks counts toward a hypernym that it has, at most so far above."""


def profile(reader: Reader, keywords: list[Keyword], tagged: "pl.DataFrame") -> Profile:
    stand_ins = _stand_ins(reader, {keyword.synset for keyword in keywords if keyword.synset and not keyword.attention})
    synsets = [keyword.synset and stand_ins.get(keyword.synset, keyword.synset) for keyword in keywords]
    return Profile(keywords, _topics(tagged), _clusters(reader, synsets))


def _stand_ins(reader: Reader, unsearched: set[str]) -> dict[str, str]:
    """For each that has one, the nearest synset of the taxonomy: itself or a hypernym."""
    if not unsearched:
        return {}
    from attention_assets.wordnet.lexicon import load_lexicon

    lexicon, clustered, found = load_lexicon(), set(reader.column("SELECT synset FROM clusters")), {}
    for synset in unsearched:
        level = [lexicon.index[synset]]
        for _ in range(STEPS_UP + 1):
            if known := clustered.intersection(lexicon.names[number] for number in level):
                found[synset] = min(known)
                break
            level = [parent for number in level for parent in lexicon.hypernyms.of(number)]
    return found


def _topics(tagged: "pl.DataFrame") -> list[TopicWeight]:
    """Each query that has a topic counts once."""
    leaves = Counter(tagged.drop_nulls("topic_id").select("topic_id", "name", "top_name").iter_rows())
    found = [TopicWeight(topic, name, count / leaves.total(), top) for (topic, name, top), count in leaves.items()]
    return sorted(found, key=lambda topic: (-topic.weight, topic.topic_id))


def _clusters(reader: Reader, synsets: list[str | None]) -> list[ClusterWeight]:
    """The published profile, (z + f) of these searches over that of the log, as if they were one user's."""
    own: defaultdict[int, float] = defaultdict(float)
    own |= Counter(
        reader.column(
            "SELECT cluster_id FROM (SELECT unnest($synsets::TEXT[]) AS synset) JOIN clusters USING (synset)",
            synsets=synsets,
        )
    )
    # Links lead to a smaller top level, so in this order a cluster is complete before it passes its count up.
    for link in reader.rows(
        """WITH RECURSIVE above AS (
            SELECT unnest($clusters::INT[]) AS cluster_id
            UNION SELECT parent_id FROM above JOIN cluster_links USING (cluster_id))
        SELECT cluster_id, parent_id, distance FROM above JOIN cluster_links USING (cluster_id)
        JOIN cluster_summaries USING (cluster_id) ORDER BY top_level DESC, seed, distance""",
        clusters=list(own),
    ):
        own[link["parent_id"]] += own[link["cluster_id"]] / link["distance"]
    rows = reader.rows(
        """SELECT cluster_id, name, round(share / max(share) OVER (), 9) AS weight FROM (
            SELECT cluster_id, name, own / (frequency + inherited_frequency) AS share
            FROM (SELECT unnest($clusters::INT[]) AS cluster_id, unnest($counts::DOUBLE[]) AS own)
            JOIN cluster_summaries USING (cluster_id) WHERE frequency + inherited_frequency > 0)
        ORDER BY weight DESC, cluster_id""",
        clusters=list(own),
        counts=list(own.values()),
    )
    return [ClusterWeight(**row) for row in rows]
