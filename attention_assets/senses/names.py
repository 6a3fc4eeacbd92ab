"""Reading every query as names and WordNet terms, by all the evidence for names together."""

import numpy as np
import polars as pl

from attention_assets.language.tokens import ADDRESS_END
from attention_assets.senses.collocations import collocations, run_together
from attention_assets.senses.layout import Layout, Reason
from attention_assets.senses.people import people
from attention_assets.senses.scene import Finder, Scene, Survey, bounds
from attention_assets.senses.site_names import destinations, site_names

LONGEST_ADDRESS = 4

_RULES = {
    Reason.TYPED_AS_ONE_WORD: run_together,
    Reason.WORDS_KEEP_TOGETHER: collocations,
    Reason.LEADS_TO_ONE_SITE: destinations,
    Reason.READS_AS_A_PERSON: people,
    Reason.SPELLS_ITS_SITE: site_names,
}


def single_tokens(marked: np.ndarray) -> pl.DataFrame:
    first = np.flatnonzero(marked).astype(np.int32)
    return pl.DataFrame({"first": first, "length": np.ones_like(first)})


def learn_names(survey: Survey) -> dict[Reason, Finder]:
    return {reason: rule(survey) for reason, rule in _RULES.items()}


def offer_learnt_names(layout: Layout, scene: Scene, learnt: dict[Reason, Finder]) -> None:
    """From the weakest evidence to the strongest."""
    layout.offer(single_tokens(scene.trait("doubtful")[scene.term]), Reason.NO_SENSE_FITS)
    _offer_addresses(layout, scene)
    for reason, find in learnt.items():
        layout.offer(find(scene), reason)


def _offer_addresses(layout: Layout, scene: Scene) -> None:
    tokens = scene.tokens
    named = single_tokens(tokens.before(tokens.among({ADDRESS_END})) & ~tokens.among({"www", ADDRESS_END}))
    last, _ = bounds(named)
    term = scene.survey.word_term[tokens.word[last]]
    layout.offer(named, Reason.WEB_ADDRESS, np.where(scene.trait("brand")[term], term, -1))
    # `red pine.com` is one address with a space in it; `login redpine.com` is not.
    first = tokens.starts[tokens.query[last]]
    first = first + tokens.among({"www", "http"})[first]
    spaced = pl.DataFrame({"first": first, "length": last + 1 - first})
    spaced = spaced.filter(scene.trait("common")[term] | scene.trait("place")[term])
    layout.offer(spaced.filter(pl.col("length").is_between(2, LONGEST_ADDRESS)), Reason.WEB_ADDRESS)
