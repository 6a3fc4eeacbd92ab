"""A site or a user: what the log holds of it, and what the models made of that."""

from attention_assets.explain.corrections import OverridesFile
from attention_assets.explain.evidence import EXAMPLE_COLUMNS, EXAMPLES
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Explanation, Row, Section

SHOWN = 8


def explain_site(reader: Reader, overrides: OverridesFile, site: str) -> Explanation:
    totals = gather(reader, "site", site)
    category = reader.row(
        """SELECT category_id, name AS category FROM site_categories JOIN categories USING (category_id)
        WHERE site = $id""",
        id=site,
    )
    sections = [
        Section("Summary", totals | {"no_click_rate": None} | category),
        _top(reader, "Queries that led to it", "query"),
        *_profile(reader, "site", "site", site),
    ]
    corrections = [overrides.append("If its clicks should be ignored", "blocked_sites", site)]
    return Explanation(
        "site", site, site, totals["users"], [*filter(None, sections)], corrections, evidence_rows(reader)
    )


def explain_user(reader: Reader, overrides: OverridesFile, user: str) -> Explanation:
    totals = gather(reader, "user_id", user)
    community = reader.row(
        """SELECT community_id, name AS community FROM user_communities JOIN communities USING (community_id)
        WHERE user_id = $id""",
        id=user,
    )
    attentions = reader.rows(
        f"""SELECT attention, weight, searches FROM user_attentions LEFT JOIN (
            SELECT attention, count(*) AS searches FROM search_keywords JOIN keywords USING (keyword_id)
            WHERE user_id = $id GROUP BY 1) USING (attention)
        WHERE user_id = $id ORDER BY weight DESC, searches DESC, attention LIMIT {SHOWN}""",
        id=user,
    )
    offered = reader.rows(
        f"""SELECT site, score, interests FROM user_site_mappings WHERE user_id = $id AND NOT visited
        ORDER BY score DESC, site LIMIT {EXAMPLES}""",
        id=user,
    )
    sections = [
        Section("Summary", (totals | {"users": None} if totals["searches"] else {}) | community),
        Section("Attentions", rows=attentions),
        *_profile(reader, "user", "user_id", user),
        _top(reader, "Sites clicked", "site", ["searches"]),
        Section("Sites offered", rows=offered),
    ]
    examples = evidence_rows(reader) or reader.rows(
        f"""SELECT file, line, attention, weight FROM supplied_profiles WHERE user_id = $id
        ORDER BY weight DESC, file, line LIMIT {EXAMPLES}""",
        id=user,
    )
    corrections = [overrides.append("If it is a robot or a test account", "blocked_users", user)]
    return Explanation("user", user, user, None, [*filter(None, sections)], corrections, examples)


def gather(reader: Reader, column: str, value: str) -> Row:
    """Fill the temporary table `evidence` with its rows, and sum them up."""
    reader.run(f"CREATE OR REPLACE TEMP TABLE evidence AS FROM window_log WHERE {column} = $value", value=value)
    return reader.row(
        """SELECT count(DISTINCT user_id) AS users, count(DISTINCT search_id) AS searches,
            count(*) FILTER (site IS NULL) / nullif(count(DISTINCT search_id), 0) AS no_click_rate,
            min(log_date) AS first_day, max(log_date) AS last_day
        FROM evidence"""
    )


def _top(reader: Reader, title: str, column: str, counts: list[str] | None = None) -> Section:
    rows = reader.rows(
        f"""SELECT {", ".join([column, *(counts or ["users", "searches"])])} FROM (
            SELECT {column}, count(DISTINCT user_id) AS users, count(*) AS searches FROM evidence
            WHERE {column} IS NOT NULL GROUP BY 1)
        ORDER BY users DESC, searches DESC, {column} LIMIT {SHOWN}"""
    )
    return Section(title, rows=rows)


def _profile(reader: Reader, owner: str, column: str, value: str) -> list[Section]:
    topics = reader.rows(
        f"""SELECT topic_id, name, weight FROM {owner}_topics JOIN louvain_hierarchy USING (topic_id)
        WHERE {column} = $value ORDER BY weight DESC, topic_id LIMIT {EXAMPLES}""",
        value=value,
    )
    clusters = reader.rows(
        f"""SELECT cluster_id, name, weight FROM {owner}_profiles JOIN cluster_summaries USING (cluster_id)
        WHERE {column} = $value ORDER BY weight DESC, cluster_id LIMIT {EXAMPLES}""",
        value=value,
    )
    return [Section("Topics", rows=topics), Section("Clusters", rows=clusters)]


def evidence_rows(reader: Reader) -> list[Row]:
    """One for each of its commonest pairs of query and site."""
    return reader.rows(
        f"""SELECT {EXAMPLE_COLUMNS} FROM evidence
        ORDER BY row_number() OVER (PARTITION BY query, site ORDER BY file, line),
            count(*) OVER (PARTITION BY query, site) DESC, file, line
        LIMIT {EXAMPLES}"""
    )
