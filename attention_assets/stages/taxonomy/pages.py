"""What Dagster shows of this stage's assets."""

from collections import Counter, defaultdict
from statistics import fmean
from typing import Any

from attention_assets.engine import charts
from attention_assets.engine.page import Page, Source, explains
from attention_assets.stages.taxonomy.tree import edge_weight
from attention_assets.wordnet.locate import nltk_wordnet

MEASURES = ["path", "Wu-Palmer", "Resnik", "Lin"]
EDGES_PER_LEVEL = 10
"""The chart of similarity measures samples this many is-a edges at each level."""
COMMON_CLUSTERS = """
    SELECT cluster_id, list(word ORDER BY frequency DESC, synset)[:6] AS "most searched"
    FROM clusters JOIN taxonomy_synsets USING (synset) WHERE users >= $min_users GROUP BY 1"""


def taxonomy(source: Source) -> Page:
    by_level = source.columns("SELECT level, count(*) FROM taxonomy_synsets GROUP BY 1 ORDER BY 1")
    return {
        **source.figures('SELECT size AS synsets, average_depth AS "average depth", width FROM taxonomy_shape'),
        "synsets by level": charts.bars(by_level, "level", "synsets"),
        "from child to parent: our distance, and NLTK's similarities": charts.lines(
            measures_by_level(source), "level", "our distance", *MEASURES
        ),
        "preview: the most searched": source.grid(
            """SELECT synset, level, frequency,
                   (SELECT min(parent) FROM taxonomy t WHERE t.synset = s.synset) AS parent, gloss
               FROM taxonomy_synsets s WHERE users >= $min_users ORDER BY frequency DESC, synset LIMIT 15"""
        ),
    }


@explains("cluster", "cluster_id")
def clusters(source: Source) -> Page:
    sweep = source.columns(
        "SELECT threshold, clusters, largest_cluster, quality, davies_bouldin FROM threshold_sweep ORDER BY 1"
    )
    chosen = source.columns("SELECT threshold FROM threshold_sweep WHERE chosen")
    return {
        **source.figures(
            'SELECT threshold, clusters, largest_cluster AS "largest cluster" FROM threshold_sweep WHERE chosen'
        ),
        "threshold sweep": charts.lines(
            sweep,
            "threshold",
            "clusters",
            "largest cluster",
            "F",
            "Davies-Bouldin",
            mark=chosen[0][0] if chosen else None,
        ),
        "preview: the most searched": source.grid(
            f"""SELECT cluster_id, name, size, frequency, "most searched"
                FROM cluster_summaries JOIN ({COMMON_CLUSTERS}) USING (cluster_id)
                ORDER BY frequency DESC, 1 LIMIT 20"""
        ),
    }


def measures_by_level(source: Source) -> list[tuple[float, ...]]:
    """Columns for a chart: the child's level, its edge weight, and the mean of each of MEASURES over sampled edges."""
    edges = source.db.execute(
        """SELECT level, synset, parent FROM taxonomy WHERE parent IS NOT NULL
           QUALIFY row_number() OVER (PARTITION BY level ORDER BY md5(synset || parent)) <= ? ORDER BY ALL""",
        [EDGES_PER_LEVEL],
    ).fetchall()
    if not edges:
        return []
    wordnet, counts = nltk_wordnet(), _searches_at_or_below(source)
    pairs = [(level, wordnet.synset(child), wordnet.synset(parent)) for level, child, parent in edges]
    reached = {above for _, child, _ in pairs for path in child.hypernym_paths() for above in path}
    # NLTK's format for information content: counts by offset, and the total under 0.
    content = {"n": {synset.offset(): counts[synset.name()] for synset in reached} | {0: max(counts.values())}}
    found = defaultdict(list)
    for level, child, parent in pairs:
        structural = child.path_similarity(parent), child.wup_similarity(parent)
        informed = child.res_similarity(parent, content), _lin(child, parent, content)
        found[level].append((level, edge_weight(level), *structural, *informed))
    return list(zip(*(map(fmean, zip(*rows, strict=True)) for rows in found.values()), strict=True))


def _lin(child: Any, parent: Any, content: dict[str, dict[int, int]]) -> float:
    """Lin's similarity. NLTK's own divides by zero where every search lies below both synsets."""
    same = content["n"][child.offset()] == content["n"][0]
    return 1.0 if same else child.lin_similarity(parent, content)


def _searches_at_or_below(source: Source) -> Counter[str]:
    found = source.db.execute(
        """WITH RECURSIVE above AS (
               SELECT synset AS searched, frequency, synset FROM taxonomy WHERE frequency > 0
               UNION SELECT searched, above.frequency, parent
               FROM above JOIN taxonomy USING (synset) WHERE parent NOTNULL)
           SELECT synset, sum(frequency) FROM above GROUP BY 1"""
    )
    return Counter(dict(found.fetchall()))
