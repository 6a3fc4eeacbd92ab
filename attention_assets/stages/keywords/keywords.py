"""From spellings to keywords: the text that each goes by, its users, and which are blocked."""

import numpy as np
import polars as pl

from attention_assets.engine.step import Build
from attention_assets.stages.keywords.attention_text import qualified, with_attentions
from attention_assets.stages.keywords.corpus import Corpus, Shard
from attention_assets.stages.keywords.corrections import letters_of, unmatched
from attention_assets.stages.keywords.spans import Terms
from attention_assets.stages.keywords.variants import find_spellings, letters
from attention_assets.text import normalise
from attention_assets.wordnet.lexicon import load_lexicon


def list_keywords(corpus: Corpus, terms: Terms) -> list[str]:
    """The tables `spellings` and `listed`, which has a row for each keyword. Returns the notes on blocked ones."""
    find_spellings(corpus, terms)
    _list(corpus)
    if not (entries := corpus.build.overrides.blocked_keywords):
        return []
    matched = _block(corpus.build, entries)
    _list(corpus)
    return unmatched("blocked_keywords", len(entries), matched)


def with_rows(spans: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The spans whose spelling's `number` is in `rows`, each with that row's other columns."""
    number, place = spans["number"].to_numpy(), np.full(spans.height, -1, np.int32)
    place[rows["number"].to_numpy()] = np.arange(rows.height)
    row = place[number]
    return spans.filter(row >= 0).hstack(rows.drop("number")[row[row >= 0]])


def _list(corpus: Corpus) -> None:
    build, min_users = corpus.build, corpus.build.settings.min_users
    corpus.window.parts.send(
        "items",
        "SELECT part, number, s.item FROM part_spellings JOIN (FROM spellings WHERE one_of_several) s USING (spelling)",
    )
    corpus.collect("part_items", _count_users)
    build.db.execute(
        """CREATE OR REPLACE TEMP TABLE unnamed AS
        WITH based AS NOT MATERIALIZED (
            -- A keyword goes by text that is in its queries: `shoe` is in `shoes`, but `baby` is not in `babies`.
            SELECT *, synset < 0 OR starts_with(typed, keyword) AS as_base FROM spellings
        ), leading_spellings AS (
            FROM based WHERE NOT one_of_several
            UNION ALL
            FROM based WHERE one_of_several QUALIFY row_number()
                OVER (PARTITION BY item ORDER BY users >= $least DESC, as_base DESC, users DESC, typed) = 1
        )
        SELECT item, synset, name AS synset_name, kind_synset, typed, reason, coalesce(together, s.users) AS users,
            if(as_base, s.keyword, typed) AS keyword,
            -- Where no one synonym has enough users, WordNet's own first word for the sense gives none of them away.
            CASE WHEN synset >= 0 AND s.users < $least AND together >= $least THEN replace(left(name, -5), '_', ' ')
                WHEN as_base THEN s.keyword ELSE typed END AS text
        FROM leading_spellings s LEFT JOIN synsets USING (synset)
        LEFT JOIN (SELECT item, sum(users)::INTEGER AS together FROM part_items GROUP BY 1) USING (item)""",
        {"least": min_users},
    )
    alike = build.frame(
        """SELECT item, text, synset, users FROM unnamed
        WHERE text IN (SELECT text FROM unnamed GROUP BY 1 HAVING count(*) > 1) ORDER BY item"""
    )
    build.db.register("told_apart", with_attentions(alike, min_users).select("item", qualified="attention").to_arrow())
    build.db.execute(
        """CREATE OR REPLACE TEMP TABLE listed AS
        SELECT unnamed.*, coalesce(qualified, text) AS attention,
            (row_number() OVER (ORDER BY attention, item) - 1)::INTEGER AS keyword_id
        FROM unnamed LEFT JOIN told_apart USING (item)"""
    )


def _count_users(shard: Shard) -> pl.DataFrame:
    spans = with_rows(shard.part["spelt"], shard.part["items"])
    item, users = shard.users_of(spans["first"].to_numpy(), spans["item"].to_numpy())
    return pl.DataFrame({"item": item, "users": users})


def _block(build: Build, entries: list[str]) -> set[int]:
    """Deletes the spellings that the entries block, and returns the entries that block any."""
    texts = [normalise(entry) for entry in entries]
    columns = {"said": texts, "text": [text.split(" (")[0] for text in texts], "letters": letters_of(entries)}
    build.db.register("entries", pl.DataFrame(columns).with_row_index("entry").to_arrow())
    # The qualified text counts even while the keyword goes without it.
    near = build.frame("SELECT entry, item, said, text, synset FROM listed JOIN entries USING (text)")
    meant = [qualified(load_lexicon(), text, synset) == said for _, _, said, text, synset in near.iter_rows()]
    build.db.register("meant", near.filter(pl.Series(meant, dtype=pl.Boolean)).to_arrow())
    build.db.execute(
        f"""CREATE TEMP TABLE blocked AS
        WITH spelt AS MATERIALIZED (
            SELECT entry, spelling, item, synset FROM spellings
            JOIN entries ON {letters("letters")} = {letters("typed")}
            UNION SELECT entry, spelling, item, synset FROM spellings
            JOIN entries ON {letters("letters")} = {letters("keyword")}
        ), whole AS (
            SELECT entry, item FROM meant
            UNION SELECT entry, item FROM listed JOIN entries ON attention = said
            UNION SELECT entry, item FROM spelt WHERE synset < 0
        )
        SELECT entry, spelling FROM spelt UNION SELECT entry, spelling FROM whole JOIN spellings USING (item);
        INSERT INTO keyword_forms BY NAME SELECT key, typed, users FROM spellings SEMI JOIN blocked USING (spelling);
        DELETE FROM spellings WHERE spelling IN (SELECT spelling FROM blocked)"""
    )
    return set(build.frame("SELECT DISTINCT entry FROM blocked").to_series())
