"""Choosing each topic's name from its candidates."""

import polars as pl

from attention_assets.ingest.notes import unmatched_notes
from attention_assets.interests.titles import compose
from attention_assets.stages.topics.candidates import Candidate, TopicTexts
from attention_assets.stages.topics.tables import TOPIC_ATTENTIONS
from attention_assets.step import Build
from attention_assets.text import lowered

ROOT_NAME, LEFT_OVER_NAME = "All topics", "Smaller topics"
GENERAL = " (general)"
"""After its parent's name, for the subtopic that is just that topic."""
HABIT, AGAIN = 1.5, 0.6
"""Factors of a score: for the topic's previous name, and for its parent's."""

Name = tuple[str, int | None]
"""With the fewest users of an attention in it."""


def name_topics(build: Build, topics: pl.DataFrame, members: pl.DataFrame, centres: pl.DataFrame) -> pl.DataFrame:
    """`topics`, which has topic_id, parent_id and depth, with name, words and name_users. Writes `topic_attentions`.

    `members` has each attention's leaf. The calling step declares `min_users` and the override `topic_names`.
    """
    topics = topics.sort("topic_id")
    texts = TopicTexts(build, topics, members, centres)
    build.insert(TOPIC_ATTENTIONS, telling := texts.telling())
    word_users = build.frame("SELECT word, users FROM word_vectors WHERE users >= $n", n=build.settings.min_users)
    candidates = [*texts.attention_names(dict(word_users.iter_rows())), *texts.subject_names()]

    fixed = dict.fromkeys(topics.filter(depth=0)["topic_id"], ROOT_NAME)
    fixed |= dict.fromkeys(build.frame("FROM broad_topics WHERE left_over")["topic_id"], LEFT_OVER_NAME)
    previous = dict(build.frame("SELECT topic_id, name FROM previous.louvain_hierarchy").iter_rows())
    names = choose_names(topics, candidates, previous, fixed)
    # Last, so that a correction changes no other name.
    names |= {topic: (name, None) for topic, name in _given_names(build, set(names), members).items()}
    words = dict(telling.group_by("topic_id").agg("attention").iter_rows())
    rows = [(*names[topic], compose(words.get(topic, []))) for topic in topics["topic_id"]]
    columns = {"name": pl.String, "name_users": pl.Int32, "words": pl.String}
    return topics.hstack(pl.DataFrame(rows, columns, orient="row"))


def choose_names(
    topics: pl.DataFrame, candidates: list[Candidate], previous: dict[int, str], fixed: dict[int, str]
) -> dict[int, Name]:
    """No two topics share a name. One nearer the top has the first choice, and then the one that it fits better."""
    ids, parents, depths = (topics[column].to_list() for column in ("topic_id", "parent_id", "depth"))
    offers = [
        (
            depths[row],
            -round(score * factor * (HABIT if name + end == previous.get(ids[row]) else 1), 6),
            name,
            end,
            row,
        )
        for row, score, name, _ in candidates
        for end, factor in [("", 1), (GENERAL, AGAIN)]
    ]
    users = {each.name: each.users for each in candidates}
    chosen, taken = dict(fixed), {name.casefold() for name in fixed.values()}
    for _, _, name, end, row in sorted(offers):
        if (
            ids[row] not in chosen
            and (name + end).casefold() not in taken
            and (not end or chosen.get(parents[row]) == name)
        ):
            chosen[ids[row]] = name + end
            taken.add(chosen[ids[row]].casefold())
    names = {topic: chosen.get(topic, f"Topic {topic}") for topic in ids}
    return {topic: (name, users.get(name.removesuffix(GENERAL))) for topic, name in names.items()}


def _given_names(build: Build, topics: set[int], members: pl.DataFrame) -> dict[int, str]:
    if not build.overrides.topic_names:
        return {}
    found = {lowered(attention): leaf for leaf, attention in members.sort("attention")["topic_id", "attention"].rows()}
    found |= {str(topic): topic for topic in topics}
    given = [(lowered(key), name) for key, name in build.overrides.topic_names.items()]
    build.notes += unmatched_notes("topic_names", [key in found for key, _ in given], "the topics")
    return {found[key]: name for key, name in given if key in found}
