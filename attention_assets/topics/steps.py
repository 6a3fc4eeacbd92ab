"""The steps that describe the topics once the hierarchy stands."""

from attention_assets.senses.searches import by_keyword, searches_in_parts
from attention_assets.step import Build, Step
from attention_assets.tables import topics as tables
from attention_assets.tables.attentions import USER_ATTENTIONS
from attention_assets.tables.ingest import CLEANED_LOG
from attention_assets.tables.network import LOUVAIN_HIERARCHY, TOPIC_MEMBERS, USER_ATTENTION_NETWORK
from attention_assets.tables.senses import QUERY_KEYWORDS
from attention_assets.topics.counting import BYTES_PER_ROW, Tree
from attention_assets.topics.sites import fill_sites
from attention_assets.topics.summaries import fill_attentions, fill_summaries
from attention_assets.topics.trends import fill_trends


def build_user_topics(build: Build) -> None:
    if not build.value("SELECT count(*) FROM topic_members"):
        build.notes.append("There are no topics to weigh users over.")
    build.insert(
        tables.USER_TOPICS,
        """WITH sums AS MATERIALIZED (
            SELECT user_id, topic_id, sum(weight) AS weight
            FROM user_attentions JOIN topic_members USING (attention) GROUP BY ALL
        )
        SELECT user_id, topic_id, weight / total AS weight
        FROM sums JOIN (SELECT user_id, sum(weight) AS total FROM sums GROUP BY ALL) USING (user_id)""",
    )


def build_summaries(build: Build) -> None:
    topics = build.frame("SELECT topic_id, parent_id FROM louvain_hierarchy")
    if topics.is_empty():
        build.notes.append("There are no topics to describe.")
        return
    tree = Tree(topics)
    topic_of = by_keyword(
        build,
        "SELECT keyword_id, topic_id FROM attentions JOIN topic_members USING (attention) WHERE keyword_id NOTNULL",
    )
    searches = searches_in_parts(build, BYTES_PER_ROW)
    fill_trends(searches, topic_of, tree)
    fill_sites(searches, topic_of, tree)
    fill_attentions(build, topics)
    fill_summaries(build, tree)


STEPS = [
    Step(
        assets=[tables.USER_TOPICS],
        build=build_user_topics,
        group="topics",
        needs=[USER_ATTENTIONS, TOPIC_MEMBERS],
    ),
    Step(
        assets=[tables.TOPIC_SUMMARIES],
        companions=[tables.TOPIC_ATTENTIONS, tables.TOPIC_SITES, tables.TOPIC_TRENDS, tables.SITE_TOPICS],
        build=build_summaries,
        group="topics",
        needs=[
            tables.USER_TOPICS,
            LOUVAIN_HIERARCHY,
            TOPIC_MEMBERS,
            USER_ATTENTION_NETWORK,
            USER_ATTENTIONS,
            QUERY_KEYWORDS,
            CLEANED_LOG,
        ],
        settings=["min_users"],
        overrides=["topic_names"],
    ),
]
