"""Short names for topics, made of their attentions."""

import re
from collections import defaultdict

import polars as pl

from attention_assets.ingest.notes import unmatched_notes
from attention_assets.step import Build
from attention_assets.text import normalise

ROOT_NAME = "All topics"
NAME_PARTS = 3
NAME_LENGTH = 48
CANDIDATES = 10
KEPT_OVERLAP = 0.8
"""The Jaccard overlap with its former self from which a topic keeps its name."""


def name_topics(build: Build, topics: pl.DataFrame, members: pl.DataFrame) -> dict[int, str]:
    """A name for every topic.

    `topics` has topic_id, parent_id, depth and size. `members` has the leaf's topic_id, attention, and strength, the
    weight of its edges inside the leaf. The calling step declares `min_users` and the override `topic_names`.
    """
    if topics.is_empty():
        return {}
    ranked = telling_attentions(build, topics, members)
    candidates = dict(ranked.group_by("topic_id").agg("attention").iter_rows())
    kept = _kept_names(build, members_under(topics, members))
    names: dict[int, str] = {}
    taken: defaultdict[int, set[str]] = defaultdict(set)
    order = topics.with_columns(is_new=~pl.col("topic_id").is_in(list(kept))).sort("depth", "is_new", "topic_id")
    for topic, parent in order.select("topic_id", "parent_id").iter_rows():
        if parent is None:
            names[topic] = ROOT_NAME
            continue
        name = kept.get(topic) or compose(candidates.get(topic, []), names[parent])
        names[topic] = name if name and name not in taken[parent] else f"{name or 'Topic'} #{topic}"
        taken[parent].add(name)
    return names | _chosen_names(build, set(names), members)


def compose(attentions: list[str], parent_name: str = "") -> str:
    """The first few attentions that fit and add a word, and do not just repeat the parent's name.

    >>> compose(["tide", "tide tables", "bank (river)", "canoe"])
    'tide, bank, canoe'
    """
    parts: list[str] = []
    said: set[str] = set()
    for attention in attentions:
        text = plain(attention)
        words = set(text.casefold().split())
        name = ", ".join([*parts, text])
        if not parts or not (words & said or len(name) > NAME_LENGTH or name == parent_name):
            parts.append(text)
            said |= words
        if len(parts) == NAME_PARTS:
            break
    return ", ".join(parts)


def plain(attention: str) -> str:
    """Without the bracket that tells senses apart: in a name, the neighbours do that."""
    return re.sub(r"(?<=.) \([^()]*\)$", "", attention)


def members_under(topics: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """The rows of `members`, repeated for each topic from the leaf up to the root, with the `branch` they came by."""
    parents = topics.select("topic_id", "parent_id").drop_nulls()
    levels = [members.with_columns(pl.col("topic_id").cast(pl.Int64)).with_columns(leaf="topic_id", branch="topic_id")]
    while levels[-1].height:
        above = levels[-1].join(parents.cast(pl.Int64), on="topic_id")
        levels.append(above.with_columns(topic_id="parent_id", branch="topic_id").drop("parent_id"))
    return pl.concat(levels)


def telling_attentions(build: Build, topics: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """Each topic's best known attentions that are central to their leaves, from many leaves rather than one.

    In a log judged by company, heavier subtopics count for more, so that a popular word at the fringe names nothing.
    """
    power = 0.5 if build.frame("SELECT count(focus) FROM attentions").item() else 0.0
    weight = (pl.col("strength") * 100).round().cast(pl.Int64).sum().over("topic_id", "branch") + 1
    centrality = (pl.col("strength") / pl.col("strength").max().over("leaf")).fill_nan(1)
    return (
        members_under(topics, members)
        .with_columns(heft=weight)
        .with_columns(heft=(pl.col("heft") / pl.col("heft").max().over("topic_id")) ** power)
        .join(_usable(build), on="attention")
        .with_columns(score=(pl.col("users") * pl.col("aptness") * centrality * pl.col("heft")).round(3))
        .sort("score", "attention", descending=[True, False])
        .with_columns(score=pl.col("score") / (1 + pl.int_range(pl.len()).over("topic_id", "leaf")))
        .sort("score", "attention", descending=[True, False])
        .select("topic_id", "attention", "users", rank=1 + pl.int_range(pl.len()).over("topic_id"))
        .filter(pl.col("rank") <= CANDIDATES)
    )


def _usable(build: Build) -> pl.DataFrame:
    """The attentions that may be shown, and how apt each is in a name: verbs and adjectives seldom name a subject."""
    return build.frame(
        """SELECT attention, users,
            least(coalesce(focus, 1), 1.5) * CASE WHEN synset NOT LIKE '%.n.%' THEN 0.3 ELSE 1 END AS aptness
        FROM attentions WHERE users >= $least""",
        least=build.settings.min_users,
    )


def _kept_names(build: Build, under: pl.DataFrame) -> dict[int, str]:
    """Former names of topics that hardly changed, if their members still spell them and no correction gave them."""
    before = build.frame(
        """SELECT topic_id::BIGINT AS topic_id, parent_id, CASE WHEN renamed IS NOT true THEN name END AS name
        FROM previous.louvain_hierarchy LEFT JOIN previous.topic_summaries USING (topic_id)"""
    )
    was_under = members_under(before, build.frame("SELECT topic_id, attention FROM previous.topic_members"))
    steady = (
        pl.concat([frame.select("topic_id", "attention") for frame in (under, was_under)])
        .group_by("topic_id", "attention")
        .len()
        .group_by("topic_id")
        .agg(overlap=(pl.col("len") == 2).mean())
        .filter(pl.col("overlap") >= KEPT_OVERLAP)
    )
    allowed = under.join(_usable(build), on="attention").group_by("topic_id").agg("attention")
    former = before.join(steady, on="topic_id").join(allowed, on="topic_id").select("topic_id", "name", "attention")
    return {topic: name for topic, name, attentions in former.drop_nulls().iter_rows() if _is_made_of(name, attentions)}


def _is_made_of(name: str, attentions: list[str]) -> bool:
    pieces = {piece for attention in attentions for piece in plain(attention).split(", ")}
    return pieces.issuperset(name.split(", "))


def _chosen_names(build: Build, topics: set[int], members: pl.DataFrame) -> dict[int, str]:
    if not build.overrides.topic_names:
        return {}
    found = {
        normalise(attention): leaf for leaf, attention in members.sort("attention")["topic_id", "attention"].rows()
    }
    found |= {str(topic): topic for topic in topics}
    given = [(normalise(key), name) for key, name in build.overrides.topic_names.items()]
    build.notes += unmatched_notes("topic_names", [key in found for key, _ in given], "the topics")
    return {found[key]: name for key, name in given if key in found}
