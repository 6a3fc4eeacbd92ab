"""How each sense and name was typed. An `item` is a synset's number or a name's key."""

from functools import partial

import numpy as np
import polars as pl

from attention_assets.numerics.hashing import Keys, hash_runs, hash_texts
from attention_assets.stages.keywords.corpus import Corpus, Shard
from attention_assets.stages.keywords.corrections import keys_of
from attention_assets.stages.keywords.log import load_typed
from attention_assets.stages.keywords.spans import Terms
from attention_assets.stages.keywords.vocabulary import bounds
from attention_assets.text import normalise
from attention_assets.wordnet.lexicon import load_lexicon

_SCRAMBLE = np.uint64(0xD6E8FEB86659FD93)
"""Hashes are linear in their letters. With a small factor, a change in an item could undo one in its text."""


def find_spellings(corpus: Corpus, terms: Terms) -> None:
    """The table `spellings`, with each one's item, its text as `typed`, its base form as `keyword`, and its users.

    A part's frame `spelt` has its spans with the `number` of their spelling, and the view `part_spellings` says which
    spelling that is.
    """
    build, lemma_ids = corpus.build, np.append(terms.senses["lemma_id"].to_numpy(), np.int32(-1))
    corpus.collect("part_spellings", partial(_spell, lemma_ids))
    declared = [normalise(name) for name in build.overrides.names]
    given = pl.DataFrame({"key": keys_of(declared), "given": pl.Series(declared, dtype=pl.String)})
    build.db.register("given_names", given.unique("key", keep="last").to_arrow())
    kinds = build.frame("SELECT name, kind_synset FROM name_phrases WHERE kind_synset NOTNULL")
    kinds = kinds.with_columns(key=hash_texts(kinds["name"].str.replace_all(" ", "")).value)
    build.db.register("name_kinds", kinds.group_by("key").agg(pl.max("kind_synset")).to_arrow())
    build.db.register("lemmas", pl.DataFrame({"lemma": load_lexicon().words}).with_row_index("lemma_id").to_arrow())
    build.db.execute(
        f"""CREATE TEMP TABLE spellings AS
        WITH summed AS MATERIALIZED (
            SELECT spelling, item AS key, synset, typed,
                max(lemma_id) AS lemma_id, max(reason) AS reason, sum(users)::INTEGER AS users
            FROM part_spellings GROUP BY ALL
        ), shared AS (
            SELECT key, max(users) < $least AND sum(users) >= $least AS only_together
            FROM summed GROUP BY 1 HAVING count(*) > 1
        ), placed AS MATERIALIZED (
            -- Merged under a rare spelling, a name would carry that spelling into shared pages. Apart, each stays rare.
            SELECT *, synset < 0 AND given IS NULL AND only_together AS apart, if(apart, spelling, key) AS item,
                only_together IS NOT NULL AND NOT apart AS one_of_several
            FROM summed LEFT JOIN shared USING (key) LEFT JOIN given_names USING (key)
        ), most_used AS (
            SELECT item, typed AS usual FROM placed WHERE one_of_several AND synset < 0
            QUALIFY row_number() OVER (PARTITION BY item ORDER BY users DESC, typed) = 1
        )
        SELECT spelling, key, item, synset, typed, reason, users, kind_synset, one_of_several,
            CASE WHEN synset < 0 THEN coalesce(given, usual, typed)
                WHEN {letters("lemma")} <> {letters("typed")} THEN lemma ELSE typed END AS keyword
        FROM placed LEFT JOIN most_used USING (item) LEFT JOIN lemmas USING (lemma_id) LEFT JOIN name_kinds USING (key)
        """,
        {"least": build.settings.min_users},
    )


def letters(column: str) -> str:
    """SQL for a spelling without its accents, spaces and inner punctuation."""
    return f"translate(strip_accents({column}), '-''’.&/ ', '')"


def _spell(lemma_ids: np.ndarray, shard: Shard) -> pl.DataFrame:
    typed, spans = load_typed(shard.part, shard.tokens.words), shard.part["read"]
    item, row = spans["item"].to_numpy() * _SCRAMBLE, spans["row"].to_numpy()
    # Text is made once for each variant. Variants also differ in the punctuation after them.
    as_typed = hash_runs(hash_texts(typed.pieces["typed"]), typed.piece, *bounds(spans))
    variants = Keys(as_typed + item + (row.astype(np.uint64) << np.uint64(32)))
    examples = variants.firsts
    texts = typed.text(spans[examples])
    spellings = Keys(hash_texts(texts).value + item[examples])
    number = spellings.numbers[variants.numbers]
    shard.part["spelt"] = spans.select("first", "length", "reason").with_columns(number=number)
    places, users = shard.users(spans["first"].to_numpy(), number)
    lemma_id, reason = np.full(len(spellings), -1, np.int32), np.zeros(len(spellings), np.uint8)
    np.maximum.at(lemma_id, spellings.numbers, lemma_ids[row[examples]])
    np.maximum.at(reason, number, spans["reason"].to_numpy())
    found = spans.select("item", "synset")[places].with_row_index("number")
    return found.with_columns(
        spelling=spellings.distinct, typed=texts.gather(spellings.firsts), lemma_id=lemma_id, reason=reason, users=users
    )
