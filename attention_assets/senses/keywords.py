"""From spellings to keywords: the text that each goes by, its users, and which are blocked."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from attention_assets.overrides import Overrides
from attention_assets.senses.attention_text import qualified, with_attentions
from attention_assets.senses.corrections import keys_of, unmatched
from attention_assets.senses.deciding import Decided
from attention_assets.senses.hashing import hash_texts
from attention_assets.senses.log import Log
from attention_assets.senses.spellings import find_spellings, letters
from attention_assets.text import normalise
from attention_assets.wordnet.lexicon import load_lexicon


@dataclass(frozen=True)
class Keywords:
    spans: pl.DataFrame
    """first, length, reason and spelling (a number), sorted by first."""
    spellings: pl.DataFrame
    """As from `find_spellings`, with keyword_id."""
    keywords: pl.DataFrame
    """keyword_id, attention, keyword, synset and kind_synset (numbers, or -1), and users."""


def list_keywords(decided: Decided, overrides: Overrides, min_users: int) -> tuple[Keywords, list[str]]:
    """Also the notes on `blocked_keywords`."""
    log = decided.scene.log
    spans, spellings = find_spellings(decided, [*overrides.names], min_users)
    found = _listed(log, spans, spellings, min_users)
    if not overrides.blocked_keywords:
        return found, []
    blocked, matched = _blocked(found, overrides.blocked_keywords)
    spans, spellings = (frame.filter(~pl.col("spelling").is_in(blocked.implode())) for frame in (spans, spellings))
    return _listed(log, spans, spellings, min_users), unmatched("blocked_keywords", matched)


def _listed(log: Log, spans: pl.DataFrame, spellings: pl.DataFrame, min_users: int) -> Keywords:
    lexicon = load_lexicon()
    item_of = np.zeros(spellings["spelling"].to_numpy().max(initial=0) + 1, np.int32)
    item_of[spellings["spelling"].to_numpy()] = spellings["item"].to_numpy()
    users = log.users(spans["first"].to_numpy(), item_of[spans["spelling"].to_numpy()], int(item_of.max()) + 1)
    # A keyword goes by text that is in its queries: `shoe` is in `shoes`, but `baby` is not in `babies`.
    is_name = pl.col("item") >= len(lexicon)
    as_base = is_name | pl.col("typed").str.starts_with(pl.col("keyword"))
    keywords = (
        spellings.sort(pl.col("users") >= min_users, as_base, descending=True, maintain_order=True)
        .unique("item", keep="first")
        .select(
            *("item", "kind_synset"),
            keyword=pl.when(as_base).then("keyword").otherwise("typed"),
            synset=pl.when(is_name).then(-1).otherwise("item"),
            typed_by="users",
        )
    )
    keywords = keywords.with_columns(users=users[keywords["item"].to_numpy()])
    # Where no one synonym has enough users, WordNet's own first word for the sense gives none of them away.
    rare = ~is_name & (pl.col("typed_by") < min_users) & (pl.col("users") >= min_users)
    own_word = pl.lit(pl.Series(lexicon.names)).gather("synset").str.head(-5).str.replace_all("_", " ")
    keywords = with_attentions(keywords.with_columns(text=pl.when(rare).then(own_word).otherwise("keyword")), min_users)
    keywords = keywords.sort("attention").with_columns(keyword_id=pl.int_range(pl.len(), dtype=pl.Int32))
    spellings = spellings.join(keywords.select("item", "keyword_id"), on="item", maintain_order="left")
    return Keywords(spans, spellings, keywords)


def _blocked(found: Keywords, entries: list[str]) -> tuple[pl.Series, np.ndarray]:
    """The spellings that the entries block, and which entries block any."""
    lexicon, spellings, keywords = load_lexicon(), found.spellings, found.keywords
    typed, base = (hash_texts(text).value for text in spellings.select(letters(pl.col("typed", "keyword"))))
    blocked = []
    for entry, key in zip(map(normalise, entries), keys_of(entries), strict=True):
        # The qualified text counts even while the keyword goes without it.
        near = keywords.filter(pl.col("text") == entry.split(" (")[0]).select("keyword_id", "text", "synset")
        whole = [number for number, text, synset in near.iter_rows() if qualified(lexicon, text, synset) == entry]
        whole += keywords.filter(pl.col("attention") == entry)["keyword_id"].to_list()
        spelt = spellings.filter((typed == key) | (base == key))
        whole += spelt.filter(pl.col("item") >= len(lexicon))["keyword_id"].to_list()
        blocked.append(pl.concat([spelt, spellings.filter(pl.col("keyword_id").is_in(whole))])["spelling"])
    return pl.concat(blocked), np.array([len(part) > 0 for part in blocked])
