"""Choosing each topic's name from its candidates."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

import polars as pl

from attention_assets.engine.step import Build
from attention_assets.language.titles import compose
from attention_assets.stages.ingest.notes import unmatched_notes
from attention_assets.stages.topics.candidates import Candidate, TopicTexts
from attention_assets.stages.topics.tables import TOPIC_ATTENTIONS
from attention_assets.text import lowered

ROOT_NAME, LEFT_OVER_NAME = "All topics", "Smaller topics"
HABIT = 1.5
"""The factor of a score for the topic's previous name."""
GENERAL = 0.55
"""And for a name that another topic has, as in `Cars (general)`."""
QUALIFIED, DETAIL = 0.35, 2.5
"""`Cars: Orvio` is worth this much of the share that `Cars` describes, and at most so many times `Orvio` alone."""
EXAMPLE_SHARE = 1 / 3
STEM = 4
"""Words that start with the same letters, up to so many, repeat each other."""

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
    ids, depths = topics["topic_id"].to_list(), topics["depth"].to_list()
    offers = [*(_as_example(each) if each.is_proper else each for each in candidates), *_qualified(candidates)]

    def rank(offer: Candidate) -> tuple[int, float, str, int]:
        habit = HABIT if offer.name == previous.get(ids[offer.topic]) else 1
        return depths[offer.topic], -round(habit * offer.score, 6), offer.name, offer.topic

    chosen: dict[int, Name] = {topic: (name, None) for topic, name in fixed.items()}
    taken = {name.casefold() for name in fixed.values()}
    for row, _, name, users, *_ in sorted(offers, key=rank):
        if ids[row] not in chosen and name.casefold() not in taken:
            chosen[ids[row]] = name, users
            taken.add(name.casefold())
    return {topic: chosen.get(topic, (f"Topic {topic}", None)) for topic in ids}


def _as_example(candidate: Candidate) -> Candidate:
    """So that one of many things in a topic does not read as all that it holds."""
    return candidate._replace(name=f"{candidate.name} and more") if candidate.share < EXAMPLE_SHARE else candidate


def _qualified(candidates: list[Candidate]) -> Iterator[Candidate]:
    """Each topic's best name as a general one, and its best subject narrowed by its best attentions."""
    by_topic = groupby(sorted(candidates, key=lambda each: (each.topic, -each.score, each.name)), attrgetter("topic"))
    for topic, group in by_topic:
        best, *_ = ranked = list(group)
        yield Candidate(topic, GENERAL * best.score, f"{best.name} (general)", best.users)
        singles = [each for each in ranked if each.share]
        if subject := next((each for each in singles if each.users is None), None):
            stems = [word[:STEM] for word in subject.name.casefold().split()]
            details = [each for each in singles if each.users and not any(s in each.name.casefold() for s in stems)]
            for detail in details[:4]:
                score = min(QUALIFIED * subject.share, DETAIL * detail.score)
                yield Candidate(topic, score, f"{subject.name}: {_as_example(detail).name}", detail.users)


def _given_names(build: Build, topics: set[int], members: pl.DataFrame) -> dict[int, str]:
    if not build.overrides.topic_names:
        return {}
    found = {lowered(attention): leaf for leaf, attention in members.sort("attention")["topic_id", "attention"].rows()}
    found |= {str(topic): topic for topic in topics}
    given = [(lowered(key), name) for key, name in build.overrides.topic_names.items()]
    build.notes += unmatched_notes("topic_names", [key in found for key, _ in given], "the topics")
    return {found[key]: name for key, name in given if key in found}
