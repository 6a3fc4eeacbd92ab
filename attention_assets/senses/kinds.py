"""What is left of ordinary words in and around a name: the words that keep their sense, and the name's kind."""

import numpy as np
import polars as pl

from attention_assets.senses.layout import Reason
from attention_assets.senses.scene import Scene, bounds
from attention_assets.senses.spans import numbers_in
from attention_assets.wordnet.lexicon import load_lexicon

ESTABLISHED_USERS = 3
"""With fewer users a name tells little, and the words in it are all there is to learn from."""
KIND_NAMES = 3
"""A word says what kind of thing a name is only if it heads so many names."""
USUAL_FOLLOWER = 0.3
ORGANISATION = "organization.n.01"
NAMED_THINGS = (
    *(ORGANISATION, "body.n.02", "region.n.03", "building.n.01", "establishment.n.04", "facility.n.01"),
    *("geological_formation.n.01", "body_of_water.n.01", "print_media.n.01"),
)
"""The things whose names tend to say what they are."""


def literal_words(scene: Scene, names: pl.DataFrame) -> pl.DataFrame:
    """The spans inside names that mean what they say, like `airlines` in an airline's name; and which are `head`.

    `names` has first, length, reason, name (a number) and users.
    """
    names = names.filter(pl.col("length") > 1, ~pl.col("reason").is_in([Reason.OVERRIDE, Reason.READS_AS_A_PERSON]))
    inner = scene.spans.join_asof(names.rename({"first": "start", "length": "size"}), left_on="first", right_on="start")
    inner = inner.filter(
        pl.col("first") + pl.col("length") <= pl.col("start") + pl.col("size"), pl.col("length") < pl.col("size")
    )
    first, length = bounds(inner)
    term, trait, tokens = inner["term"].to_numpy(), scene.beliefs.trait, scene.tokens
    start, size = inner["start"].to_numpy(), inner["size"].to_numpy()
    before_of = tokens.before(tokens.among({"of"}))[first + length - 1]
    head = before_of | (first + length == start + size) & ~tokens.after(tokens.among({"of"}))[first]
    head &= trait("common")[term] & trait("noun")[term]
    count = len(scene.beliefs.terms.forms)
    everywhere = np.bincount(scene.spans["term"].to_numpy(), minlength=count)
    free = (2 * np.bincount(term, minlength=count) < everywhere)[term]
    heads = np.bincount(inner.filter(head).unique(["term", "name"])["term"].to_numpy(), minlength=count)[term]
    after_a_name = ~trait("common")[scene.term[first - 1]] & tokens.is_content[tokens.word[first - 1]] & ~before_of
    synset = trait("synset")[term]
    named_thing = load_lexicon().under(*NAMED_THINGS)[synset] & ~trait("plural")[term]
    kind = (
        head & free & (heads >= KIND_NAMES) & (load_lexicon().under(ORGANISATION)[synset] | named_thing & after_a_name)
    )
    rare = inner["users"].to_numpy() < ESTABLISHED_USERS
    literal = rare & (head | trait("common")[term] & (trait("fit")[term] >= 1)) | trait("place")[term]
    return inner.with_columns(head=kind).filter(kind | free & literal).select("first", "length", "term", "name", "head")


def kinds(scene: Scene, names: pl.DataFrame, literal: pl.DataFrame, count: int) -> np.ndarray:
    """For each name a noun synset, or -1: its head word, else what keeps following it, else a person if it reads so."""
    index, trait, tokens = load_lexicon().index, scene.beliefs.trait, scene.tokens
    found = np.full(count, -1, np.int32)
    found[names.filter(pl.col("reason") == Reason.READS_AS_A_PERSON)["name"].to_numpy()] = index["person.n.01"]
    heads = literal.filter("head").with_columns(synset=trait("synset")[literal.filter("head")["term"].to_numpy()])
    # A name that a state keeps following is a place.
    says = np.where(trait("state"), index["geographical_area.n.01"], -1)
    head_terms = heads["term"].to_numpy()
    says[head_terms] = trait("synset")[head_terms]
    first, length = bounds(names)
    followed = names.with_columns(next=np.minimum(first + length, len(tokens.word) - 1)).filter(
        tokens.room[first] > length
    )
    followed = followed.with_columns(synset=says[scene.term[followed["next"].to_numpy()]]).filter(pl.col("synset") >= 0)
    pairs = followed.select("name", "synset", "users").unique()
    pair = numbers_in(*(part.select(pl.struct("name", "synset")).to_series() for part in (pairs, followed)))
    pairs = pairs.with_columns(together=scene.log.users(followed["first"].to_numpy(), pair, pairs.height))
    usual = pairs.filter(pl.col("together") >= 2, pl.col("together") >= USUAL_FOLLOWER * pl.col("users"))
    for evidence in (usual.sort("together", "synset"), heads.sort("synset")):
        best = evidence.unique("name", keep="last")
        found[best["name"].to_numpy()] = best["synset"].to_numpy()
    return found
