"""What the tables say of themselves: how much of the log they cover, and how well topics hold together."""

from datetime import date

import duckdb
import polars as pl

from attention_assets.evaluation.measure import Measure
from attention_assets.stages.topics.views import topic_health

MEMBERS_PER_LEAF = 10


def wordnet_coverage(db: duckdb.DuckDBPyConnection) -> Measure:
    title = "WordNet coverage"
    [shares] = db.execute(
        """SELECT sum(searches) FILTER (sensed > 0) / sum(searches), count(*) FILTER (sensed > 0) / count(*),
            sum(searches * sensed) / sum(searches * words), sum(searches * named) / sum(searches * words), count(*)
        FROM (SELECT query, count(DISTINCT search_id) AS searches, len(string_split(query, ' ')) AS words
              FROM window_log GROUP BY query)
        LEFT JOIN (SELECT query, count(*) FILTER (is_sensed) AS sensed, count(*) FILTER (NOT is_sensed) AS named
                   -- Keywords may overlap, and a word counts once.
                   FROM (SELECT query, bool_or(synset NOTNULL) AS is_sensed
                         FROM (SELECT query, synset, unnest(range(first_word, last_word + 1)) AS word
                               FROM query_keywords)
                         GROUP BY query, word)
                   GROUP BY query) USING (query)"""
    ).fetchall()
    if not shares[-1]:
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
        {name: share or 0.0 for name, share in zip(names, shares[:-1], strict=True)},
        "Shares. Clusters and profiles see only senses; topics, groups and mappings use names as well.",
    )


def topics(db: duckdb.DuckDBPyConnection) -> Measure:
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


def coherence(db: duckdb.DuckDBPyConnection, later: tuple[date, date] | None, seed: int) -> Measure:
    """`later` spans the sessions to test on, whose keywords are in the table `tested_keywords`."""
    title = "Coherence of leaf topics (NPMI)"
    members = db.sql(
        f"""SELECT topic_id, attention FROM topic_members JOIN attentions USING (attention)
        QUALIFY row_number() OVER (PARTITION BY topic_id ORDER BY users DESC, attention) <= {MEMBERS_PER_LEAF}
        ORDER BY attention"""
    ).pl()
    if later:
        baskets = db.sql(
            """SELECT DISTINCT session_id AS basket, attention FROM cleaned_log JOIN tested_keywords USING (query)
            WHERE log_date BETWEEN ? AND ?""",
            params=list(later),
        ).pl()
        where = "in the sessions of the held-out days"
    else:
        baskets = db.sql("SELECT basket_id AS basket, attention FROM baskets JOIN attentions USING (attention_id)").pl()
        where = "in the data they were learnt from, which flatters them"
    found = mean_npmi(members, baskets)
    by_chance = mean_npmi(members.with_columns(pl.col("topic_id").shuffle(seed)), baskets)
    if found is None:
        return Measure("coherence", title, {}, "No topic has two attentions to test.")
    return Measure(
        "coherence",
        title,
        {"topics": found, "random groups": by_chance or 0.0},
        f"How much more often than chance a leaf's attentions come together {where}: 0 is never, 1 is always.",
    )


def mean_npmi(members: pl.DataFrame, baskets: pl.DataFrame) -> float | None:
    """The mean over topics of the mean over pairs of members that both occur. A pair that never meets counts 0."""
    total = baskets["basket"].n_unique()
    present = baskets.join(members, on="attention").with_columns(share=pl.len().over("attention") / total)
    sizes = present.group_by("topic_id").agg(size=pl.col("attention").n_unique()).filter(pl.col("size") > 1)
    together = pl.len() / total
    npmi = (together / (pl.first("share") * pl.first("share_right"))).log() / -together.log()
    sums = (
        present.join(present, on=["basket", "topic_id"])
        .filter(pl.col("attention") < pl.col("attention_right"))
        .group_by("topic_id", "attention", "attention_right")
        .agg(npmi=npmi.fill_nan(1))
        .group_by("topic_id")
        .agg(pl.sum("npmi"))
    )
    pairs = pl.col("size") * (pl.col("size") - 1) / 2
    return sizes.join(sums, on="topic_id", how="left").select((pl.col("npmi").fill_null(0) / pairs).mean()).item()
