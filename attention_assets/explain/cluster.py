"""A cluster: its members and how near its seed each lies, the doubtful ones, and the topics they are in."""

from attention_assets.explain.corrections import OverridesFile
from attention_assets.explain.evidence import member_rows
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Correction, Explanation, Row, Section
from attention_assets.explain.wordnet_facts import Hypernyms

MEMBERS = 15
WEAKEST = 5
PERIODS = 6


def explain_cluster(reader: Reader, overrides: OverridesFile, cluster_id: str) -> Explanation:
    cluster = reader.row("FROM cluster_summaries WHERE cluster_id = $cluster", cluster=int(cluster_id))
    reader.run(
        """CREATE OR REPLACE TEMP TABLE members AS
        SELECT synset, distance, gloss, s.users, frequency, attention, keyword_id
        FROM clusters JOIN taxonomy_synsets s USING (synset) LEFT JOIN keywords USING (synset)
        WHERE cluster_id = $cluster_id""",
        **cluster,
    )
    searched = reader.rows(
        f"FROM members WHERE attention IS NOT NULL ORDER BY users DESC, frequency DESC, synset LIMIT {MEMBERS}"
    )
    weakest = _weakest(reader)
    sections = [
        _summary(reader, cluster),
        _members(reader, cluster, searched),
        Section("Weakest members", rows=weakest, note=_WEAKEST_NOTE if weakest else ""),
        _topics(reader),
        _history(reader),
    ]
    doubted = [row["attention"] for row in weakest[:2]]
    examples = member_rows(reader, doubted + [row["attention"] for row in searched])
    corrections = _corrections(overrides, weakest, searched)
    return Explanation("cluster", cluster_id, cluster["name"], None, [*filter(None, sections)], corrections, examples)


_WEAKEST_NOTE = "Those whose sense leads its best rival by the least. A wrong member is nearly always a wrong sense."


def _summary(reader: Reader, cluster: Row) -> Section:
    above = reader.column(
        """SELECT s.cluster_id || ': ' || name FROM cluster_links l JOIN cluster_summaries s ON s.cluster_id = parent_id
        WHERE l.cluster_id = $cluster_id ORDER BY distance, s.cluster_id LIMIT 3""",
        **cluster,
    )
    facts = {
        "synsets": cluster["size"],
        "searches": cluster["frequency"],
        "seed": cluster["seed"],
        "threshold": reader.value("SELECT threshold FROM threshold_sweep WHERE chosen"),
        "clusters_above": above,
    }
    return Section("Summary", facts, note="It is named after the concept above its members, and the most searched.")


def _members(reader: Reader, cluster: Row, searched: list[Row]) -> Section:
    hypernyms = Hypernyms(reader, [cluster["seed"], *(row["synset"] for row in searched)])
    rows = [
        {name: row[name] for name in ("attention", "synset", "users", "distance")}
        | {"shared_hypernym": hypernyms.lowest_shared(row["synset"], cluster["seed"]), "gloss": row["gloss"]}
        for row in searched
    ]
    rest = cluster["size"] - len({row["synset"] for row in rows})
    more = f" {rest:,} more have fewer users, or are ancestors that nobody searched for." if rest else ""
    why = "Each lies within the threshold of the seed, by way of the hypernym that they share."
    return Section("Members", rows=rows, note=why + more)


def _weakest(reader: Reader) -> list[Row]:
    """Only a rival outside the cluster would take a member away. Methods that give no score go by the prior."""
    return reader.rows(
        f"""WITH senses AS (SELECT * REPLACE (coalesce(score, prior) AS score) FROM word_senses),
        chosen AS (
            SELECT attention, users, word, score FROM members JOIN senses USING (synset) WHERE queries > 0
            QUALIFY row_number() OVER (PARTITION BY attention ORDER BY word != keyword, queries DESC, word) = 1)
        SELECT attention, users, word AS typed, c.score, synset AS rival, r.score AS rival_score, gloss
        FROM chosen c JOIN senses r USING (word) ANTI JOIN members USING (synset)
        QUALIFY row_number() OVER (PARTITION BY attention ORDER BY r.score DESC, synset) = 1
        ORDER BY c.score - r.score, users DESC, attention LIMIT {WEAKEST}"""
    )


def _topics(reader: Reader) -> Section:
    rows = reader.rows(
        f"""SELECT topic_id, name, list(attention ORDER BY users DESC, attention)[:5] AS members
        FROM members JOIN topic_members USING (attention) JOIN louvain_hierarchy USING (topic_id)
        GROUP BY 1, 2 ORDER BY sum(users) DESC, topic_id LIMIT {WEAKEST}"""
    )
    return Section("Topics of its members", rows=rows)


def _history(reader: Reader) -> Section:
    rows = reader.rows(
        f"""WITH periods AS (SELECT log_date, ntile({PERIODS}) OVER (ORDER BY log_date) AS period FROM model_days),
        days AS (
            SELECT log_date, keyword_id, count(*) AS searches FROM search_keywords
            SEMI JOIN members USING (keyword_id) GROUP BY ALL)
        SELECT min(log_date) AS first_day, max(log_date) AS last_day, coalesce(sum(searches), 0) AS searches,
            count(DISTINCT keyword_id) AS members_searched
        FROM periods LEFT JOIN days USING (log_date) GROUP BY period ORDER BY period"""
    )
    return Section("History", rows=rows)


def _corrections(overrides: OverridesFile, weakest: list[Row], searched: list[Row]) -> list[Correction]:
    corrections = [
        overrides.assign(
            "If the weakest member means its rival", "senses", row["typed"], row["rival"], row["attention"]
        )
        for row in weakest[:1]
    ]
    for row in (weakest or searched)[:1]:
        purpose = "If this member should count for nothing"
        corrections.append(overrides.append(purpose, "blocked_keywords", row["attention"], about=row["attention"]))
    return corrections
