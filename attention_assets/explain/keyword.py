"""A keyword: its queries, its sense and that sense's rivals, its cluster and its topic."""

from attention_assets.explain.corrections import OverridesFile
from attention_assets.explain.evidence import example_rows, gather_searches
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Correction, Explanation, Row, Section
from attention_assets.explain.topic import topic_path
from attention_assets.explain.wordnet_facts import Hypernyms, rival_senses

SHOWN = 6


def explain_keyword(reader: Reader, overrides: OverridesFile, attention: str) -> Explanation:
    found = reader.row(
        """SELECT a.*, keyword, coalesce(kind, 'supplied item') AS kind
        FROM attentions a LEFT JOIN keywords USING (keyword_id) WHERE a.attention = $attention""",
        attention=attention,
    )
    gather_searches(reader, [attention])
    word = _typed_word(reader, found)
    rivals = rival_senses(reader, word) if word else []
    sections = [
        _summary(reader, found, rivals),
        _queries(reader, found),
        _decisions(reader, found["keyword_id"]),
        _senses(word, rivals, found["synset"]),
        *_cluster(reader, found["synset"]),
        *_topic(reader, attention),
    ]
    corrections = _corrections(overrides, found, word, rivals)
    examples = example_rows(reader, [attention])
    return Explanation(
        "keyword", attention, attention, found["users"], [*filter(None, sections)], corrections, examples
    )


def _summary(reader: Reader, found: Row, rivals: list[Row]) -> Section:
    name = reader.row(
        "SELECT spellings[:8] AS spellings, evidence, kind_synset AS a_kind_of FROM names WHERE keyword_id = $id",
        id=found["keyword_id"],
    )
    gloss = next((rival["gloss"] for rival in rivals if rival["sense"] == found["synset"]), None)
    sites = reader.rows(
        """SELECT site, count(DISTINCT user_id) AS users FROM evidence WHERE site IS NOT NULL
        GROUP BY 1 ORDER BY users DESC, site LIMIT 3"""
    )
    slips = reader.column(
        "SELECT spelling FROM misspellings WHERE word = $keyword ORDER BY users DESC, spelling LIMIT 8", **found
    )
    facts = {"kind": found["kind"], "sense": found["synset"], "gloss": gloss, **name, "misspellings": slips}
    counts = {"users": found["users"], "searches": found["searches"] or None}
    return Section("Summary", facts | counts | {"sites": [row["site"] for row in sites]})


def _queries(reader: Reader, found: Row) -> Section:
    rows = reader.rows(
        f"""SELECT query, count(DISTINCT user_id) AS users, count(DISTINCT search_id) AS searches FROM evidence
        GROUP BY 1 ORDER BY users DESC, searches DESC, query LIMIT {SHOWN}"""
    )
    gathered = reader.value("SELECT count(DISTINCT search_id) FROM evidence")
    note = f"Counted over its latest {gathered:,} searches." if gathered < (found["searches"] or 0) else ""
    return Section("Queries", rows=rows, note=note)


def _typed_word(reader: Reader, found: Row) -> str | None:
    """The spelling whose senses competed: its own if that can have its sense, else the one most often read so."""
    return reader.value(
        """SELECT word FROM word_senses WHERE synset = $synset AND queries > 0 OR word = $keyword
        ORDER BY word = $keyword AND synset = coalesce($synset, synset) DESC,
            synset IS NOT DISTINCT FROM $synset DESC, queries DESC, word LIMIT 1""",
        **found,
    )


def _decisions(reader: Reader, keyword_id: int | None) -> Section:
    rows = reader.rows(
        f"""SELECT reason, count(*) AS queries FROM query_keywords WHERE keyword_id = $id
        GROUP BY 1 ORDER BY queries DESC, reason LIMIT {SHOWN}""",
        id=keyword_id,
    )
    return Section("What decided", rows=rows)


def _senses(word: str | None, rivals: list[Row], synset: str | None) -> Section:
    rows = [
        {"this": "*" if rival["sense"] == synset else None} | rival
        for place, rival in enumerate(rivals)
        if place < SHOWN or rival["sense"] == synset
    ]
    more = f" {len(rivals) - len(rows)} more senses scored lower." if len(rivals) > len(rows) else ""
    note = f"The prior is a sense's share in SemCor; the score adds this log's evidence.{more}"
    return Section("Rival senses", {"word": word}, rows, note) if rows else Section("Rival senses")


def _cluster(reader: Reader, synset: str | None) -> list[Section]:
    facts = reader.row(
        """SELECT cluster_id, name, size, seed, distance,
            (SELECT threshold FROM threshold_sweep WHERE chosen) AS threshold
        FROM clusters JOIN cluster_summaries USING (cluster_id) WHERE synset = $synset""",
        synset=synset,
    )
    if not facts:
        is_noun = synset is not None and synset.split(".")[-2] == "n"
        notes = reader.column("SELECT note FROM build_notes WHERE step = 'taxonomy' ORDER BY note") if is_noun else []
        return [Section("Cluster", note=" ".join(notes) or "None: only WordNet's nouns are clustered.")]
    assert synset
    return [
        Section("Hypernym path", {"path": " > ".join(Hypernyms(reader, [synset]).path(synset))}),
        Section("Cluster", facts),
    ]


def _topic(reader: Reader, attention: str) -> list[Section]:
    leaf = reader.row("FROM topic_members WHERE attention = $attention", attention=attention)
    if not leaf:
        reason = reader.value(
            "SELECT reason FROM unplaced_attentions WHERE attention = $attention", attention=attention
        )
        return [Section("Topic", {"placed": False, "filter": reason})]
    edges = reader.rows(
        """SELECT attention, users AS shared_users, weight, topic_id, name AS topic
        FROM (SELECT target AS attention, users, weight FROM topic_network WHERE source = $attention
            UNION ALL SELECT source, users, weight FROM topic_network WHERE target = $attention)
        LEFT JOIN topic_members USING (attention) LEFT JOIN louvain_hierarchy USING (topic_id)
        ORDER BY weight DESC, attention""",
        attention=attention,
    )
    inside = [edge for edge in edges if edge["topic_id"] == leaf["topic_id"]]
    outside = [edge for edge in edges if edge["topic_id"] != leaf["topic_id"]]
    facts = {
        "topic_id": leaf["topic_id"],
        "path": " > ".join(topic_path(reader, leaf["topic_id"])),
        "weight_inside": leaf["weight_inside"],
        "weight_outside": leaf["weight_outside"],
    }
    own = [{name: edge[name] for name in ("attention", "shared_users", "weight")} for edge in inside[:SHOWN]]
    return [
        Section("Topic", facts),
        Section("Strongest edges inside", rows=own),
        Section("Strongest edges outside", rows=outside[:SHOWN]),
    ]


def _corrections(overrides: OverridesFile, found: Row, word: str | None, rivals: list[Row]) -> list[Correction]:
    corrections = []
    others = [rival for rival in rivals if rival["sense"] != found["synset"]]
    if word and others:
        purpose = "If it always means this sense, or another of those above"
        corrections.append(overrides.assign(purpose, "senses", word, others[0]["sense"]))
    if found["keyword"]:
        purpose = "If it is a name" if found["synset"] else "To merge other spellings into it, list them here"
        corrections.append(overrides.assign(purpose, "names", found["keyword"], []))
    return [*corrections, overrides.append("If it should count for nothing", "blocked_keywords", found["attention"])]
