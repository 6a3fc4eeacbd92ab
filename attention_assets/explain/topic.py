"""A topic: its queries, its members and what holds each in it, its labels, its sites and its history."""

from attention_assets.explain.corrections import OverridesFile
from attention_assets.explain.evidence import member_rows
from attention_assets.explain.labels import label_sections
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Explanation, Row, Section
from attention_assets.stages.topics.views import COMMON_QUERIES, OTHER, shown_topics

MEMBERS = 15
WEAKEST = 5
SHOWN = 8


def explain_topic(reader: Reader, overrides: OverridesFile, topic_id: str) -> Explanation:
    topic = reader.row(
        """FROM louvain_hierarchy LEFT JOIN topic_summaries USING (topic_id) LEFT JOIN topic_quality USING (topic_id)
        WHERE topic_id = $topic""",
        topic=int(topic_id),
    )
    reader.run(
        """CREATE OR REPLACE TEMP TABLE members AS SELECT attention, users
        FROM topic_members JOIN topic_paths USING (topic_id) JOIN attentions USING (attention)
        WHERE ancestor_id = $topic_id""",
        **topic,
    )
    members = reader.column(f"SELECT attention FROM members ORDER BY users DESC, attention LIMIT {MEMBERS}")
    # Every edge is inside the root, so weighing them would be slow and say nothing.
    ties, weakest = _ties(reader) if topic["depth"] else ([], [])
    more = f" {topic['size'] - len(ties):,} more have fewer users." if topic["size"] > len(ties) else ""
    why = f"`inside` is the share of a member's edge weight that stays in the topic.{more}"
    sections = [
        _summary(reader, topic),
        _subtopics(reader, topic),
        *_queries(reader, topic),
        Section("Members", rows=ties, note=why if ties else ""),
        Section("Weakest members", rows=weakest),
        *label_sections(reader, topic["topic_id"]),
        _sites(reader, topic),
        *_history(reader, topic),
    ]
    corrections = [overrides.assign("To rename it", "topic_names", topic_id, "A better name")]
    if weakest:
        stray = weakest[0]["attention"]
        purpose = "If its weakest member should count for nothing"
        corrections.append(overrides.append(purpose, "blocked_keywords", stray, about=stray))
    examples = member_rows(reader, [*members[:4], *(row["attention"] for row in weakest), *members])
    return Explanation("topic", topic_id, topic["name"], None, [*filter(None, sections)], corrections, examples)


def explain_other(reader: Reader) -> Explanation:
    """The searches that are in no topic."""
    facts = reader.row(
        """SELECT count(DISTINCT user_id) AS users, count(*) AS searches,
            count(*) / nullif((SELECT count(*) FROM search_topics), 0) AS share_of_searches
        FROM search_topics WHERE topic_id IS NULL"""
    )
    queries = reader.rows(
        f"""SELECT query, users, searches, name AS nearest_leaf, runner_up_similarity AS similarity
        FROM {COMMON_QUERIES} q LEFT JOIN louvain_hierarchy h ON h.topic_id = runner_up_id
        WHERE q.topic_id IS NULL ORDER BY users DESC, searches DESC, query LIMIT {MEMBERS}"""
    )
    summary = Section("Summary", facts, note="The searches that fit no topic.")
    if facts["share_of_searches"] is None:
        summary = Section("Summary", note="`search_topics` is empty: it takes a search log, and `attention run`.")
    sections = [summary, Section("Queries", rows=queries)]
    return Explanation("topic", OTHER, OTHER, None, [*filter(None, sections)], [], [])


def topic_path(reader: Reader, topic_id: int) -> list[str]:
    """The names from below the root down to the topic."""
    names = reader.column(
        """SELECT name FROM topic_paths p JOIN louvain_hierarchy h ON h.topic_id = p.ancestor_id
        WHERE p.topic_id = $topic ORDER BY depth""",
        topic=topic_id,
    )
    return names[1:] or names


def _summary(reader: Reader, topic: Row) -> Section:
    facts = {
        "path": " > ".join(topic_path(reader, topic["topic_id"])),
        "words": topic["words"] or None,
        "parent_id": topic["parent_id"],
        "attentions": topic["size"],
        "users": topic["users"],
        "searches": topic["searches"] or None,
        "share_of_searches": topic["share"],
        "searches_for_a_site": topic["site_searches"] or None,
        "gathers_around": topic["kind"] and f"a {topic['kind']}",
        "site" if topic["kind"] == "site" else "attention": topic["focus"],
        "conductance": topic["conductance"],
        "density": topic["density"],
    }
    return Section("Summary", facts)


