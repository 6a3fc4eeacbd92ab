"""WordNet 3.0 as arrays: quick to load, safe to share between threads, and free of NLTK once cached."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from attention_assets.wordnet.cache import cached_arrays
from attention_assets.wordnet.locate import nltk_wordnet

CACHE_NAME = "lexicon-1"
"""The number goes up whenever `_read_arrays` gives something else."""

PARTS_OF_SPEECH = "nvar"


class Rows(NamedTuple):
    """A list of numbers for each row, in compressed sparse row form."""

    indptr: np.ndarray
    indices: np.ndarray

    def of(self, row: int) -> list[int]:
        return self.indices[self.indptr[row] : self.indptr[row + 1]].tolist()


class Sense(NamedTuple):
    synset: int
    uses: int
    """How often SemCor has the word in this sense."""


class Lexicon:
    """Synsets are numbered from 0 in order of name, so the lower number breaks a tie by name.

    >>> lexicon = load_lexicon()
    >>> dog = lexicon.index["dog.n.01"]
    >>> [lexicon.names[parent] for parent in lexicon.hypernyms.of(dog)]
    ['canine.n.02', 'domestic_animal.n.01']
    >>> lexicon.lemmas(dog), lexicon.lexnames[dog], int(lexicon.level[dog])
    (['dog', 'domestic dog', 'Canis familiaris'], 'noun.animal', 14)
    >>> lexicon.senses("dog")[0] == Sense(dog, 42)
    True
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = dict(arrays)
        self.pos = self._arrays["pos"]
        """`n`, `v`, `a` or `r` for each synset. Satellites are `a` here, and `s` in their names."""
        self.is_instance = self._arrays["is_instance"]
        self.level = self._arrays["level"]
        """1 for `entity`, and 1 + its deepest parent's for any other noun. 0 for other parts of speech."""
        self.hypernyms = self._rows("hypernyms")
        """Each synset's parents, instance hypernyms included, sorted."""
        self.relations = self._rows("relations")
        """Each synset's neighbours by any relation between synsets or their lemmas, undirected and sorted."""
        self.word_senses = self._rows("senses")
        """The synsets of each of `words`: nouns, verbs, adjectives, adverbs, each in WordNet's order."""
        self.sense_uses = self._arrays["counts"]
        """The SemCor count for each of `word_senses.indices`."""

    def __len__(self) -> int:
        return len(self.pos)

    @cached_property
    def names(self) -> list[str]:
        return self._lines("names")

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def lexnames(self) -> list[str]:
        """Each synset's lexicographer file, such as `noun.animal`."""
        return self._lines("lexnames")

    @cached_property
    def glosses(self) -> list[str]:
        """Each synset's definition, without its examples."""
        return self._lines("glosses")

    @cached_property
    def examples(self) -> list[str]:
        return self._lines("examples")

    @cached_property
    def words(self) -> list[str]:
        """Every lemma, sorted, in lower case and with spaces between its words."""
        return self._lines("words")

    @cached_property
    def word_index(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    @cached_property
    def exceptions(self) -> dict[str, dict[str, list[str]]]:
        """The base forms of irregular words, by part of speech: `exceptions["n"]["mice"]`."""
        found: dict[str, dict[str, list[str]]] = {pos: {} for pos in PARTS_OF_SPEECH}
        for line in self._lines("exceptions"):
            pos, form, *bases = line.split("\t")
            found[pos][form] = bases
        return found

    def numbers(self, names: Iterable[str | None]) -> np.ndarray:
        """The number of each synset, and -1 for None."""
        return np.array([-1 if name is None else self.index[name] for name in names], np.int32)

    def lemmas(self, synset: int) -> list[str]:
        """The synset's words, with WordNet's capitals and with spaces."""
        return self.written_lemmas[synset].split("\t")

    def under(self, *ancestors: str) -> np.ndarray:
        """For each synset, whether it is one of these nouns or lies below one."""
        child = np.repeat(np.arange(len(self)), np.diff(self.hypernyms.indptr))
        found = np.zeros(len(self), bool)
        found[[self.index[name] for name in ancestors]] = True
        for _ in range(self.level.max()):
            found[child[found[self.hypernyms.indices]]] = True
        return found

    def senses(self, word: str) -> list[Sense]:
        """The senses of exactly this spelling, in the order of `word_senses`; none if it is not in `words`."""
        if (row := self.word_index.get(word)) is None:
            return []
        start, end = self.word_senses.indptr[row : row + 2].tolist()
        return list(map(Sense, self.word_senses.indices[start:end].tolist(), self.sense_uses[start:end].tolist()))

    @cached_property
    def written_lemmas(self) -> list[str]:
        """Each synset's `lemmas`, with tabs between them."""
        return self._lines("lemmas")

    def _lines(self, name: str) -> list[str]:
        return self._arrays[name].tobytes().decode().split("\n")

    def _rows(self, name: str) -> Rows:
        return Rows(self._arrays[f"{name}_indptr"], self._arrays[f"{name}_indices"])


@cache
def load_lexicon() -> Lexicon:
    """The first call on a machine reads WordNet, which takes some seconds; later ones read the cache."""
    return Lexicon(cached_arrays(CACHE_NAME, _read_arrays))


def _read_arrays() -> dict[str, np.ndarray]:
    """All of WordNet, read through NLTK into the arrays behind a `Lexicon`."""
    wordnet = nltk_wordnet()
    synsets = sorted(wordnet.all_synsets(), key=lambda synset: synset.name())
    number = {(_pos(synset.pos()), synset.offset()): at for at, synset in enumerate(synsets)}

    def numbers(found: Iterable[Any]) -> list[int]:
        return sorted({number[_pos(synset.pos()), synset.offset()] for synset in found})

    hypernyms = [numbers(synset.hypernyms() + synset.instance_hypernyms()) for synset in synsets]

    # NLTK has no public way to list every pointer, a lemma's senses without morphology, or the exceptions.
    related: list[set[int]] = [set() for _ in synsets]
    for at, synset in enumerate(synsets):
        for pointers in [*synset._pointers.values(), *synset._lemma_pointers.values()]:
            for other in {number[_pos(pos), offset] for pos, offset, *_ in pointers} - {at}:
                related[at].add(other)
                related[other].add(at)
    offsets = wordnet._lemma_pos_offset_map
    words = sorted((word for word in offsets if offsets[word]), key=_spaced)
    senses = [[(word, pos, at) for pos in PARTS_OF_SPEECH for at in offsets[word].get(pos, [])] for word in words]
    counts = _tag_counts(wordnet)
    exceptions = [
        "\t".join([pos, form, *bases])
        for pos in PARTS_OF_SPEECH
        for form, bases in sorted(wordnet._exception_map[pos].items())
    ]
    return {
        "names": _lines(synset.name() for synset in synsets),
        "pos": np.array([_pos(synset.pos()) for synset in synsets]),
        "lexnames": _lines(synset.lexname() for synset in synsets),
        "glosses": _lines(synset.definition() for synset in synsets),
        "examples": _lines("; ".join(synset.examples()) for synset in synsets),
        "lemmas": _lines(_spaced("\t".join(synset.lemma_names())) for synset in synsets),
        "is_instance": np.array([bool(synset.instance_hypernyms()) for synset in synsets]),
        "level": synset_levels(hypernyms, [synset.pos() == "n" for synset in synsets]),
        "words": _lines(map(_spaced, words)),
        "counts": np.array([counts[sense] for row in senses for sense in row], np.int32),
        "exceptions": _lines(map(_spaced, exceptions)),
        **_rows("hypernyms", hypernyms),
        **_rows("relations", [sorted(others) for others in related]),
        **_rows("senses", [[number[pos, offset] for _, pos, offset in row] for row in senses]),
    }


def synset_levels(hypernyms: list[list[int]], is_noun: list[bool]) -> np.ndarray:
    """Each noun's level in the taxonomy, and 0 for other synsets. Thesis, section 5.2.3.

        level(y) = 1 + the largest level of y's parents, so the root has level 1

    >>> synset_levels([[], [0], [0, 1], []], [True, True, True, False]).tolist()
    [1, 2, 3, 0]
    """

    @cache
    def level(at: int) -> int:
        return 1 + max(map(level, hypernyms[at]), default=0)

    return np.array([level(at) if noun else 0 for at, noun in enumerate(is_noun)], np.int32)


def _tag_counts(wordnet: Any) -> dict[tuple[str, str, int], int]:
    """SemCor's count for each word, part of speech and synset offset."""
    counts: dict[tuple[str, str, int], int] = defaultdict(int)
    with wordnet.open("index.sense") as file:
        for line in file.read().splitlines():
            key, offset, _, count = line.split()
            word, place = key.split("%")
            counts[word, "nvara"[int(place[0]) - 1], int(offset)] += int(count)
    return counts


def _pos(pos: str) -> str:
    """A satellite counts as an adjective."""
    return "a" if pos == "s" else pos


def _spaced(text: str) -> str:
    return text.replace("_", " ")


def _lines(texts: Iterable[str]) -> np.ndarray:
    return np.frombuffer("\n".join(texts).encode(), np.uint8)


def _rows(name: str, rows: list[list[int]]) -> dict[str, np.ndarray]:
    return {
        f"{name}_indptr": np.cumsum([0, *map(len, rows)]).astype(np.int32),
        f"{name}_indices": np.array([item for row in rows for item in row], np.int32),
    }
