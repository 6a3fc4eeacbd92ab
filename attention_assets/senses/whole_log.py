"""The step `query_keywords`: what the whole log decides, written as tables."""

from functools import partial

import numpy as np
import polars as pl

from attention_assets.language.tokens import expand
from attention_assets.parts import parts_for
from attention_assets.senses.attention_text import KINDS
from attention_assets.senses.daily import register_synsets
from attention_assets.senses.deciding import decide
from attention_assets.senses.keywords import list_keywords, with_rows
from attention_assets.senses.layout import Reason
from attention_assets.senses.log import first_in_query
from attention_assets.senses.reading import read_window
from attention_assets.senses.rivals import rival_senses
from attention_assets.senses.scene import Scene, Survey, bounds
from attention_assets.senses.surveying import survey_log
from attention_assets.step import Build
from attention_assets.tables.senses import (
    KEYWORDS,
    LOG_USABILITY,
    NAMES,
    QUERY_KEYWORDS,
    SEARCH_KEYWORDS,
    SEARCHERS,
    WORD_SENSES,
)
from attention_assets.wordnet.lexicon import load_lexicon

BYTES_PER_ROW = 800
_REASONS = pl.Series([reason.text for reason in Reason])


def build_query_keywords(build: Build) -> None:
    register_synsets(build)
    parts = parts_for(build, build.value("SELECT count(*) FROM window_log"), BYTES_PER_ROW)
    survey = survey_log(read_window(parts))
    notes = decide(survey) + list_keywords(survey)
    build.notes += _why_few(survey) + notes
    build.insert(WORD_SENSES, rival_senses(survey))
    usability = {"queries": survey.queries, "kept_queries": survey.understood, "usable": survey.usable}
    build.insert(LOG_USABILITY, pl.DataFrame(usability))
    _write_spans_and_searches(survey)
    _write_keywords(build)


def _why_few(survey: Survey) -> list[str]:
    build, settings = survey.build, survey.build.settings
    if not survey.queries:
        return ["There are no searches in the window, so there are no keywords."] if build.days else []
    if not build.value("SELECT count(*) FROM listed"):
        return ["No query has a keyword: all their words are function words, numbers or in blocked_keywords."]
    if survey.usable:
        return []
    return [
        f"Only {survey.understood:,} of {survey.queries:,} distinct queries are mostly WordNet words"
        f" (senses.known_words = {settings.senses.known_words}), which is not above names.understood_queries ="
        f" {settings.names.understood_queries}; every keyword is kept as a name, and the WordNet tables stay empty."
    ]


def _write_spans_and_searches(survey: Survey) -> None:
    survey.window.parts.send(
        "keywords",
        """SELECT part, number, keyword_id, keyword, p.synset FROM part_spellings p
        JOIN (SELECT spelling, keyword_id, s.keyword FROM spellings s JOIN listed USING (item)) USING (spelling)""",
    )
    synset_names = pl.Series([*load_lexicon().names, None])
    for frames in survey.map(partial(_spans_and_searches, synset_names)):
        for table, rows in zip([QUERY_KEYWORDS, SEARCH_KEYWORDS, SEARCHERS], frames, strict=True):
            survey.build.insert(table, rows)


def _spans_and_searches(synset_names: pl.Series, scene: Scene) -> tuple[pl.DataFrame, ...]:
    tokens, spans = scene.tokens, with_rows(scene.part["spelt"], scene.part["keywords"])
    own = spans.filter(scene.is_own(spans))
    first, length = bounds(own)
    rows = own.select("keyword_id", "keyword").with_columns(
        query=scene.part["queries"].to_series().gather(tokens.query[first]),
        first_word=tokens.position[first],
        last_word=tokens.position[first + length - 1],
        synset=synset_names.gather(own["synset"]),
        reason=_REASONS.gather(own["reason"]),
    )
    return rows, *_searches(scene, tokens.query[spans["first"].to_numpy()], spans["keyword_id"].to_numpy(writable=True))


def _searches(scene: Scene, query: np.ndarray, keyword: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A join in all but name, which needs no hash table because queries are numbered."""
    searches, distinct = scene.part["searches"], first_in_query(query, keyword)
    keyword, sizes = keyword[distinct], np.bincount(query[distinct], minlength=len(scene.tokens.starts))
    number = searches["query"].to_numpy()
    search, at = expand((np.cumsum(sizes) - sizes)[number], sizes[number])
    users, user = scene.part["users"], searches["searcher_id"].rle_id().to_numpy()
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
            $reasons[coalesce(strongest, reason) + 1] AS evidence, kinds.name AS kind_synset
        FROM listed LEFT JOIN several USING (item) LEFT JOIN synsets kinds ON kinds.synset = listed.kind_synset
        WHERE listed.synset < 0 ORDER BY keyword_id""",
        reasons=_REASONS.to_list(),
    )
