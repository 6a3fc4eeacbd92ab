"""What one would usually try in place of each step, for benchmarks/quality.py."""

import random
from datetime import date

import duckdb
import igraph
import numpy as np
import polars as pl
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from attention_assets.evaluation.clicks import LEAST_USERS
from attention_assets.evaluation.labels import ATTENTION_USERS, SITE_USERS

SMALLEST_SPLIT = 50
LEVELS = 4


def tf_idf_categories(db: duckdb.DuckDBPyConnection, seed: int) -> dict[str, int]:
    """Each site as the text of the queries that led to it: TF-IDF, 100 dimensions, and k-means with k = 25."""
    sites = db.sql(
        f"""SELECT site, string_agg(query, ' ' ORDER BY query) AS text
        FROM (SELECT DISTINCT site, user_id, query FROM window_log WHERE site IS NOT NULL)
        GROUP BY site HAVING count(DISTINCT user_id) >= {SITE_USERS} ORDER BY site"""
    ).pl()
    weights = TfidfVectorizer(stop_words="english", sublinear_tf=True, min_df=2).fit_transform(sites["text"])
    vectors = normalize(TruncatedSVD(100, random_state=seed).fit_transform(weights))
    return dict(zip(sites["site"], KMeans(25, random_state=seed).fit_predict(vectors).tolist(), strict=True))


def ease_rankings(db: duckdb.DuckDBPyConnection, cut: date, shrinkage: float) -> dict[str, list[str]]:
    """EASE over every site that is tested. It is solved over the users, who are fewer here."""
    visits = db.sql(
        f"""FROM (SELECT DISTINCT user_id, site FROM cleaned_log WHERE site IS NOT NULL AND log_date <= ?)
        QUALIFY count(*) OVER (PARTITION BY site) >= {LEAST_USERS}""",
        params=[cut],
    ).pl()
    users, sites, matrix = _matrix(visits)
    clicks = matrix.toarray()
    solved = np.linalg.solve(clicks @ clicks.T + shrinkage * np.eye(len(users)), clicks)
    scores = clicks - shrinkage * solved / (1 - (clicks * solved).sum(axis=0))
    scores[clicks > 0] = -np.inf
    return {
        user: sites[np.argsort(-row, kind="stable")[:100]].tolist() for user, row in zip(users, scores, strict=True)
    }


def leiden_levels(db: duckdb.DuckDBPyConnection, seed: int) -> list[dict[str, tuple[int, ...]]]:
    """Leiden on the counts of shared users, run again inside each large community. The groups at each depth."""
    held = db.sql(
        f"""SELECT user_id, attention FROM user_attentions
        QUALIFY count(*) OVER (PARTITION BY attention) >= {ATTENTION_USERS}"""
    ).pl()
    _, attentions, matrix = _matrix(held)
    counts = sparse.triu(matrix.T @ matrix, k=1).tocoo()
    graph = igraph.Graph(
        len(attentions),
        np.column_stack([counts.row, counts.col]),
        edge_attrs={"weight": counts.data.tolist()},
        vertex_attrs={"name": attentions.tolist()},
    )
    igraph.set_random_number_generator(random.Random(seed))
    paths: dict[str, tuple[int, ...]] = dict.fromkeys(attentions.tolist(), ())
    levels, parts = [], [graph]
    for _ in range(LEVELS):
        splits = [part.community_leiden("modularity", "weight").subgraphs() for part in parts]
        for children in splits:
            for number, child in enumerate(children):
                paths |= {name: (*paths[name], number) for name in child.vs["name"]}
        levels.append(dict(paths))
        parts = [child for children in splits for child in children if child.vcount() >= SMALLEST_SPLIT]
    return levels


def _matrix(pairs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    (users, rows), (items, columns) = (np.unique(column.to_numpy(), return_inverse=True) for column in pairs)
    return users, items, sparse.csr_array((np.ones(pairs.height), (rows, columns)))
