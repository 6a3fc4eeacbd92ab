"""The topics of topics.toml, and the queries and sites that are made of them."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import polars as pl

from attention_assets.sample.draws import Floats, Integers, power_law, uniform, weighted
from attention_assets.sample.tail import invented_words
from attention_assets.sample.typos import misspelt

FILLERS = {"best _": 0.08, "free _": 0.02, "_ online": 0.02, "_ pictures": 0.02, "_ information": 0.01}
SITE_ENDINGS = ["notes", "corner", "digest", "pages", "atlas"]
QUALIFIERS = """near me, for beginners, for kids, reviews, cheap, 2024, 2025, uk, canada, this weekend, ideas, help,
    tips, explained, problems, comparison, sale, guide, list, forum, video, pdf, today, for sale by owner, top 10"""
GENERAL_SITES = ["mailwren", "bid barrow", "chatterloft", "findwick"]
"""People search for these by name, whatever else they are doing. They belong to no topic."""
NO_TOPIC = -1
QUALIFIED_SHARE, GENERAL_SHARE, MISSPELT_SHARE = 0.3, 0.04, 0.085


@dataclass(frozen=True)
class Subtopic:
    path: tuple[str, str]
    words: list[str]
    portal: str
    subjects: list[str]
    variants: list[str]
    patterns: list[str]
    names: list[str]
    unmet: bool
    rising: bool


def subtopics() -> list[Subtopic]:
    text = files(__package__).joinpath("topics.toml").read_text(encoding="utf-8")
    return [
        Subtopic(
            (top, name),
            children["words"].split(", "),
            children["portal"],
            entry["subjects"].split(", "),
            entry["variants"].split(", ") if "variants" in entry else [],
            entry["patterns"].split(", ") + children["patterns"].split(", "),
            entry["names"].split(", "),
            entry.get("unmet", False),
            entry.get("rising", False),
        )
        for top, children in tomllib.loads(text).items()
        for name, entry in children.items()
        if isinstance(entry, dict)
    ]


class PlantedSearches:
    """Draws searches from the first `top_topics` top topics."""

    def __init__(self, top_topics: int, seed: int) -> None:
        every = subtopics()
        tops = list(dict.fromkeys(topic.path[0] for topic in every))[:top_topics]
        topics = [topic for topic in every if topic.path[0] in tops]
        self.seed, self.paths = seed, [topic.path for topic in topics]
        self.top = np.array([tops.index(topic.path[0]) for topic in topics])
        self.rising = np.array([topic.rising for topic in topics])
        self.unmet = np.array([topic.unmet for topic in topics])
        self.popularity = (0.5 + uniform(np.arange(len(topics)))) / np.sqrt(3 + self.top)
        self.lasting = self.popularity * np.where(self.rising, 0.4, 1)
        self.queries = pl.DataFrame(
            [(number, *query) for number, topic in enumerate(topics) for query in _queries(topic)],
            schema=["topic", "query", "weight", "own_site", "named"],
            orient="row",
        )
        general = [(NO_TOPIC, *query) for rank, name in enumerate(GENERAL_SITES, 1) for query in _named(name, 1 / rank)]
        self.general = pl.DataFrame(general, schema=self.queries.schema, orient="row")
        self.sites = pl.DataFrame(
            [
                (number, _site(name), 1 / rank)
                for number, topic in enumerate(topics)
                for rank, name in enumerate([topic.portal, *topic.names], 1)
            ],
            schema=["topic", "site", "weight"],
            orient="row",
        )

    def topics(self, users: Integers, progress: float, rng: np.random.Generator) -> Integers:
        """A topic for each user's session: one of their own few, or late in the log a rising one."""
        taste = rng.geometric(0.4, len(users))
        home = weighted(self.lasting, uniform(self.seed, users, taste // 2))
        topics = np.where(taste % 2, home, self._sibling(home, uniform(self.seed, users, taste, 1)))
        fashion = weighted(self.rising * self.popularity, rng.random(len(users)))
        return np.where(rng.random(len(users)) < 0.12 * progress**5, fashion, topics)

    def searches(self, topics: Integers, rng: np.random.Generator) -> pl.DataFrame:
        """A search for each of these topics; some stray to a sibling, and a few to anywhere."""
        stray = rng.random(len(topics))
        topics = np.where(stray < 0.4, self._sibling(topics, rng.random(len(topics))), topics)
        topics = np.where(stray < 0.02, weighted(self.popularity, rng.random(len(topics))), topics)
        chosen = pl.concat([self.queries, self.general])[
            np.where(
                rng.random(len(topics)) < GENERAL_SHARE,
                len(self.queries) + weighted(self.general["weight"].to_numpy(), rng.random(len(topics))),
                _within(self.queries, topics, rng.random(len(topics))),
            )
        ]
        meant = chosen["query"].zip_with(chosen["named"], _qualified(chosen["query"], rng))
        typed = _with_typos(meant, rng)
        click_rate = np.where(chosen["named"], 0.9, np.where(self.unmet[topics], 0.08, 0.68))
        return chosen.with_columns(query=typed, meant=meant, click_rate=click_rate * np.where(typed == meant, 1, 0.6))

    def clicked(self, searches: pl.DataFrame, place: Integers, rng: np.random.Generator) -> pl.Series:
        """The site of each search's click number `place`."""
        chance = rng.random((2, len(searches)))
        own = (place == 0) & (chance[0] < np.where(searches["named"], 0.95, 0.2))
        topics = searches["topic"].to_numpy()
        usual = self.sites["site"].gather(_within(self.sites, np.maximum(topics, 0), chance[1]))
        return searches["own_site"].zip_with(pl.Series(own | (topics == NO_TOPIC)), usual)

    def _sibling(self, topics: Integers, chance: Floats) -> Integers:
        family = pl.DataFrame({"topic": self.top, "weight": self.lasting})
        return _within(family, self.top[topics], chance)


def _qualified(queries: pl.Series, rng: np.random.Generator) -> pl.Series:
    """The long tail: some queries get words that go with any topic, or a town or brand that few others type."""
    count, usual = len(queries), pl.Series([text.strip() for text in QUALIFIERS.split(",")])
    rare = invented_words(power_law(rng.random(count), 300, 0.7) * 223)
    added = rare.zip_with(pl.Series(rng.random(count) < 0.3), usual.gather(rng.integers(len(usual), size=count)))
    return (queries + " " + added).zip_with(pl.Series(rng.random(count) < QUALIFIED_SHARE), queries)


def _with_typos(queries: pl.Series, rng: np.random.Generator) -> pl.Series:
    at = np.flatnonzero(rng.random(len(queries)) < MISSPELT_SHARE)
    slips = map(misspelt, queries.gather(at), rng.random(len(at)), rng.geometric(0.3, len(at)))
    return queries.clone().scatter(at, pl.Series(list(slips), dtype=pl.String))


def _within(choices: pl.DataFrame, topics: Integers, chance: Floats) -> Integers:
    """A row of `choices`, which are in order of topic, for each of these topics, by weight."""
    bounds = choices.select(pl.col("topic") + (pl.col("weight").cum_sum() / pl.col("weight").sum()).over("topic"))
    return np.searchsorted(bounds.to_series().to_numpy().round(9), topics + chance * (1 - 1e-8), side="right")


def _queries(topic: Subtopic) -> Iterator[tuple[str, float, str, bool]]:
    """Each query with its weight, the site that suits it best, and whether it names that site."""
    for rank, subject in enumerate(topic.subjects):
        weight = 1 / (rank + 3)
        site = _site(subject + SITE_ENDINGS[rank % len(SITE_ENDINGS)])
        forms = [subject, *(variant.replace("_", subject) for variant in topic.variants)]
        for form in forms:
            yield form, (0.9 if topic.variants else 0.22) * weight / len(forms), site, False
            for pattern in topic.patterns:
                yield pattern.replace("_", form), 0.6 * weight / len(topic.patterns) / len(forms), site, False
        for filler, share in FILLERS.items():
            yield filler.replace("_", subject), share * weight, site, False
        for other in topic.subjects[:rank]:
            yield f"{other} and {subject}", 0.01 * weight, site, False
        yield f"{topic.names[0]} {subject}", 0.03 * weight, _site(topic.names[0]), True
    for rank, word in enumerate(topic.words):
        yield word, 0.2 / (rank + 1), _site(topic.portal), False
    for rank, name in enumerate([*topic.names, topic.portal]):
        yield from _named(name, (0.03 if topic.unmet else 0.25) / (rank + 2))


def _named(name: str, weight: float) -> Iterator[tuple[str, float, str, bool]]:
    site = _site(name)
    yield name, weight, site, True
    yield name.replace(" ", ""), 0.15 * weight, site, True
    yield f"www.{site}", 0.15 * weight, site, True
    yield site, 0.1 * weight, site, True


def _site(name: str) -> str:
    return name.replace(" ", "") + ".example"
