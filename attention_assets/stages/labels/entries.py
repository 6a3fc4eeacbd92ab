"""Where each attention enters the knowledge base."""

import polars as pl

from attention_assets.engine.step import Build
from attention_assets.wordnet.lexicon import Lexicon

LEAST_NOUN_SHARE = 1 / 3
"""Where fewer supplied items are nouns, those that seem to be are names, such as a band called Queen."""


def knowledge_base_entries(build: Build) -> pl.DataFrame:
    """`attention_id`, `name` and `reason`. The exact text wins; then letter case and a sense's hint are ignored."""
    return build.frame("""
        WITH listed AS (SELECT child AS name FROM knowledge_base UNION SELECT parent FROM knowledge_base),
        spellings AS (
            SELECT attention_id, attention, attention AS spelling FROM attentions
            UNION ALL
            SELECT attention_id, attentions.attention, keyword FROM attentions JOIN keywords USING (keyword_id))
        SELECT attention_id, first(name ORDER BY name <> attention, spelling <> attention, name) AS name,
               'knowledge base' AS reason
        FROM spellings JOIN listed ON lower(name) = lower(spelling) GROUP BY attention_id""")


def wordnet_entries(build: Build, lexicon: Lexicon) -> pl.DataFrame:
    """`attention_id`, `name` and `reason`, where the name is a synset."""
    from_log = build.frame("""
        SELECT attention_id, coalesce(synset, kind_synset) AS name,
               if(synset IS NULL, 'kind of name', 'sense') AS reason
        FROM attentions LEFT JOIN names USING (keyword_id) WHERE coalesce(synset, kind_synset) IS NOT NULL""")
    items = build.frame("SELECT attention_id, lower(attention) AS word FROM attentions WHERE keyword_id IS NULL")
    known = items.filter(pl.col("word").is_in(lexicon.words)) if items.height else items
    senses = pl.Series([lexicon.names[lexicon.senses(word)[0].synset] for word in known["word"]], dtype=pl.String)
    nouns = known.select("attention_id", name=senses, reason=pl.lit("first sense")).filter(
        senses.str.contains(r"\.n\.")
    )
    if nouns.height >= LEAST_NOUN_SHARE * items.height:
        return pl.concat([from_log, nouns])
    build.notes.append("Supplied items get no labels, as few are WordNet nouns; list them in knowledge-base.csv.")
    return from_log
