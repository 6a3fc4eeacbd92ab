"""Queries that only name a site, such as `examplemart` or `www.examplemart.com`."""

import numpy as np
import polars as pl

from attention_assets.language.tokens import ADDRESS_END, join_runs, tokenise

SITE_NAME = r"^[^/]*?([^./]+)\.(?:(?:co|com|org|net|ac|gov|edu)\.[a-z]{2}|[a-z]+)(?:/|$)"
"""The name in a site's address."""


def as_site_names(queries: pl.Series) -> pl.DataFrame:
    """Each query's `letters` without the parts of a web address, and whether it `is_address`.

    >>> as_site_names(pl.Series(["www.red-pine.com", "red pine", "maps at redpine.com"])).rows()
    [('redpine', True), ('redpine', False), ('mapsatredpine', False)]
    """
    tokens = tokenise(queries)
    marks = tokens.among({"http", "https", "www", ADDRESS_END})
    sizes = np.bincount(tokens.query[~marks], minlength=len(queries))
    letters = join_runs(tokens.words.texts.gather(tokens.word[~marks]), sizes)
    words = np.bincount(tokens.query[~marks & (np.diff(tokens.position, prepend=0) > 0)], minlength=len(queries))
    is_address = (np.bincount(tokens.query[marks], minlength=len(queries)) > 0) & (sizes > 0) & (words <= 1)
    return pl.DataFrame({"letters": letters, "is_address": is_address})
