"""The step `query_keywords`: what the whole log decides, written as tables."""

from functools import partial, reduce

import numpy as np
import polars as pl

from attention_assets.engine.shards import shards_for
from attention_assets.engine.step import Build
from attention_assets.language.tokens import expand
from attention_assets.stages.keywords.attention_text import KINDS
from attention_assets.stages.keywords.corpus import Corpus, Shard
from attention_assets.stages.keywords.daily import register_synsets
from attention_assets.stages.keywords.keyword_model import KeywordReader, load_model, query_rows
from attention_assets.stages.keywords.keywords import list_keywords, with_rows
from attention_assets.stages.keywords.layout import REASONS
from attention_assets.stages.keywords.log import first_in_query, load_typed
from attention_assets.stages.keywords.named_frames import Parts
from attention_assets.stages.keywords.names import learn_names
from attention_assets.stages.keywords.reading import read_window
from attention_assets.stages.keywords.rivals import rival_senses
from attention_assets.stages.keywords.settings import Names, Senses
from attention_assets.stages.keywords.surveying import survey_log
from attention_assets.stages.keywords.tables import (
    KEYWORD_FORMS,
    KEYWORDS,
    LOG_USABILITY,
    NAME_PHRASES,
    NAMES,
    QUERY_KEYWORDS,
    SEARCH_KEYWORDS,
    SEARCHERS,
    WORD_SENSES,
)

BYTES_PER_ROW = 800


def build_query_keywords(build: Build) -> None:
    register_synsets(build)
    parts = Parts(shards_for(build, build.value("SELECT count(*) FROM window_log"), BYTES_PER_ROW))
    corpus = survey_log(read_window(parts))
    usability = {"queries": corpus.queries, "kept_queries": corpus.understood, "usable": corpus.vocabulary.usable}
    build.insert(LOG_USABILITY, pl.DataFrame(usability))
    phrases, notes = learn_names(corpus)
    build.insert(NAME_PHRASES, phrases)
    senses = rival_senses(corpus)
    model = load_model(build.frame)._replace(word_senses=senses)
    reader = KeywordReader(model, corpus.vocabulary.words, build.settings[Senses])
    terms, chosen = reader.terms, reduce(np.add, corpus.map(partial(_read, reader)))
    occurs = corpus.occurrences + np.bincount(terms.term, chosen) > 0
    build.insert(WORD_SENSES, senses.with_columns(queries=chosen).filter(occurs[terms.term]))
    notes += list_keywords(corpus, terms)
    build.notes += _why_few(corpus) + notes
    _write_spans_and_searches(corpus)
    _write_keywords(build)


def _read(reader: KeywordReader, shard: Shard) -> np.ndarray:
    """Keeps the shard's keywords as the frame `read`. Returns the times that each sense was chosen."""
    _, spans = reader.read(load_typed(shard.part, shard.tokens.words), shard.part["own_senses"])
    shard.part["read"] = spans
    return np.bincount(spans["row"].to_numpy()[shard.is_own(spans)] + 1, minlength=reader.terms.senses.height + 1)[1:]


def _why_few(corpus: Corpus) -> list[str]:
    build, settings = corpus.build, corpus.build.settings
    if not corpus.queries:
        return ["There are no searches in the window, so there are no keywords."] if build.days else []
    if not build.value("SELECT count(*) FROM listed"):
        return ["No query has a keyword: all their words are function words, numbers or in blocked_keywords."]
    if corpus.vocabulary.usable:
        return []
    return [
        f"Only {corpus.understood:,} of {corpus.queries:,} distinct queries are mostly WordNet words"
        f" (senses.known_words = {settings[Senses].known_words}), which is not above names.understood_queries ="
        f" {settings[Names].understood_queries}; every keyword is kept as a name, and the WordNet tables stay empty."
    ]


def _write_spans_and_searches(corpus: Corpus) -> None:
    corpus.window.parts.send(
        "keywords",
        """SELECT part, number, keyword_id, keyword, p.synset FROM part_spellings p
        JOIN (SELECT spelling, keyword_id, s.keyword FROM spellings s JOIN listed USING (item)) USING (spelling)""",
    )
    for frames in corpus.map(_spans_and_searches):
        for table, rows in zip([QUERY_KEYWORDS, SEARCH_KEYWORDS, SEARCHERS], frames, strict=True):
            corpus.build.insert(table, rows)


def _spans_and_searches(shard: Shard) -> tuple[pl.DataFrame, ...]:
    tokens, spans = shard.tokens, with_rows(shard.part["spelt"], shard.part["keywords"])
    own = spans.filter(shard.is_own(spans))
    rows = query_rows(shard.part["queries"].to_series(), tokens, own).hstack(own.select("keyword_id", "keyword"))
    return rows, *_searches(shard, tokens.query[spans["first"].to_numpy()], spans["keyword_id"].to_numpy(writable=True))


def _searches(shard: Shard, query: np.ndarray, keyword: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A join in all but name, which needs no hash table because queries are numbered."""
    searches, distinct = shard.part["searches"], first_in_query(query, keyword)
    keyword, sizes = keyword[distinct], np.bincount(query[distinct], minlength=len(shard.tokens.starts))
    number = searches["query"].to_numpy()
    search, at = expand((np.cumsum(sizes) - sizes)[number], sizes[number])
    users, user = shard.part["users"], searches["searcher_id"].rle_id().to_numpy()
    rows = searches.drop("query")[search].with_columns(keyword_id=keyword[at], user_id=users["user_id"][user[search]])
    return rows, users.with_columns(searches=np.bincount(user), keywords=np.bincount(user, sizes[number]).astype(int))


def _write_keywords(build: Build) -> None:
    build.insert(
        KEYWORDS,
        """SELECT keyword_id, attention, keyword, synset_name AS synset, users, searches,
            coalesce($kinds[list_position($parts, pos)], 'name') AS kind
        FROM listed JOIN (SELECT keyword_id, count(*) AS searches FROM search_keywords GROUP BY 1) USING (keyword_id)
        LEFT JOIN synsets USING (synset) ORDER BY keyword_id""",
        kinds=[*KINDS.values()],
        parts=[*KINDS],
    )
    build.insert(
        NAMES,
        """WITH several AS (
            SELECT item, list(typed ORDER BY users DESC, typed) AS all_typed, max(reason) AS strongest
            FROM spellings WHERE one_of_several AND synset < 0 GROUP BY 1
        )
        SELECT keyword_id, attention AS name, coalesce(all_typed, [typed]) AS spellings,
            $reasons[coalesce(strongest, reason) + 1] AS evidence, kind_synset
        FROM listed LEFT JOIN several USING (item) WHERE synset < 0 ORDER BY keyword_id""",
        reasons=REASONS.to_list(),
    )
    build.insert(
        KEYWORD_FORMS,
        "SELECT key, s.typed, s.keyword, keyword_id, s.users FROM spellings s JOIN listed USING (item)",
    )
