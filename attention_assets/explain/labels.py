"""How a topic's labels were reached: which members lie under each concept, by what path, and why in that sense."""

from collections import defaultdict
from dataclasses import replace

from attention_assets.explain.evidence import gather_searches
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Row, Section

LABELS = 4
TRACED_MEMBERS = 300
NAMED_MEMBERS = 5


def label_sections(reader: Reader, topic_id: int) -> list[Section]:
    """The temporary table `members` holds the topic's attentions."""
    labels = reader.rows(
        f"""SELECT concept, domain, covered, in_domain, coverage FROM bkb_labels
        WHERE topic_id = $topic ORDER BY rank LIMIT {LABELS}""",
        topic=topic_id,
    )
    if not labels:
        return [Section("Labels", note="None: no telling concept covers more than half of its members in a domain.")]
    entries = reader.rows(
        f"""SELECT attention, concept, domain, reason
        FROM (FROM members ORDER BY users DESC, attention LIMIT {TRACED_MEMBERS})
        JOIN attention_concepts USING (attention) ORDER BY users DESC, attention, concept"""
    )
    parents = _parents_above(reader, [entry["concept"] for entry in entries])
    sections = [_label(number, label, entries, parents) for number, label in enumerate(labels, start=1)]
    origins = _origins(reader, sorted({row["attention"] for section in sections for row in section.rows}))
    return [replace(part, rows=[row | origins[row["attention"]] for row in part.rows]) for part in sections]


def _label(number: int, label: Row, entries: list[Row], parents: dict[str, list[str]]) -> Section:
    paths: dict[str, list[str]] = {}
    others = []
    for entry in entries:
        if entry["domain"] == label["domain"]:
            if path := _path_up(entry["concept"], label["concept"], parents):
                paths.setdefault(entry["attention"], path)
            others.append(entry["attention"])
    facts = {
        "concept": label["concept"],
        "covers": f"{label['covered']:,} of its {label['in_domain']:,} attentions in {label['domain']}",
        "others": [attention for attention in dict.fromkeys(others) if attention not in paths][:NAMED_MEMBERS],
    }
    rows = [{"attention": attention, "is_a": " > ".join(path)} for attention, path in paths.items()]
    return Section(f"Label {number}", facts, rows[:NAMED_MEMBERS])


def _origins(reader: Reader, attentions: list[str]) -> dict[str, Row]:
    """For each attention, its commonest query with an input row, and what decided its sense in that query."""
    gather_searches(reader, attentions, most=100, span=500_000)
    rows = reader.rows(
        """WITH asked AS (SELECT unnest($attentions::TEXT[]) AS attention),
        searched AS (
            SELECT attention, keyword_id, query, min(struct_pack(file, line)) AS place
            FROM evidence GROUP BY attention, keyword_id, query
            QUALIFY row_number() OVER (PARTITION BY attention ORDER BY count(DISTINCT user_id) DESC, query) = 1),
        decided AS (
            SELECT attention, min(reason) AS reason FROM searched JOIN query_keywords USING (keyword_id, query)
            GROUP BY 1),
        supplied AS (
            SELECT attention, min(struct_pack(file, line)) AS place
            FROM supplied_profiles SEMI JOIN asked USING (attention) GROUP BY 1),
        entered AS (
            SELECT attention, min(synset) AS sense, min(reason) AS entry
            FROM attention_concepts SEMI JOIN asked USING (attention) GROUP BY 1)
        SELECT attention, sense, if(entry = 'sense', coalesce(reason, entry), entry) AS decided_by, query,
            unnest(coalesce(searched.place, supplied.place))
        FROM entered LEFT JOIN searched USING (attention) LEFT JOIN decided USING (attention)
        LEFT JOIN supplied USING (attention)""",
        attentions=attentions,
    )
    return {row["attention"]: row for row in rows}


def _parents_above(reader: Reader, concepts: list[str]) -> dict[str, list[str]]:
    sql = """WITH RECURSIVE above AS (
            SELECT unnest($concepts::TEXT[]) AS concept
            UNION SELECT parent FROM above JOIN concept_edges USING (concept))
        SELECT concept, list(parent ORDER BY parent) FROM concept_edges SEMI JOIN above USING (concept) GROUP BY 1"""
    return defaultdict(list, reader.mapping(sql, concepts=concepts))


def _path_up(start: str, goal: str, parents: dict[str, list[str]]) -> list[str]:
    """The shortest, or none."""
    paths, seen = [[start]], {start}
    for path in paths:
        if path[-1] == goal:
            return path
        paths += [[*path, parent] for parent in parents[path[-1]] if parent not in seen]
        seen.update(parents[path[-1]])
    return []
