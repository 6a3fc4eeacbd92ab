"""Topics and a cluster profile for any queries, with no rebuild."""

from collections import Counter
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
    """The profile that these searches would have if they were one user's."""
    from attention_assets.stages.profiles.weights import one_profile

    clusters = reader.db.sql(
        """WITH RECURSIVE searched AS (
            SELECT cluster_id, count(*) AS own FROM (SELECT unnest($synsets::TEXT[]) AS synset)
            JOIN clusters USING (synset) GROUP BY 1
        ), above AS (
            SELECT cluster_id FROM searched UNION SELECT parent_id FROM above JOIN cluster_links USING (cluster_id))
        SELECT cluster_id, name, coalesce(own, 0) AS own, frequency + inherited_frequency AS everyone
        FROM above JOIN cluster_summaries USING (cluster_id) LEFT JOIN searched USING (cluster_id) ORDER BY seed""",
        params={"synsets": synsets},
    ).pl()
    ids = clusters["cluster_id"].to_list()
    links = reader.db.sql("FROM cluster_links WHERE cluster_id IN ?::INT[]", params=[ids]).pl()
    weighed = zip(ids, clusters["name"], one_profile(clusters, links).tolist(), strict=True)
    found = [ClusterWeight(cluster, name, round(weight, 9)) for cluster, name, weight in weighed if weight]
    return sorted(found, key=lambda cluster: (-cluster.weight, cluster.cluster_id))
