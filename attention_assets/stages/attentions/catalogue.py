"""The table `attentions` while it is being made: every attention, and the first filter that it failed."""

import numpy as np
import polars as pl

from attention_assets.engine.step import Build
from attention_assets.stages.attentions.tables import ATTENTIONS
from attention_assets.stages.profiles.searches import by_keyword


class Catalogue:
    """Arrays have an entry for each attention_id. It needs the view `supplied`, and makes `numbered_attentions`."""

    def __init__(self, build: Build) -> None:
        build.db.execute(
            """CREATE TEMP TABLE numbered_attentions AS
            SELECT (row_number() OVER (ORDER BY attention) - 1)::INTEGER AS attention_id, attention, keyword_id, synset,
                coalesce(searches, 0) AS searches
            FROM keywords FULL JOIN (SELECT DISTINCT attention FROM supplied) USING (attention) ORDER BY attention_id"""
        )
        self._build, self.size = build, build.value("SELECT count(*) FROM numbered_attentions")
        self.of_keyword = by_keyword(
            build, "SELECT keyword_id, attention_id FROM numbered_attentions WHERE keyword_id NOTNULL"
        )
        self.users = np.zeros(self.size, np.int32)
        self._excluded, self._reasons = np.zeros(self.size, np.uint8), list[str | None]([None])

    @property
    def is_in(self) -> np.ndarray:
        """It has passed every filter so far."""
        return self._excluded == 0

    def column(self, name: str) -> pl.Series:
        return self._build.frame(f"SELECT {name} FROM numbered_attentions").to_series().rechunk()

    def keep(self, passed: np.ndarray, reason: str) -> None:
        """Exclude the others for this reason, unless they are out already."""
        failed = self.is_in & ~passed
        self._excluded[failed] = len(self._reasons)
        self._reasons.append(reason)
        if failed.any() and not self.is_in.any():
            self._build.notes.append(f"No attention enters the co-occurrence network. The last to go: {reason}.")

    def write(self) -> None:
        found = pl.DataFrame({"users": self.users, "reason": self._excluded})
        self._build.db.register("findings", found.to_arrow())
        self._build.insert(
            ATTENTIONS,
            """SELECT * EXCLUDE (reason), ($reasons::VARCHAR[])[reason + 1] AS excluded
            FROM numbered_attentions POSITIONAL JOIN findings""",
            reasons=self._reasons,
        )
