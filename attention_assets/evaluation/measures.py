"""What a measure is, and those that need neither labels nor a rebuild: the topics' health and WordNet's coverage."""

from dataclasses import dataclass, field

import duckdb

from attention_assets.stages.ingest.views import each_search_once
from attention_assets.stages.topics.views import topic_health


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    figures: dict[str, float]
    """Empty if it could not be measured."""
    reading: str
    """How to read the figures, or why there are none."""
    warnings: list[str] = field(default_factory=list)
    """What the figures show to be wrong."""


def topic_measure(db: duckdb.DuckDBPyConnection) -> Measure:
    title = "Topics"
    [(modularity, is_old)] = db.execute(
        """SELECT max_by(modularity, build_number) FILTER (EXISTS (FROM topic_members)),
            EXISTS (FROM window_log) AND NOT EXISTS (FROM search_topics) FROM hierarchy_builds"""
    ).fetchall()
    health = topic_health(db)
    warnings = health.faults() if health else []
    if is_old:
        warnings = ["These results give searches no topics yet; build them with `attention run`."]
    if modularity is None:
        return Measure("topics", title, {}, "There are no topics.", warnings)
    figures: dict[str, float | None] = {}
    reading = "Modularity is 0 by chance. Keeping fewer edges raises it, so compare only like settings."
    if health:
        figures = {
            "searches in a topic": health.placed,
            "searches in the largest top topic": health.largest,
            "top topics with searches": health.top_topics,
            "mean confidence": health.confidence,
            "agreement of the queries that led to one site": health.site_agreement,
        }
        if health.site_agreement is not None:
            reading = f"Agreement is 0 by chance and 1 at most; clicks shape the topics, which flatters it. {reading}"
        if not health.is_judged:
            reading = f"The log is too small to judge by these. {reading}"
    measured = {name: figure for name, figure in figures.items() if figure is not None}
    return Measure("topics", title, measured | {"modularity": modularity}, reading, warnings)


def wordnet_coverage(db: duckdb.DuckDBPyConnection) -> Measure:
    title = "WordNet coverage"
    [(*shares, queries)] = db.execute(
        f"""SELECT sum(searches) FILTER (sensed > 0) / sum(searches), count(*) FILTER (sensed > 0) / count(*),
            sum(searches * sensed) / sum(searches * words), sum(searches * named) / sum(searches * words), count(*)
        FROM (SELECT query, sum(searches) AS searches, len(string_split(query, ' ')) AS words
              FROM {each_search_once("window_log")} GROUP BY query)
        LEFT JOIN (SELECT query, count(*) FILTER (is_sensed) AS sensed, count(*) FILTER (NOT is_sensed) AS named
                   -- Keywords may overlap, and a word counts once.
                   FROM (SELECT query, bool_or(synset NOTNULL) AS is_sensed
                         FROM (SELECT query, synset, unnest(range(first_word, last_word + 1)) AS word
                               FROM query_keywords)
                         GROUP BY query, word)
                   GROUP BY query) USING (query)"""
    ).fetchall()
    if not queries:
        return Measure("coverage", title, {}, "There are no searches.")
    names = [
        "searches with a sense",
        "distinct queries with a sense",
        "typed words in a sense",
        "typed words in a name",
    ]
    return Measure(
        "coverage",
        title,
        {name: share or 0.0 for name, share in zip(names, shares, strict=True)},
        "Shares. Clusters and profiles see only senses; topics, groups and mappings use names as well.",
    )
