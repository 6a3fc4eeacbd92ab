"""The final sense of each WordNet span: the word's usual one in this log, unless its query says otherwise."""

import numpy as np
import polars as pl

from attention_assets.language.tokens import Tokens
from attention_assets.stages.keywords.context import prior_scores, role_scores
from attention_assets.stages.keywords.layout import Reason
from attention_assets.stages.keywords.scores import SenseScores
from attention_assets.stages.keywords.spans import roles

STICKINESS = 0.5
"""The margin that a query needs to move a word off its usual sense. A word scattered over senses helps no topic."""


class Chooser:
    def __init__(self, scores: SenseScores, method: str) -> None:
        self._terms, self._method = (terms := scores.terms), method
        self._scores, by_prior = scores.log_odds + role_scores(terms), prior_scores(terms) + role_scores(terms)
        self._scores[:, terms.best(scores.log_odds)] += STICKINESS
        self._best, usual = (np.array([terms.best(row) for row in rows], np.int32) for rows in (self._scores, by_prior))
        self._reasons = np.where(self._best == usual, Reason.USUAL_SENSE, Reason.USE_IN_THE_LOG).astype(np.uint8)

    def choose(self, tokens: Tokens, spans: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
        """first, length, reason, synset and row (of `terms.senses`) for each span. `own` is as `tag` gives it."""
        terms, term = self._terms, spans["term"].to_numpy()
        at, own_row, support = self._own_choices(tokens, spans, own)
        if self._method == "context":
            role = roles(tokens, spans)
            row, reason = self._best[role, term], self._reasons[role, term]
            moves = self._scores[role[at], own_row] + support > self._scores[role[at], row[at]]
            moves &= own_row != row[at]
            row[at[moves]], reason[at[moves]] = own_row[moves], Reason.REST_OF_THE_QUERY
        else:
            row = terms.starts[term]
            row[at] = own_row
            reason = np.full(len(row), Reason.SPANNING_TREE if self._method == "tree" else Reason.FIRST_SENSE, np.uint8)
        reason[(np.diff(terms.starts) == 1)[term]] = Reason.ONLY_SENSE
        return spans.select("first", "length").with_columns(
            reason=reason, synset=terms.senses["synset"].to_numpy()[row], row=row
        )

    def _own_choices(self, tokens: Tokens, spans: pl.DataFrame, own: pl.DataFrame) -> tuple[np.ndarray, ...]:
        """The spans for which the query alone chose a sense: their index, that sense's row, and its support."""
        concerned = np.bincount(own["query"].to_numpy(), minlength=len(tokens.starts)) > 0
        at = np.flatnonzero(concerned[tokens.query[spans["first"].to_numpy()]])
        first = spans["first"].to_numpy()[at]
        places = pl.DataFrame({"at": at, "query": tokens.query[first], "first_word": tokens.position[first]})
        found = places.join(own, on=["query", "first_word"])
        row = self._terms.rows(spans["term"].gather(found["at"]).to_numpy(), found["synset"].to_numpy())
        found = found.with_columns(row=row).filter(row >= 0)
        # The parts of a hyphenated word share their position, and so may share a choice.
        found = found.sort("at", "support", "row").unique("at", keep="last", maintain_order=True)
        return tuple(found[name].to_numpy() for name in ("at", "row", "support"))
