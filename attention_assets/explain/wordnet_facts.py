"""What the warehouse holds of WordNet: hypernyms, and the senses that compete for a word."""

from collections import defaultdict

from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Row


class Hypernyms:
    """The part of the taxonomy above some synsets."""

    def __init__(self, reader: Reader, synsets: list[str]) -> None:
        self._parents: defaultdict[str, list[str]] = defaultdict(list)
        self._level = {}
        for row in reader.rows(
            """WITH RECURSIVE above AS (
                SELECT unnest($synsets::TEXT[]) AS synset UNION SELECT parent FROM above JOIN taxonomy USING (synset))
            SELECT synset, parent, level FROM taxonomy SEMI JOIN above USING (synset) ORDER BY ALL""",
            synsets=synsets,
        ):
            self._level[row["synset"]] = row["level"]
            self._parents[row["synset"]] += [row["parent"]] if row["parent"] else []

    def path(self, synset: str) -> list[str]:
        """From the top down to the synset, by the deepest parents."""
        parents = self._parents[synset]
        return [*self.path(max(parents, key=self._level.__getitem__)), synset] if parents else [synset]

    def lowest_shared(self, one: str, other: str) -> str | None:
        return max(sorted(self._above(one) & self._above(other)), key=self._level.__getitem__, default=None)

    def _above(self, synset: str) -> set[str]:
        return {synset}.union(*map(self._above, self._parents[synset]))


def rival_senses(reader: Reader, word: str) -> list[Row]:
    """Every sense of a typed word or phrase, best first."""
    return reader.rows(
        """SELECT synset AS sense, score, prior, fit, queries, gloss FROM word_senses WHERE word = $word
        ORDER BY score DESC, prior DESC, synset""",
        word=word,
    )
