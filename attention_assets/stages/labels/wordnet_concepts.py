"""WordNet's nouns as a knowledge base: their domains, their readable names, and which of them say nothing."""

from collections import Counter
from functools import cache

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.stages.labels.knowledge import KnowledgeBase
from attention_assets.wordnet.lexicon import Lexicon

LEAST_INFORMATION = 0.405
"""`artifact`, `act`, `location` and `social group` fall below this; `person`, `food` and `animal` do not."""
FILING_HEADS = [
    "action.n.01",
    "activity.n.01",
    "change.n.03",
    "condition.n.01",
    "content.n.05",
    "happening.n.01",
    "instrumentality.n.03",
    "message.n.02",
    "natural_object.n.01",
    "process.n.02",
    "property.n.02",
    "quality.n.01",
    "substance.n.01",
    "unit.n.03",
]
"""As narrow as `person` by that measure, but only headings under which WordNet files unlike things."""


@cache
def from_wordnet(lexicon: Lexicon) -> tuple[KnowledgeBase, pl.DataFrame]:
    """WordNet's nouns, named as synsets, and the one `domain` of each `concept`: its lexicographer file."""
    nouns = np.flatnonzero(lexicon.pos == "n")
    indptr, indices = lexicon.hypernyms
    parents = sparse.csr_array((np.ones(len(indices), bool), indices, indptr), shape=(len(lexicon), len(lexicon)))
    knowledge = KnowledgeBase(pl.Series(lexicon.names).gather(nouns), parents[nouns][:, nouns], lexicon.level[nouns])
    domains = pl.Series(lexicon.lexnames).gather(nouns)
    return knowledge, pl.DataFrame({"concept": np.arange(len(nouns)), "domain": domains})


def too_broad(knowledge: KnowledgeBase) -> np.ndarray:
    return (knowledge.information < LEAST_INFORMATION) | knowledge.names.is_in(FILING_HEADS).to_numpy()


def readable_names(lexicon: Lexicon, synsets: list[str]) -> list[str]:
    """Unique text for each synset: its first word, with a hint where it shares that word and is not its first sense.

    >>> from attention_assets.wordnet.lexicon import load_lexicon
    >>> readable_names(load_lexicon(), ["plant.n.01", "plant.n.02", "motor_vehicle.n.01"])
    ['plant', 'plant (organism)', 'motor vehicle']
    """
    numbers = [lexicon.index[synset] for synset in synsets]
    words = [lexicon.lemmas(number)[0] for number in numbers]
    kinds = [lexicon.lemmas([*lexicon.hypernyms.of(number), number][0])[0] for number in numbers]
    names = words
    for hints in (kinds, synsets):
        uses = Counter(name.lower() for name in names)
        names = [
            name if uses[name.lower()] == 1 or synset.endswith(".01") else f"{word} ({hint})"
            for name, word, hint, synset in zip(names, words, hints, synsets, strict=True)
        ]
    return names
