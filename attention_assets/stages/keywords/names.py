"""Learning the phrases that are names, from all the evidence together and the user's corrections."""

from functools import partial

import polars as pl

from attention_assets.stages.keywords.collocations import collocations, run_together
from attention_assets.stages.keywords.corpus import Corpus, Finder, Shard
from attention_assets.stages.keywords.corrections import Declared
from attention_assets.stages.keywords.kinds import with_kinds
from attention_assets.stages.keywords.layout import REASONS, Reason, lay_out
from attention_assets.stages.keywords.misfits import misfits
from attention_assets.stages.keywords.misspelt_names import with_misspelt_names
from attention_assets.stages.keywords.people import people
from attention_assets.stages.keywords.settings import Names, Senses
from attention_assets.stages.keywords.site_names import destinations, site_names

_RULES = {
    Reason.NO_SENSE_FITS: misfits,
    Reason.TYPED_AS_ONE_WORD: run_together,
    Reason.WORDS_KEEP_TOGETHER: collocations,
    Reason.LEADS_TO_ONE_SITE: destinations,
    Reason.READS_AS_A_PERSON: people,
    Reason.SPELLS_ITS_SITE: site_names,
}


def learn_names(corpus: Corpus) -> tuple[pl.DataFrame, list[str]]:
    """The rows of `name_phrases`, and the notes on corrections that matched nothing."""
    build = corpus.build
    declared = Declared(corpus.vocabulary.scores.terms, build.overrides)
    finders = {reason: rule(corpus) for reason, rule in _RULES.items() if build.settings[Names].learn}
    corpus.collect("part_names", partial(_standing_names, declared, finders))
    names = build.frame(
        """SELECT phrase, max(reason) AS reason, max(entry) AS entry, sum(users)::INTEGER AS users,
            sum(queries)::INTEGER AS queries
        FROM part_names GROUP BY 1 ORDER BY 1"""
    )
    notes = declared.unmatched(names["entry"].drop_nulls().to_numpy())
    names = names.join(declared.entries, on="entry", how="left", maintain_order="left")
    names = with_kinds(corpus, names.with_columns(name=pl.coalesce("name", "phrase")))
    if build.settings[Names].join_misspellings:
        names = with_misspelt_names(corpus, names)
    return names.drop("entry", "queries").with_columns(reason=REASONS.gather(names["reason"])), notes


def _standing_names(declared: Declared, finders: dict[Reason, Finder], shard: Shard) -> pl.DataFrame:
    """The phrases that a rule offers and that no rival reading displaces, with their users and distinct queries."""
    places = declared.places(shard.tokens)
    offers = {**{reason: find(shard) for reason, find in finders.items()}, Reason.OVERRIDE: places}
    runs = pl.concat(found.select("first", "length", reason=pl.lit(why, pl.UInt8)) for why, found in offers.items())
    runs = lay_out(shard, runs, shard.corpus.build.settings[Senses].keep_unknown_words)
    runs = runs.filter(pl.col("reason").is_in(list(offers)))
    runs = runs.join(places, on=["first", "length"], how="left", maintain_order="left")
    runs = runs.with_columns(hash=shard.phrase_hashes(runs), own=shard.is_own(runs))
    at, users = shard.users(runs["first"].to_numpy(), runs["hash"].to_numpy())
    counted = runs.group_by("hash").agg(pl.max("reason"), pl.max("entry"), queries=pl.sum("own"))
    return runs[at].select("hash", phrase=shard.phrases(runs[at]), users=users).join(counted, on="hash")
