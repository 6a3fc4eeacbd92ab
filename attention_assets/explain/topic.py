"""A topic: its members and what holds each in it, its labels, its sites and its history."""

from attention_assets.explain.corrections import OverridesFile
from attention_assets.explain.evidence import member_rows
from attention_assets.explain.labels import label_sections
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Explanation, Row, Section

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
        "parent_id": topic["parent_id"],
        "attentions": topic["size"],
        "users": topic["users"],
        "searches": topic["searches"] or None,
        "gathers_around": topic["kind"] and f"a {topic['kind']}: {topic['focus']}",
        "conductance": topic["conductance"],
        "density": topic["density"],
    }
    return Section("Summary", facts)


def _subtopics(reader: Reader, topic: Row) -> Section:
    rows = reader.rows(
        """SELECT topic_id, name, size AS attentions, users FROM louvain_hierarchy JOIN topic_summaries USING (topic_id)
        WHERE parent_id = $topic_id ORDER BY size DESC, topic_id""",
        **topic,
    )
    return Section("Subtopics", rows=rows)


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
        f"""SELECT attention, users, inside, best_in[2] AS strongest_link, best_in[3] AS shared_users
        FROM members LEFT JOIN ties USING (attention) ORDER BY users DESC, attention LIMIT {MEMBERS}"""
    )
    weakest = reader.rows(
        f"""SELECT w.attention, users, inside, best_out[2] AS pulled_by, topic_id, name AS topic
        FROM (FROM members JOIN ties USING (attention) WHERE inside < 1 ORDER BY inside, attention LIMIT {WEAKEST}) w
        LEFT JOIN topic_members m ON m.attention = best_out[2] LEFT JOIN louvain_hierarchy USING (topic_id)
        ORDER BY inside, w.attention"""
    )
    return known, weakest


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
