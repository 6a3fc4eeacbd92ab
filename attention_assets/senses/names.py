"""Reading every query as names and WordNet terms, by all the evidence for names together."""

from concurrent.futures import Executor

import numpy as np
import polars as pl

from attention_assets.senses.collocations import collocations, run_together
from attention_assets.senses.layout import Layout, Reason
from attention_assets.senses.people import people
from attention_assets.senses.scene import Scene, bounds
from attention_assets.senses.site_names import destinations, site_names
from attention_assets.senses.tokens import ADDRESS_END

LONGEST_ADDRESS = 4


def single_tokens(marked: np.ndarray) -> pl.DataFrame:
    first = np.flatnonzero(marked).astype(np.int32)
    return pl.DataFrame({"first": first, "length": np.ones_like(first)})


def offer_learnt_names(layout: Layout, scene: Scene, pool: Executor) -> None:
    """From the weakest evidence to the strongest."""
    layout.offer(single_tokens(scene.beliefs.trait("doubtful")[scene.term]), Reason.NO_SENSE_FITS)
    _offer_addresses(layout, scene)
    rules = {
        Reason.TYPED_AS_ONE_WORD: run_together,
        Reason.WORDS_KEEP_TOGETHER: collocations,
        Reason.LEADS_TO_ONE_SITE: destinations,
        Reason.READS_AS_A_PERSON: people,
        Reason.SPELLS_ITS_SITE: site_names,
    }
    for reason, runs in zip(rules, pool.map(lambda rule: rule(scene), rules.values()), strict=True):
        layout.offer(runs, reason)


def _offer_addresses(layout: Layout, scene: Scene) -> None:
    tokens = scene.tokens
    named = single_tokens(tokens.before(tokens.among({ADDRESS_END})) & ~tokens.among({"www", ADDRESS_END}))
    last, _ = bounds(named)
    term = scene.word_term[tokens.word[last]]
    layout.offer(named, Reason.WEB_ADDRESS, np.where(scene.beliefs.trait("brand")[term], term, -1))
    # `red pine.com` is one address with a space in it; `login redpine.com` is not.
    first = tokens.starts[tokens.query[last]]
    first = first + tokens.among({"www", "http"})[first]
    spaced = pl.DataFrame({"first": first, "length": last + 1 - first})
    spaced = spaced.filter(scene.beliefs.trait("common")[term] | scene.beliefs.trait("place")[term])
    layout.offer(spaced.filter(pl.col("length").is_between(2, LONGEST_ADDRESS)), Reason.WEB_ADDRESS)
