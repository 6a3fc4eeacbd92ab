"""Why a word is in a group, down to the log rows. It only reads a warehouse, and imports nothing heavy."""

from collections.abc import Callable
from dataclasses import replace

import duckdb

from attention_assets.explain.cluster import explain_cluster
from attention_assets.explain.corrections import OverridesFile
from attention_assets.explain.keyword import explain_keyword
from attention_assets.explain.matching import find, meant, near
from attention_assets.explain.missing import INPUT_KINDS, explain_missing
from attention_assets.explain.privacy import WITHHELD, public, rare_titles, withhold
from attention_assets.explain.query import explain_query, tag_sections
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Answer, Explanation, Kind, Match
from attention_assets.explain.searches import explain_site, explain_user
from attention_assets.explain.topic import explain_other, explain_topic
from attention_assets.folder import DataFolder
from attention_assets.stages.topics.views import OTHER
from attention_assets.text import normalise

EXPLAINED_IN_FULL = 3
AS_ASKED = "as asked"

_EXPLAINERS: dict[Kind, Callable[[Reader, OverridesFile, str], Explanation]] = {
    "keyword": explain_keyword,
    "topic": explain_topic,
    "cluster": explain_cluster,
    "query": explain_query,
    "site": explain_site,
    "user": explain_user,
}


def explain(
    db: duckdb.DuckDBPyConnection,
    text: str,
    kind: Kind | None = None,
    min_users: int | None = None,
    folder: DataFolder | None = None,
) -> Answer:
    """Explain whatever has this id or name.

    With `min_users`, the answer holds no user id and no word, query or site of fewer users; it still gives file and
    line. With the `folder`, it knows what overrides.toml blocks, and the values of the settings that it names.
    """
    reader = Reader(db)
    overrides = OverridesFile(folder.overrides if folder else None, quotable=min_users is None)
    matches = find(reader, text, kind, min_users or 0, by_label=kind == "topic")
    if kind == "topic" and normalise(text) == OTHER.lower() and not matches:
        return _for_sharing(reader, Answer([explain_other(reader)], [], []), min_users)
    if not matches and kind in ("topic", "cluster"):
        # A keyword's own explanation says why it is in none.
        matches = find(reader, text, "keyword", min_users or 0)
    explanations = [_EXPLAINERS[match.kind](reader, overrides, match.id) for match in matches[:EXPLAINED_IN_FULL]]
    if kind is None and [match.kind for match in matches] == ["query"] and not _has_keywords(reader, matches[0].id):
        explanations = _first_missing(reader, overrides, folder, text, "keyword") + explanations
    explanations = explanations or _first_missing(reader, overrides, folder, text, kind)
    if min_users and (answer := _as_misspelling(reader, text, kind, min_users, explanations)):
        return _for_sharing(reader, answer, min_users)
    if kind == "query" and not matches:
        explanations = _with_tag(reader, normalise(text), min_users, explanations)
    suggestions = _suggestions(reader, text, kind, min_users, matches, explanations)
    return _for_sharing(reader, Answer(explanations, matches[EXPLAINED_IN_FULL:], suggestions), min_users)


def _as_misspelling(
    reader: Reader, text: str, kind: Kind | None, min_users: int, found: list[Explanation]
) -> Answer | None:
    """For a text that is nearly a public one. The answer is the same whether a few users have typed it or none."""
    is_public = any(each.users is None or each.users >= min_users for each in found)
    if is_public or kind in ("site", "user") or not (suggestions := meant(reader, text, kind, min_users)):
        return None
    tagged = _with_tag(reader, normalise(text), min_users, []) if kind == "query" else []
    return Answer([replace(each, id=AS_ASKED, name=AS_ASKED) for each in tagged], [], suggestions)


def _has_keywords(reader: Reader, query: str) -> bool:
    return reader.value("SELECT EXISTS (FROM query_keywords WHERE query = $query)", query=query)


def _with_tag(reader: Reader, query: str, min_users: int | None, missing: list[Explanation]) -> list[Explanation]:
    """A query that the models lack still gets a topic. `missing` says why they lack it, if the input has it."""
    if not query or not (tag := [*filter(None, tag_sections(reader, query, min_users))]):
        return missing
    [found] = missing or [Explanation("query", query, query, None, [], [], [])]
    return [replace(found, sections=[*found.sections, *tag])]


def _first_missing(
    reader: Reader, overrides: OverridesFile, folder: DataFolder | None, text: str, kind: Kind | None
) -> list[Explanation]:
    for each in INPUT_KINDS:
        # Rows that hold the whole query also hold its words, so the search for a keyword has found them.
        is_asked = kind == each or (kind is None and each != "query")
        if is_asked and (found := explain_missing(reader, overrides, folder, text, each)):
            return [found]
    return []


def _suggestions(
    reader: Reader, text: str, kind: Kind | None, min_users: int | None, matches: list[Match], found: list[Explanation]
) -> list[Match]:
    """Beside a match, only keywords better known than it: a misspelling is often a keyword itself."""
    if not found:
        return near(reader, text, kind, min_users or 1)
    users = found[0].users
    # Words near a withheld one would spell it out.
    if found[0].kind != "keyword" or users is None or users < (min_users or 0):
        return []
    return [match for match in near(reader, text, "keyword", users + 1) if match not in matches][:3]


def _for_sharing(reader: Reader, answer: Answer, min_users: int | None) -> Answer:
    if min_users is None:
        return answer
    titles = rare_titles(reader, min_users)
    return Answer(
        [withhold(reader, explanation, min_users, titles) for explanation in answer.explanations],
        [
            replace(match, name=titles.get(match.name, match.name))
            if _is_public(reader, match, min_users)
            else Match(match.kind, WITHHELD, WITHHELD)
            for match in answer.more_matches
        ],
        [match for match in answer.suggestions if match.name not in titles],
    )


def _is_public(reader: Reader, match: Match, min_users: int) -> bool:
    counted_as = {"keyword": "attention", "query": "query", "site": "site"}.get(match.kind)
    return bool(public(reader, counted_as, [match.id], min_users)) if counted_as else match.kind != "user"