def _subtopics(reader: Reader, topic: Row) -> Section:
    rows = reader.rows(
        f"""SELECT topic_id, name, share, words, size AS attentions, users FROM {shown_topics()}
        WHERE parent_id = $topic_id ORDER BY place""",
        **topic,
    )
    if topic["parent_id"] is None and rows and topic["share"] is not None and topic["share"] < 1:
        rows.append(dict.fromkeys(rows[0]) | {"name": OTHER, "share": 1 - topic["share"]})
    return Section("Subtopics", rows=rows)


def _queries(reader: Reader, topic: Row) -> list[Section]:
    sql = f"""SELECT query, users, searches, confidence FROM {COMMON_QUERIES} JOIN topic_paths USING (topic_id)
        WHERE ancestor_id = $topic AND kind = $kind ORDER BY users DESC, searches DESC, query LIMIT {SHOWN}"""
    titles = {"subject": "Queries", "site": "Queries that only name a site"}
    return [Section(title, rows=reader.rows(sql, topic=topic["topic_id"], kind=kind)) for kind, title in titles.items()]


def _ties(reader: Reader) -> tuple[list[Row], list[Row]]:
    """The best-known members with their strongest edge inside, and the weakest with their strongest edge out."""
    reader.run(
        """CREATE OR REPLACE TEMP TABLE ties AS
        WITH ends AS (
            SELECT source AS attention, target AS other, users, weight FROM topic_network
            WHERE source IN (SELECT attention FROM members)
            UNION ALL SELECT target, source, users, weight FROM topic_network
            WHERE target IN (SELECT attention FROM members)),
        sided AS (SELECT *, other IN (SELECT attention FROM members) AS stays FROM ends)
        SELECT attention, round(coalesce(sum(weight) FILTER (stays), 0) / sum(weight), 6) AS inside,
            min((-weight, other, users)) FILTER (stays) AS best_in,
            min((-weight, other, users)) FILTER (NOT stays) AS best_out
        FROM sided GROUP BY 1"""
    )
    known = reader.rows(
        f"""SELECT attention, users, inside, best_in[2] AS strongest_link, {_linked_by("best_in")}
        FROM members LEFT JOIN ties USING (attention) ORDER BY users DESC, attention LIMIT {MEMBERS}"""
    )
    weakest = reader.rows(
        f"""SELECT w.attention, users, inside, best_out[2] AS pulled_by, {_linked_by("best_out")},
            topic_id, name AS topic
        FROM (FROM members JOIN ties USING (attention) WHERE inside < 1 ORDER BY inside, attention LIMIT {WEAKEST}) w
        LEFT JOIN topic_members m ON m.attention = best_out[2] LEFT JOIN louvain_hierarchy USING (topic_id)
        ORDER BY inside, w.attention"""
    )
    return known, weakest


def _linked_by(edge: str) -> str:
    """An edge of similarity alone has no users."""
    return f"""CASE WHEN {edge}[3] = 1 THEN '1 shared user' WHEN {edge}[3] > 1 THEN {edge}[3] || ' shared users'
        WHEN {edge} NOTNULL THEN 'similarity' END AS linked_by"""


def _sites(reader: Reader, topic: Row) -> Section:
    sql = "SELECT site, users, share AS share_of_its_users FROM topic_sites WHERE topic_id = $topic_id ORDER BY rank"
    return Section("Sites", rows=reader.rows(sql, **topic)[:WEAKEST])


def _history(reader: Reader, topic: Row) -> list[Section]:
    builds = reader.rows(
        f"""FROM (
            SELECT log_date, start, name, size AS attentions, parent_id
            FROM topic_history JOIN hierarchy_builds USING (log_date)
            WHERE topic_id = $topic_id ORDER BY log_date DESC LIMIT {SHOWN})
        ORDER BY log_date""",
        **topic,
    )
    events = reader.rows(
        f"""SELECT log_date, event, topic_id, name, other_id, other_name FROM topic_events
        WHERE $topic_id IN (topic_id, other_id) ORDER BY log_date DESC, topic_id LIMIT {SHOWN}""",
        **topic,
    )
    return [Section("History", rows=builds), Section("Births, splits and merges", rows=events)]
