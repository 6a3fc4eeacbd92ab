"""Topics for any queries, for a file of them, and the model that gives them elsewhere."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import polars as pl

from attention_assets.api.exports import check_format, exporting, write_rows
from attention_assets.api.results import Export
from attention_assets.errors import UserError
from attention_assets.explain.reader import Reader
from attention_assets.stages.ingest.columns import QUERIES
from attention_assets.stages.ingest.containers import read_rows
from attention_assets.stages.ingest.settings import Input
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.topics.tagger import JUDGED, Tagger, as_asked, as_texts, read_learnt, save_model
from attention_assets.text import lowered_sql

HELD_QUERIES = 1_000_000
"""A log's queries are held in memory up to this number. Beyond it, each call looks its own up."""


class Tagging:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        if reader.value("SELECT NOT EXISTS (FROM text_vectors) AND EXISTS (FROM topic_members)"):
            raise UserError("These results have no vectors to tag with yet; build them with `attention run`.")

    def tag(self, queries: str | Iterable[str | None]) -> pl.DataFrame:
        given = as_texts(queries)
        if self._holds_all:
            return self._tagger.tag(given)
        self._reader.db.register("asked", as_asked(given).to_frame("query").to_arrow())
        return self._tagger.tag(given, self._read(f"FROM ({_KNOWN}) SEMI JOIN asked USING (query)"))

    def tag_file(self, source: Path, target: Path, settings: Input) -> Export:
        check_format(target)
        if not source.is_file():
            raise UserError(f"There is no file {source}.")
        blocks = [pl.Series("query", [], pl.String)]
        for block in read_rows(Source(source, source.name, settings), QUERIES):
            for line, problem in block.select("line", "problem").drop_nulls().head(1).iter_rows():
                raise UserError(f"{source.name}, line {line}: {problem}; mend that row, or remove it.")
            blocks.append(block["query"])
        tagged = self.tag(pl.concat(blocks)).select("query", "topic_id", "name", "confidence")
        self._reader.db.register("tagged", tagged.to_arrow())
        return Export(target, write_rows(self._reader, "FROM tagged", target, private=True), 0)

    def export_model(self, target: Path, min_users: int) -> Export:
        learnt = read_learnt(self._read, min_users)
        with exporting(target, private=False) as partial, partial.open("wb") as file:
            save_model(learnt, file)
        rare = self._reader.value("SELECT count(*) FROM word_vectors WHERE users < $least", least=min_users)
        return Export(target, learnt.words["word"].n_unique(), rare)

    @cached_property
    def _holds_all(self) -> bool:
        return self._reader.value("SELECT count(*) FROM query_topics") <= HELD_QUERIES

    @cached_property
    def _tagger(self) -> Tagger:
        learnt = read_learnt(self._read)
        return Tagger(learnt._replace(queries=self._read(_KNOWN)) if self._holds_all else learnt)

    def _read(self, sql: str) -> pl.DataFrame:
        return self._reader.db.sql(sql).pl()


_KNOWN = f"""{JUDGED} UNION ALL FROM (
    SELECT {lowered_sql("attention")} AS query, max_by(topic_id, (users, attention)), 1, 'subject'
    FROM topic_members JOIN attentions USING (attention) WHERE keyword_id IS NULL GROUP BY 1
) ANTI JOIN query_topics USING (query)"""
"""The log's queries, and the items of supplied profiles."""
