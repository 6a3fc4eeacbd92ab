"""The keywords of any query, by what the last build learnt, and by WordNet for words that the log never had."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from attention_assets.api.results import Keyword
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Row
from attention_assets.senses.stopwords import STOP_WORDS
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
    spans = {q: [Span(q, known[q])] if q in known else list(_spans(words[q], known)) for q in queries}
    new_words = _from_wordnet(reader, [s.typed for each in spans.values() for s in each if not s.readings], settings)
    edges = _edges(reader, [row["attention"] for each in spans.values() for span in each for row in span.readings])
    found = defaultdict(list)
    for query, each in spans.items():
        for span in each:
            context = [row["attention"] for other in each if other is not span for row in other.readings]
            if best := _likeliest(span.readings, context, edges) or new_words.get(span.typed):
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
        if typed not in STOP_WORDS:
            yield Span(typed, known.get(typed, []))
        first += typed.count(" ") + 1


def _likeliest(readings: list[Row], context: list[str], edges: set[tuple[str, str]]) -> Row | None:
    def odds(reading: Row) -> int:
        return reading["users"] * NEIGHBOUR_ODDS ** sum((reading["attention"], other) in edges for other in context)

    return max(readings, key=odds, default=None)


def _edges(reader: Reader, attentions: list[str]) -> set[tuple[str, str]]:
    pairs = reader.run(
        """WITH ends AS (SELECT unnest($attentions::TEXT[]))
        SELECT source, target FROM user_attention_network WHERE source IN (FROM ends) AND target IN (FROM ends)""",
        attentions=attentions,
    ).fetchall()
    return {*pairs, *((target, source) for source, target in pairs)}


def _from_wordnet(reader: Reader, words: list[str], settings: Senses) -> dict[str, Row]:
    words = sorted({word for word in words if word.isalpha() and len(word) > 1})
    if not words:
        return {}
    import polars as pl

    from attention_assets.senses.tagging import tag
    from attention_assets.wordnet.lexicon import load_lexicon

    tagged = tag(pl.Series(words), settings).select("query", "synset").rows()
    synsets = {words[number]: load_lexicon().names[synset] for number, synset in tagged}
    searched = reader.mapping(
        """SELECT synset, first(attention ORDER BY users DESC, attention) FROM keywords
        WHERE synset IN (SELECT unnest($synsets::TEXT[])) GROUP BY 1""",
        synsets=list(synsets.values()),
    )
    return {word: {"attention": searched.get(synset), "synset": synset} for word, synset in synsets.items()}
