"""The steps `query_topics`, `search_topics` and `user_topics`. Each search is in one leaf, or in none."""

import numpy as np
import polars as pl

from attention_assets.engine.shards import Shard, shards_for
from attention_assets.engine.step import Build
from attention_assets.numerics.hashing import encoded
from attention_assets.numerics.sparse_rows import incidence, scale
from attention_assets.numerics.vectors import unit, unpack
from attention_assets.stages.attentions.weights import CORE_WEIGHT
from attention_assets.stages.ingest.supplied_profiles import supplied_in_window
from attention_assets.stages.profiles.searches import decay_sql
from attention_assets.stages.topics.tables import QUERY_TOPICS, SEARCH_TOPICS, USER_TOPICS
from attention_assets.stages.topics.tagger import Tagger, read_learnt
from attention_assets.stages.vectors.settings import Vectors
from attention_assets.stages.vectors.stored import BY_WORDS
from attention_assets.text import normalise

BYTES_PER_QUERY = 3000


def build_query_topics(build: Build) -> None:
    tagger = Tagger(read_learnt(build.frame))
    fitted = build.frame("SELECT text, vector FROM text_vectors WHERE NOT supplied ORDER BY text")
    build.insert(QUERY_TOPICS, tagger.judge(fitted["text"], unpack(fitted["vector"])))
    _judge_the_rest(build, tagger)
    build.db.execute(
        "UPDATE query_topics SET topic_id = NULL, confidence = 0, similarity = NULL WHERE list_contains(?, query)",
        [[normalise(keyword) for keyword in build.overrides.blocked_keywords]],
    )


def _judge_the_rest(build: Build, tagger: Tagger) -> None:
    """The queries that a large log has beyond those that vectors were fitted on, by their words and clicks."""
    rest = "(FROM window_log WHERE query NOT IN (SELECT text FROM text_vectors WHERE NOT supplied))"
    if not (rows := build.value(f"SELECT count(*) FROM {rest}")):
        return
    sites = build.frame("SELECT length, vector FROM click_vectors ORDER BY site")
    site_vectors = unpack(sites["vector"]) * sites["length"].to_numpy()[:, None] * build.settings[Vectors].clicks
    shards = shards_for(build, rows, BYTES_PER_QUERY)
    all_clicks = shards.send(
        f"""SELECT hash(query) % {len(shards)} AS shard, query, number FROM {rest} LEFT JOIN (
            SELECT site, (row_number() OVER (ORDER BY site) - 1)::INTEGER AS number FROM click_vectors) USING (site)""",
    )

    def judge(shard: Shard) -> pl.DataFrame:
        clicks = all_clicks[shard]
        query, queries = encoded(clicks["query"])
        site = clicks["number"].fill_null(-1).to_numpy()
        led_to = incidence(query[site >= 0], site[site >= 0], (len(queries), sites.height))
        by_clicks = scale(led_to, rows=1 / np.maximum(led_to.sum(axis=1), 1)) @ site_vectors
        by_words = tagger.words.embed(queries)
        return tagger.judge(queries, unit(unit(by_words + by_clicks) + BY_WORDS * by_words))

    for judged in shards.map(judge):
        build.insert(QUERY_TOPICS, judged)


def build_search_topics(build: Build) -> None:
    # A search has a row for each site that it led to, and they share all else.
    build.insert(
        SEARCH_TOPICS,
        """SELECT log_date, search_id, user_id, query, topic_id, kind, site NOTNULL AS clicked
        FROM window_log JOIN query_topics USING (query)
        ANTI JOIN (
            SELECT search_id AS repeated, min(site) AS first_site FROM window_log GROUP BY 1 HAVING count(*) > 1
        ) ON search_id = repeated AND site > first_site""",
    )


def build_user_topics(build: Build) -> None:
    """A search counts 1, or less with age, and so does a core attention of a supplied profile."""
    if not build.value("SELECT count(*) FROM topic_members"):
        build.notes.append("There are no topics to weigh users over.")
    # Whole numbers add up the same in any order.
    build.insert(
        USER_TOPICS,
        f"""WITH counted AS (
            SELECT user_id, topic_id,
                1 + (1e9 * {decay_sql(build, floor=0)})::BIGINT AS amount
            FROM search_topics WHERE topic_id NOTNULL
            UNION ALL
            SELECT user_id, topic_id, weight::BIGINT * {10**9 // CORE_WEIGHT}
            FROM user_attentions SEMI JOIN ({supplied_in_window(build)}) USING (user_id, attention)
            JOIN topic_members USING (attention)
        ), sums AS MATERIALIZED (SELECT user_id, topic_id, sum(amount) AS amount FROM counted GROUP BY ALL)
        SELECT user_id, topic_id, amount / total AS weight
        FROM sums JOIN (SELECT user_id, sum(amount) AS total FROM sums GROUP BY ALL) USING (user_id)""",
    )
