"""The step `query_keywords`: what the whole log decides, written as tables."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from attention_assets.memory import database_held_to
from attention_assets.senses.attention_text import KINDS
from attention_assets.senses.daily import register_synsets
from attention_assets.senses.deciding import Decided, decide
from attention_assets.senses.keywords import Keywords, list_keywords
from attention_assets.senses.layout import Reason
from attention_assets.senses.log import first_in_query
from attention_assets.senses.reading import read_log, read_own_senses, read_queries
from attention_assets.senses.rivals import rival_senses
from attention_assets.senses.scene import bounds
from attention_assets.senses.tokens import Tokens, expand
from attention_assets.step import Build
from attention_assets.tables.senses import KEYWORDS, LOG_USABILITY, NAMES, QUERY_KEYWORDS, SEARCH_KEYWORDS, WORD_SENSES
from attention_assets.wordnet.lexicon import load_lexicon

BYTES_PER_SPAN = 2_000
_REASONS = pl.Series([reason.text for reason in Reason])


def build_query_keywords(build: Build) -> None:
    register_synsets(build)
    tokens, found = _find_keywords(build)
    with database_held_to(build, 0.25):
        _write_spans(build, tokens, found)
        _write_searches(build, tokens, found)
        _write_keywords(build, found)


def _find_keywords(build: Build) -> tuple[Tokens, Keywords]:
    """Also writes the small tables, so that all else that went into the decision is freed before the large ones."""
    settings, log, own = build.settings, read_log(build), read_own_senses(build)
    build.progress(f"weighing senses and names in {len(log.query_users):,} distinct queries")
    with database_held_to(build, 0), ThreadPoolExecutor(build.threads) as pool:
        decided = decide(log, own, settings.senses, settings.names, build.overrides, pool)
        rivals = pool.submit(rival_senses, decided, settings.senses.method, settings.min_users)
        found, blocking_notes = list_keywords(decided, build.overrides, settings.min_users)
    build.notes += _why_few(build, decided, found) + decided.notes + blocking_notes
    build.insert(WORD_SENSES, rivals.result())
    usability = {"queries": len(log.query_users), "kept_queries": decided.understood, "usable": decided.usable}
    build.insert(LOG_USABILITY, pl.DataFrame(usability))
    return log.tokens, found


def _why_few(build: Build, decided: Decided, found: Keywords) -> list[str]:
    queries, settings = len(decided.scene.log.query_users), build.settings
    if not queries:
        return ["There are no searches in the window, so there are no keywords."] if build.days else []
    if found.keywords.is_empty():
        return ["No query has a keyword: all their words are function words, numbers or in blocked_keywords."]
    if decided.usable:
        return []
    return [
        f"Only {decided.understood:,} of {queries:,} distinct queries are mostly WordNet words (senses.known_words ="
        f" {settings.senses.known_words}), which is not above names.understood_queries ="
        f" {settings.names.understood_queries}; every keyword is kept as a name, and the WordNet tables stay empty."
    ]


def _write_spans(build: Build, tokens: Tokens, found: Keywords) -> None:
    size = build.settings.compute.memory // BYTES_PER_SPAN
    synsets = found.keywords.select("keyword_id", synset=_synset_names("synset"))
    spellings = found.spellings.select("spelling", "keyword_id", "keyword").join(synsets, on="keyword_id")
    row = np.zeros(spellings["spelling"].to_numpy().max(initial=0) + 1, np.int32)
    row[spellings["spelling"].to_numpy()] = np.arange(spellings.height)
    for spans in found.spans.iter_slices(size):
        first, length = bounds(spans)
        query = tokens.query[first]
        rows = spellings[row[spans["spelling"].to_numpy()]].drop("spelling")
        rows = rows.with_columns(
            query=read_queries(build, int(query[0]), int(query[-1])).gather(query - query[0]),
            first_word=tokens.position[first],
            last_word=tokens.position[first + length - 1],
            reason=_REASONS.gather(spans["reason"]),
        )
        build.insert(QUERY_KEYWORDS, rows)


def _write_searches(build: Build, tokens: Tokens, found: Keywords) -> None:
    """A join in all but name, which needs no hash table because queries are numbered."""
    query = tokens.query[found.spans["first"].to_numpy()]
    keyword = np.zeros(found.spellings["spelling"].to_numpy().max(initial=0) + 1, np.int32)
    keyword[found.spellings["spelling"].to_numpy()] = found.spellings["keyword_id"].to_numpy()
    keyword = keyword[found.spans["spelling"].to_numpy()]
    distinct = first_in_query(query, keyword)
    keyword, sizes = keyword[distinct], np.bincount(query[distinct], minlength=len(tokens.starts))
    starts, size = np.cumsum(sizes) - sizes, build.settings.compute.memory // BYTES_PER_SPAN // 2
    lowest, count = build.value("SELECT [coalesce(min(rowid), 0), count(*)] FROM searches")
    for first in range(lowest, lowest + count, size):
        searches = build.frame("FROM searches WHERE rowid >= $first AND rowid < $end", first=first, end=first + size)
        number = searches["number"].to_numpy()
        search, at = expand(starts[number], sizes[number])
        build.insert(SEARCH_KEYWORDS, searches.drop("number").rechunk()[search].with_columns(keyword_id=keyword[at]))


def _write_keywords(build: Build, found: Keywords) -> None:
    searches = build.frame("SELECT keyword_id, count(*) AS searches FROM search_keywords GROUP BY 1")
    keywords = found.keywords.join(searches, on="keyword_id").sort("keyword_id")
    part = pl.lit(pl.Series(load_lexicon().pos).replace_strict(KINDS)).gather("synset")
    build.insert(
        KEYWORDS,
        keywords.select(
            *("keyword_id", "attention", "keyword", "users", "searches"),
            synset=_synset_names("synset"),
            kind=pl.when(pl.col("synset") < 0).then(pl.lit("name")).otherwise(part),
        ),
    )
    reasons = found.spans.group_by("spelling").agg(pl.col("reason").max())
    spellings = found.spellings.join(reasons, on="spelling", maintain_order="left").group_by("keyword_id")
    names = keywords.filter(pl.col("synset") < 0).join(
        spellings.agg(spellings="typed", evidence=pl.col("reason").max()), on="keyword_id", maintain_order="left"
    )
    build.insert(
        NAMES,
        names.select(
            *("keyword_id", "spellings"),
            name="attention",
            evidence=pl.lit(_REASONS).gather("evidence"),
            kind_synset=_synset_names("kind_synset"),
        ),
    )


def _synset_names(column: str) -> pl.Expr:
    return pl.when(pl.col(column) >= 0).then(pl.lit(pl.Series(load_lexicon().names)).gather(column))
