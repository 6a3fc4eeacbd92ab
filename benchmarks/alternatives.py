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

from attention_assets.evaluation.held_out import LEAST_USERS
from attention_assets.evaluation.labels import ATTENTION_USERS, SITE_USERS
from attention_assets.language.encoder import DEFAULT_ENCODER, load_encoder
from attention_assets.text import normalise_all
from benchmarks.labelled_logs import LabelledLog, key_of

SMALLEST_SPLIT = 50
LEVELS = 4
MOST_QUERIES = 25_000
"""The tools that cluster queries get all labelled ones, and others at random up to this many."""
CLUSTER_COUNTS = (10, 15, 20, 30, 50, 75, 100, 150)
FEWER_TOPICS = 30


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


def query_clusterings(log: LabelledLog, seed: int) -> dict[str, float]:
    """The scores of k-means and BERTopic on the default encoder. Each gets whichever size scores best on the labels."""
    queries, vectors = _encoded(log, seed)

    def score(groups: list[int]) -> float:
        return log.score(dict(zip(queries, groups, strict=True)))

    k_means = (KMeans(k, random_state=seed).fit_predict(vectors).tolist() for k in CLUSTER_COUNTS)
    as_it_comes, *placed = map(score, bertopic_topics(queries, vectors, seed))
    return {"k-means": max(map(score, k_means)), "BERTopic": as_it_comes, "BERTopic, outliers placed": max(placed)}


def k_means_of_unseen(log: LabelledLog, unseen: list[str], seed: int) -> float:
    """The score of the nearest centres for queries that k-means was not fitted on, at the size that scores best."""
    (_, vectors), asked = _encoded(log, seed), load_encoder(DEFAULT_ENCODER).encode(unseen)
    found = (KMeans(k, random_state=seed).fit(vectors).predict(asked).tolist() for k in CLUSTER_COUNTS)
    return max(log.score(dict(zip(unseen, groups, strict=True))) for groups in found)


def _encoded(log: LabelledLog, seed: int) -> tuple[list[str], np.ndarray]:
    queries = normalise_all(log.rows["query"]).drop_nulls().unique().sort().to_list()
    random.Random(seed).shuffle(queries)
    queries = sorted(sorted(queries, key=lambda query: key_of(query) not in log.labels)[:MOST_QUERIES])
    return queries, load_encoder(DEFAULT_ENCODER).encode(queries)


def bertopic_topics(queries: list[str], vectors: np.ndarray, seed: int) -> list[list[int]]:
    """Each query's topic as BERTopic comes; with its outliers placed; and the same with its topics merged to 30."""
    from bertopic import BERTopic
    from bertopic.backend import BaseEmbedder

    # A bare embedder keeps it from loading a model of its own.
    model = BERTopic(embedding_model=BaseEmbedder())
    model.umap_model.set_params(random_state=seed, n_jobs=1)

    def placed() -> list[int]:
        if -1 not in model.topics_:
            return list(model.topics_)
        return model.reduce_outliers(queries, model.topics_, strategy="embeddings", embeddings=vectors)

    found = [list(model.fit_transform(queries, vectors)[0]), placed()]
    model.reduce_topics(queries, FEWER_TOPICS)
    return [[int(topic) for topic in topics] for topics in [*found, placed()]]


def _matrix(pairs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    (users, rows), (items, columns) = (np.unique(column.to_numpy(), return_inverse=True) for column in pairs)
    return users, items, sparse.csr_array((np.ones(pairs.height), (rows, columns)))
