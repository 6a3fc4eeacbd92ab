"""What is left of ordinary words in and around a name: the words that keep their sense, and the name's kind.

Both start from each part's frame `names`, which has first, length, reason and key, and from the table `name_users`.
"""

import numpy as np
import polars as pl

from attention_assets.numerics.hashing import Keys
from attention_assets.senses.layout import Reason
from attention_assets.senses.scene import Finder, Scene, Survey, bounds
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


def count_name_users(survey: Survey) -> None:
    """The table `name_users`: key, users, and whether it ever read as a person."""

    def count(scene: Scene) -> pl.DataFrame:
        names = scene.part["names"]
        key, users = scene.users_of(names["first"].to_numpy(), names["key"].to_numpy())
        people = names.filter(pl.col("reason") == Reason.READS_AS_A_PERSON)["key"].to_numpy()
        return pl.DataFrame({"key": key, "users": users, "person": Keys(people).rows(key) >= 0})

    survey.collect("part_names", count)
    survey.build.db.execute(
        """CREATE TEMP TABLE name_users AS
        SELECT key, sum(users)::INTEGER AS users, bool_or(person) AS person FROM part_names GROUP BY 1"""
    )


def literal_words(survey: Survey) -> Finder:
    """The spans inside names that mean what they say, like `airlines` in an airline's name; and which are `head`."""
    build, trait = survey.build, survey.beliefs.trait
    survey.collect("part_inner_spans", _own_inner_spans)
    counted = build.frame(
        "SELECT term, count(*) AS spans, count(DISTINCT key) FILTER (head) AS heads FROM part_inner_spans GROUP BY 1"
    )
    inside, heads = np.zeros((2, len(survey.beliefs.occurrences)), np.int64)
    inside[counted["term"].to_numpy()], heads[counted["term"].to_numpy()] = counted["spans"], counted["heads"]
    free = 2 * inside < survey.beliefs.occurrences
    is_organisation = load_lexicon().under(ORGANISATION)[trait("synset")]
    is_named_thing = load_lexicon().under(*NAMED_THINGS)[trait("synset")] & ~trait("plural")
    established = Keys(build.frame(f"SELECT key FROM name_users WHERE users >= {ESTABLISHED_USERS}")["key"].to_numpy())

    def find(scene: Scene) -> pl.DataFrame:
        inner = scene.part["inner_spans"]
        term, key, head, after_a_name = (inner[name].to_numpy() for name in ("term", "key", "head", "after_a_name"))
        kind = head & free[term] & (heads[term] >= KIND_NAMES)
        kind &= is_organisation[term] | is_named_thing[term] & after_a_name
        rare = established.rows(key) < 0
        literal = rare & (head | trait("common")[term] & (trait("fit")[term] >= 1)) | trait("place")[term]
        return inner.with_columns(head=kind).filter(kind | free[term] & literal)

    return find


def find_kinds(survey: Survey, literal: Finder) -> None:
    """The table `name_kinds`: a name's head word, else what keeps following it, else a person if it reads so."""
    build, trait, index = survey.build, survey.beliefs.trait, load_lexicon().index

    def heads_in(scene: Scene) -> pl.DataFrame:
        heads = literal(scene).filter("head").select("key", "term").unique()
        return heads.with_columns(synset=trait("synset")[heads["term"].to_numpy()])

    survey.collect("part_heads", heads_in)
    # A name that a state keeps following is a place.
    says = np.where(trait("state"), index["geographical_area.n.01"], -1)
    head_terms = build.frame("SELECT DISTINCT term FROM part_heads")["term"].to_numpy()
    says[head_terms] = trait("synset")[head_terms]
    survey.collect("part_followers", lambda scene: _followers(scene, says))
    build.db.execute(
        """CREATE TEMP TABLE name_kinds AS
        WITH followers AS (SELECT key, synset, sum(users) AS together FROM part_followers GROUP BY ALL),
        usual AS (
            SELECT key, synset AS follower FROM followers JOIN name_users USING (key)
            WHERE together >= 2 AND together >= $share::DOUBLE * users
            QUALIFY row_number() OVER (PARTITION BY key ORDER BY together DESC, synset DESC) = 1
        )
        SELECT key, coalesce(head, follower, $person) AS kind_synset
        FROM (SELECT key, max(synset) AS head FROM part_heads GROUP BY 1)
        FULL JOIN usual USING (key) FULL JOIN (SELECT key FROM name_users WHERE person) USING (key)""",
        {"share": USUAL_FOLLOWER, "person": index["person.n.01"]},
    )


def _own_inner_spans(scene: Scene) -> pl.DataFrame:
    """Also keeps all the spans inside names, as the frame `inner_spans`."""
    names = scene.part["names"].rename({"first": "start", "length": "size"})
    names = names.filter(pl.col("size") > 1, ~pl.col("reason").is_in([Reason.OVERRIDE, Reason.READS_AS_A_PERSON]))
    inner = scene.spans.join_asof(names, left_on="first", right_on="start").filter(
        pl.col("first") + pl.col("length") <= pl.col("start") + pl.col("size"), pl.col("length") < pl.col("size")
    )
    first, length = bounds(inner)
    term, trait, tokens, of = inner["term"].to_numpy(), scene.trait, scene.tokens, scene.tokens.among({"of"})
    before_of = tokens.before(of)[first + length - 1]
    ends_it = first + length == (inner["start"] + inner["size"]).to_numpy()
    scene.part["inner_spans"] = inner = inner.select("first", "length", "term", "key").with_columns(
        head=(before_of | ends_it & ~tokens.after(of)[first]) & trait("common")[term] & trait("noun")[term],
        after_a_name=~trait("common")[scene.term[first - 1]] & tokens.is_content[first - 1] & ~before_of,
    )
    return inner.filter(scene.is_own(inner)).select("term", "key", "head")


def _followers(scene: Scene, says: np.ndarray) -> pl.DataFrame:
    """The users of each name together with each kind that the word after it `says`."""
    names = scene.part["names"]
    first, length = bounds(names)
    names = names.filter(scene.tokens.room[first] > length)
    names = names.with_columns(synset=says[scene.term[np.add(*bounds(names))]]).filter(pl.col("synset") >= 0)
    pair = names["key"].to_numpy() + names["synset"].to_numpy().astype(np.uint64)
    places, users = scene.users(names["first"].to_numpy(), pair)
    return names.select("key", "synset")[places].with_columns(users=users)
