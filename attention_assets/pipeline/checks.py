"""What must hold of the tables. Each check returns what is wrong, in sentences that are safe to show."""

from collections.abc import Callable
from dataclasses import dataclass

import duckdb

from attention_assets.pipeline.plan import Plan
from attention_assets.pipeline.runner import Pipeline
from attention_assets.pipeline.steps import STEP_OF
from attention_assets.pipeline.topic_health import topic_health


@dataclass(frozen=True)
class Check:
    asset: str
    find_faults: Callable[[duckdb.DuckDBPyConnection, Plan], list[str]]
    blocking: bool = True

    def run(self, pipeline: Pipeline) -> list[str] | None:
        """None for a model whose inputs have changed since it was built: the two need not agree."""
        step = STEP_OF[self.asset]
        with pipeline.connect() as db:
            plan = pipeline.read_plan(db)
            return None if step.kind == "model" and plan.why_stale(step) else self.find_faults(db, plan)


def rows_add_up(db: duckdb.DuckDBPyConnection, plan: Plan) -> list[str]:
    """On every day that is built, rows read = rows kept + rows set aside."""
    stale = set(plan.stale_days(STEP_OF["cleaned_log"]))
    days = db.execute(
        """SELECT log_date, coalesce(read, 0) AS read_rows, coalesce(placed, 0) AS placed_rows
           FROM (SELECT log_date, sum(rows) AS read FROM source_days GROUP BY 1)
           FULL JOIN (SELECT log_date, count(*) AS placed
                      FROM (SELECT log_date FROM cleaned_log UNION ALL SELECT log_date FROM rejected_rows)
                      WHERE log_date IS NOT NULL GROUP BY 1) USING (log_date)
           WHERE read_rows <> placed_rows ORDER BY 1"""
    ).fetchall()
    return [f"{day}: {read} read, {placed} kept or set aside." for day, read, placed in days if day not in stale]


def log_is_usable(db: duckdb.DuckDBPyConnection, _: Plan) -> list[str]:
    """WordNet knows enough of the queries for a taxonomy, clusters and profiles. Topics are built either way."""
    unusable = db.execute("SELECT kept_queries, queries FROM log_usability WHERE NOT usable AND queries > 0").fetchall()
    return [f"Only {kept:,} of {queries:,} distinct queries are mostly WordNet words." for kept, queries in unusable]


def has_no_cycle(db: duckdb.DuckDBPyConnection, _: Plan) -> list[str]:
    """Every is-a edge leads to a smaller level, so no path can return to its start."""
    [(edges,)] = db.execute(
        """SELECT count(*) FROM taxonomy child JOIN taxonomy above ON above.synset = child.parent
           WHERE above.level >= child.level"""
    ).fetchall()
    return [f"{edges} is-a edges do not lead upward."] if edges else []


def each_synset_in_one_cluster(db: duckdb.DuckDBPyConnection, _: Plan) -> list[str]:
    """Every synset of the taxonomy is in exactly one cluster, and no other synset is in any."""
    [(synsets,)] = db.execute(
        """SELECT count(*) FROM (SELECT DISTINCT synset, true AS known FROM taxonomy)
           FULL JOIN (SELECT synset, count(*) AS homes FROM clusters GROUP BY 1) USING (synset)
           WHERE known IS NULL OR homes IS DISTINCT FROM 1"""
    ).fetchall()
    return [f"{synsets} synsets are in no cluster, in several, or not in the taxonomy."] if synsets else []


def is_a_tree(db: duckdb.DuckDBPyConnection, _: Plan) -> list[str]:
    """There is one root, every other topic is one deeper than its parent, and each attention is in one leaf."""
    faults = {
        "roots too many": "SELECT greatest(count(*) - 1, 0) FROM louvain_hierarchy WHERE parent_id IS NULL",
        "topic ids used twice": "SELECT count(*) - count(DISTINCT topic_id) FROM louvain_hierarchy",
        "topics not directly under their parent": """
            SELECT count(*) FROM louvain_hierarchy t LEFT JOIN louvain_hierarchy p ON p.topic_id = t.parent_id
            WHERE t.parent_id IS NOT NULL AND t.depth IS DISTINCT FROM p.depth + 1""",
        "attentions placed twice": "SELECT count(*) - count(DISTINCT attention) FROM topic_members",
        "attentions not in a leaf": """
            SELECT count(*) FROM topic_members ANTI JOIN (
                SELECT topic_id FROM louvain_hierarchy EXCEPT SELECT parent_id FROM louvain_hierarchy
            ) USING (topic_id)""",
    }
    return [f"{count} {fault}." for fault, sql in faults.items() if (count := db.execute(sql).fetchall()[0][0])]


def topics_are_useful(db: duckdb.DuckDBPyConnection, _: Plan) -> list[str]:
    """Nearly every search has a topic that fits it, no top topic swallows the log, and clicks bear the topics out."""
    health = topic_health(db)
    return health.faults() if health else []


CHECKS = [
    Check("cleaned_log", rows_add_up),
    Check("query_keywords", log_is_usable, blocking=False),
    Check("taxonomy", has_no_cycle),
    Check("clusters", each_synset_in_one_cluster),
    Check("louvain_hierarchy", is_a_tree),
    Check("search_topics", topics_are_useful, blocking=False),
]
