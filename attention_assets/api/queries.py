"""The keywords of any query, by what the last build learnt, and by WordNet for words that the log never had."""

from collections import defaultdict

from attention_assets.api.results import Keyword
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Row
from attention_assets.stages.keywords.settings import Senses
from attention_assets.text import normalise

LONGEST_ITEM = 6

_SPAN = "array_to_string(split(query, ' ')[first_word + 1:last_word + 1], ' ')"


def read_queries(reader: Reader, queries: list[str], settings: Senses) -> list[Keyword]:
    """A query reads as the build would have read it. One that names items of the supplied profiles stands for those."""
    queries = [normalise(query) for query in queries]
    found = _by_query(reader, "(FROM query_keywords WHERE query IN (SELECT unnest($queries::TEXT[])))", queries)
    if unseen := [query for query in dict.fromkeys(queries) if query not in found]:
        found |= _read_unseen(reader, unseen, settings) | _supplied_items(reader, unseen)
    return [keyword for query in queries for keyword in found.get(query, [])]


def readings_of(reader: Reader, phrases: list[str]) -> dict[str, list[Row]]:
    """The attentions that each phrase stood for in the log, or is in the supplied profiles; the commonest first."""
    found = defaultdict(list)
    for row in reader.rows(
        """WITH phrases AS (SELECT unnest($phrases::TEXT[]) AS phrase),
        spelt AS (
            SELECT keyword AS phrase, attention FROM keywords
            UNION ALL SELECT unnest(spellings), name FROM names
            UNION ALL SELECT spelling, attention FROM misspellings JOIN keywords ON keyword = word
            UNION ALL SELECT word, attention FROM word_senses JOIN keywords USING (synset) WHERE queries > 0
            UNION ALL SELECT lower(attention), attention FROM attentions WHERE keyword_id IS NULL)
        SELECT DISTINCT phrase, attention, synset, users FROM spelt SEMI JOIN phrases USING (phrase)
        JOIN attentions USING (attention) ORDER BY users DESC, attention""",
        phrases=phrases,
    ):
        found[row["phrase"]].append(row)
    return dict(found)


def _read_unseen(reader: Reader, queries: list[str], settings: Senses) -> dict[str, list[Keyword]]:
    # WordNet and the kernels load slowly, and the log's own queries need neither.
    import polars as pl

    from attention_assets.stages.keywords.keyword_model import read_keywords

    rows = read_keywords(lambda sql, **values: reader.db.sql(sql, params=values).pl(), pl.Series(queries), settings)
    reader.db.register("unseen_keywords", rows.to_arrow())
    return _by_query(reader, "unseen_keywords", queries)


def _by_query(reader: Reader, spans: str, queries: list[str]) -> dict[str, list[Keyword]]:
    """A sense that nobody searched for has no attention. A name that nobody did says nothing, and is left out."""
    found = defaultdict(list)
    for row in reader.rows(
        f"""SELECT query, {_SPAN} AS typed, attention, s.synset FROM {spans} s LEFT JOIN keywords USING (keyword_id)
        WHERE coalesce(attention, s.synset) NOTNULL ORDER BY first_word, last_word, attention, s.synset""",
        queries=queries,
    ):
        found[row["query"]].append(Keyword(**row))
    return dict(found)


def _supplied_items(reader: Reader, queries: list[str]) -> dict[str, list[Keyword]]:
    """Supplied items are verbatim text and no keywords, so they are matched whole: the longest first, from the left."""
    found = defaultdict(list)
    reached: dict[str, int] = {}
    for row in reader.rows(
        f"""WITH texts AS (SELECT query, len(split(query, ' ')) AS size FROM unnest($queries::TEXT[]) t(query)),
        runs AS (
            SELECT query, first_word, last_word, {_SPAN} AS typed
            FROM texts, range(size) f(first_word), range(first_word, size) l(last_word)
            WHERE last_word - first_word < {LONGEST_ITEM} OR last_word - first_word = size - 1)
        SELECT runs.*, attention FROM runs JOIN attentions ON typed = lower(attention) AND keyword_id IS NULL
        ORDER BY first_word, last_word DESC, users DESC, attention""",
        queries=queries,
    ):
        if row["first_word"] >= reached.get(query := row["query"], 0):
            found[query].append(Keyword(query, row["typed"], row["attention"], None))
            reached[query] = row["last_word"] + 1
    return dict(found)
