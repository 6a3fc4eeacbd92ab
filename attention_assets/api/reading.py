"""The keywords of any query, by what the last build learnt, and by WordNet for words that the log never had."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from attention_assets.api.results import Keyword
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Row
from attention_assets.settings.senses import Senses
from attention_assets.text import normalise

LONGEST_PHRASE = 6
NEIGHBOUR_ODDS = 20
"""How much likelier a sense becomes when the network ties it to another word of the query."""


class Span(NamedTuple):
    typed: str
    readings: list[Row]


def read_queries(reader: Reader, queries: list[str], settings: Senses) -> list[Keyword]:
    """A query that the log has reads as it did there."""
    queries = [normalise(query) for query in queries]
    found = defaultdict(list)
    for row in reader.rows(
        """SELECT query, array_to_string(split(query, ' ')[first_word + 1:last_word + 1], ' ') AS typed,
            attention, k.synset
        FROM query_keywords JOIN keywords k USING (keyword_id) WHERE query IN (SELECT unnest($queries::TEXT[]))
        ORDER BY first_word, last_word, attention""",
        queries=queries,
    ):
        found[row["query"]].append(Keyword(**row))
    found.update(_read_unseen(reader, [query for query in dict.fromkeys(queries) if query not in found], settings))
    return [keyword for query in queries for keyword in found[query]]


def readings_of(reader: Reader, phrases: list[str]) -> dict[str, list[Row]]:
    """The attentions that each phrase stood for in the log, or is in the supplied profiles; the commonest first."""
    found = defaultdict(list)
    for row in reader.rows(
        """WITH phrases AS (SELECT unnest($phrases::TEXT[]) AS phrase),
        spelt AS (
            SELECT keyword AS phrase, attention FROM keywords
            UNION ALL SELECT unnest(spellings), name FROM names
            UNION ALL SELECT word, attention FROM word_senses JOIN keywords USING (synset) WHERE queries > 0
            UNION ALL SELECT lower(attention), attention FROM attentions WHERE keyword_id IS NULL)
        SELECT DISTINCT phrase, attention, synset, users FROM spelt SEMI JOIN phrases USING (phrase)
        JOIN attentions USING (attention) ORDER BY users DESC, attention""",
        phrases=phrases,
    ):
        found[row["phrase"]].append(row)
    return dict(found)


def _read_unseen(reader: Reader, queries: list[str], settings: Senses) -> dict[str, list[Keyword]]:
    if not queries:
        return {}
    words = {query: _words(query) for query in queries}
    known = readings_of(reader, sorted({*queries, *(run for each in words.values() for run in _runs(each))}))
    known = _from_wordnet(reader, list(words.values()), settings) | known
    spans = {q: [Span(q, known[q])] if q in known else list(_spans(words[q], known)) for q in queries}
    edges = _edges(reader, [row["attention"] for each in spans.values() for span in each for row in span.readings])
    found = defaultdict(list)
    for query, each in spans.items():
        for span in each:
            context = [row["attention"] for other in each if other is not span for row in other.readings]
            best = _likeliest(span.readings, context, edges)
            found[query].append(Keyword(query, span.typed, best["attention"], best["synset"]))
    return found


def _words(query: str) -> list[str]:
    return re.findall(r"[^\s!-/:-@\[-`{-~]+", re.sub("['’]", "", query))


def _runs(words: list[str]) -> Iterator[str]:
    for first in range(len(words)):
        for last in range(first, min(first + LONGEST_PHRASE, len(words))):
            yield " ".join(words[first : last + 1])


def _spans(words: list[str], known: dict[str, list[Row]]) -> Iterator[Span]:
    """The longest known phrase first, from the left."""
    first = 0
    while first < len(words):
        phrases = (" ".join(words[first : first + length]) for length in range(LONGEST_PHRASE, 1, -1))
        typed = next((phrase for phrase in phrases if phrase in known), words[first])
        if typed in known:
            yield Span(typed, known[typed])
        first += typed.count(" ") + 1


def _likeliest(readings: list[Row], context: list[str], edges: set[tuple[str, str]]) -> Row:
    def odds(reading: Row) -> int:
        return reading["users"] * NEIGHBOUR_ODDS ** sum((reading["attention"], other) in edges for other in context)

    return max(readings, key=odds)


def _edges(reader: Reader, attentions: list[str]) -> set[tuple[str, str]]:
    pairs = reader.run(
        """WITH ends AS (SELECT unnest($attentions::TEXT[]))
        SELECT source, target FROM user_attention_network WHERE source IN (FROM ends) AND target IN (FROM ends)""",
        attentions=attentions,
    ).fetchall()
    return {*pairs, *((target, source) for source, target in pairs)}


def _from_wordnet(reader: Reader, queries: list[list[str]], settings: Senses) -> dict[str, list[Row]]:
    """The sense of each word and phrase by what its query alone says, as a daily step would give it."""
    import polars as pl

    from attention_assets.senses.tagging import tag
    from attention_assets.wordnet.lexicon import load_lexicon

    tagged = tag(pl.Series([" ".join(words) for words in queries]), settings)
    synsets = {
        " ".join(queries[query][first : last + 1]): load_lexicon().names[synset]
        for query, first, last, synset in tagged.select("query", "first_word", "last_word", "synset").rows()
    }
    searched = reader.mapping(
        "SELECT synset, attention FROM keywords WHERE synset IN (SELECT unnest($synsets::TEXT[]))",
        synsets=list(synsets.values()),
    )
    return {typed: [{"attention": searched.get(each), "synset": each, "users": 0}] for typed, each in synsets.items()}
