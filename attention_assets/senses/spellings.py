"""How each sense and name was typed. An `item` is a synset's number or, beyond those, a name's."""

import numpy as np
import polars as pl

from attention_assets.senses.corrections import keys_of
from attention_assets.senses.deciding import Decided
from attention_assets.senses.hashing import hash_runs, hash_texts, number_hashes
from attention_assets.senses.scene import bounds
from attention_assets.senses.tokens import Tokens, expand
from attention_assets.text import normalise
from attention_assets.wordnet.lexicon import load_lexicon


def find_spellings(decided: Decided, declared: list[str], min_users: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The spans, each with the number of its spelling; and the spellings, the most used first.

    A spelling has its item, its text as `typed`, its base form as `keyword`, its users, and a name's `kind_synset`.
    """
    tokens, senses = decided.scene.tokens, decided.scene.beliefs.terms.senses
    columns = ["first", "length", "reason"]
    names = decided.names.select(*columns, item=pl.col("name") + len(load_lexicon()), row=pl.lit(-1, pl.Int32))
    spans = decided.senses.select(*columns, item="synset", row="row").merge_sorted(names, "first")
    hashes = hash_runs(hash_texts(tokens.pieces), tokens.piece, *bounds(spans))
    hashes += spans["item"].to_numpy().astype(np.uint64)
    variant = number_hashes(hashes)[0]
    # Variants are numbered as they first appear, and differ in the punctuation after them too.
    examples = spans.filter(np.diff(np.maximum.accumulate(variant), prepend=np.int32(-1)) > 0)
    variants = examples.select("item").with_columns(
        typed=_typed(tokens, examples), lemma=senses["lemma"].extend_constant(None, 1).gather(examples["row"])
    )
    variants = variants.with_columns(spelling=pl.struct("item", "typed").rank("dense").cast(pl.Int32) - 1)
    spans = spans.select(columns).with_columns(spelling=variants["spelling"].gather(variant))
    spellings = variants.sort("spelling", "lemma").unique("spelling", keep="last", maintain_order=True)
    users = decided.scene.log.users(spans["first"].to_numpy(), spans["spelling"].to_numpy(), spellings.height)
    spellings = spellings.with_columns(users=users).sort("users", "typed", descending=[True, False])
    return spans, _with_keywords(spellings, decided, declared, min_users)


def letters(text: pl.Expr) -> pl.Expr:
    """A spelling without its spaces and inner punctuation."""
    return text.str.replace_all(r"[-'’.&/ ]", "")


def _typed(tokens: Tokens, runs: pl.DataFrame) -> pl.Series:
    run, token = expand(*bounds(runs))
    last = np.diff(run, append=-1) != 0
    pieces = tokens.pieces.gather(tokens.piece[token])
    pieces = tokens.bare_pieces.gather(tokens.piece[token]).zip_with(pl.Series(last), pieces)
    joined = pl.DataFrame({"run": run, "piece": pieces}).group_by("run", maintain_order=True)
    return joined.agg(pl.col("piece").str.join())["piece"]


def _with_keywords(spellings: pl.DataFrame, decided: Decided, declared: list[str], min_users: int) -> pl.DataFrame:
    synsets, item, users = len(load_lexicon()), pl.col("item"), pl.col("users")
    texts = dict(zip(keys_of(declared), map(normalise, declared), strict=True))
    numbers = np.flatnonzero(np.isin(decided.name_keys, np.array([*texts], np.uint64)))
    given = {int(number) + synsets: texts[decided.name_keys[number]] for number in numbers}
    spellings = spellings.with_columns(
        given=item.replace_strict(given, default=None, return_dtype=pl.String),
        kind_synset=pl.lit(pl.Series(np.append(decided.name_kinds, -1))).gather((item - synsets).clip(-1)),
    )
    # Merged under a rare spelling, a name would carry that spelling into shared pages. Apart, each stays rare.
    only_together = (users.max().over("item") < min_users) & (users.sum().over("item") >= min_users)
    apart = (item >= synsets) & pl.col("given").is_null() & only_together
    own_item = pl.col("spelling") + synsets + len(decided.name_keys)
    spellings = spellings.with_columns(item=pl.when(apart).then(own_item).otherwise(item))
    keyword = (
        pl.when(item >= synsets)
        .then(pl.coalesce("given", pl.col("typed").first().over("item")))
        .when(letters(pl.col("lemma")) != letters(pl.col("typed")))
        .then("lemma")
        .otherwise("typed")
    )
    return spellings.with_columns(keyword=keyword).drop("given", "lemma")
