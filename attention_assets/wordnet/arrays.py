"""Reading all of WordNet through NLTK, once, into the arrays behind a `Lexicon`."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from attention_assets.wordnet.locate import nltk_wordnet

PARTS_OF_SPEECH = "nvar"


def read_arrays() -> dict[str, np.ndarray]:
    wordnet = nltk_wordnet()
    synsets = sorted(wordnet.all_synsets(), key=lambda synset: synset.name())
    number = {(_part(synset.pos()), synset.offset()): at for at, synset in enumerate(synsets)}

    def numbers(found: Iterable[Any]) -> list[int]:
        return sorted({number[_part(synset.pos()), synset.offset()] for synset in found})

    hypernyms = [numbers(synset.hypernyms() + synset.instance_hypernyms()) for synset in synsets]

    @cache
    def level(at: int) -> int:
        return 1 + max(map(level, hypernyms[at]), default=0)

    # NLTK has no public way to list every pointer, a lemma's senses without morphology, or the exceptions.
    related: list[set[int]] = [set() for _ in synsets]
    for at, synset in enumerate(synsets):
        for pointers in [*synset._pointers.values(), *synset._lemma_pointers.values()]:
            for other in {number[_part(pos), offset] for pos, offset, *_ in pointers} - {at}:
                related[at].add(other)
                related[other].add(at)
    offsets = wordnet._lemma_pos_offset_map
    words = sorted((word for word in offsets if offsets[word]), key=_spaced)
    senses = [[(word, part, at) for part in PARTS_OF_SPEECH for at in offsets[word].get(part, [])] for word in words]
    counts = _tag_counts(wordnet)
    exceptions = [
        "\t".join([part, form, *bases])
        for part in PARTS_OF_SPEECH
        for form, bases in sorted(wordnet._exception_map[part].items())
    ]
    return {
        "names": _lines(synset.name() for synset in synsets),
        "pos": np.array([_part(synset.pos()) for synset in synsets]),
        "lexnames": _lines(synset.lexname() for synset in synsets),
        "glosses": _lines(synset.definition() for synset in synsets),
        "examples": _lines("; ".join(synset.examples()) for synset in synsets),
        "lemmas": _lines(_spaced("\t".join(synset.lemma_names())) for synset in synsets),
        "is_instance": np.array([bool(synset.instance_hypernyms()) for synset in synsets]),
        "level": np.array([level(at) if s.pos() == "n" else 0 for at, s in enumerate(synsets)], np.int32),
        "words": _lines(map(_spaced, words)),
        "counts": np.array([counts[sense] for row in senses for sense in row], np.int32),
        "exceptions": _lines(map(_spaced, exceptions)),
        **_rows("hypernyms", hypernyms),
        **_rows("relations", [sorted(others) for others in related]),
        **_rows("senses", [[number[part, offset] for _, part, offset in row] for row in senses]),
    }


def _tag_counts(wordnet: Any) -> dict[tuple[str, str, int], int]:
    counts: dict[tuple[str, str, int], int] = defaultdict(int)
    with wordnet.open("index.sense") as file:
        for line in file.read().splitlines():
            key, offset, _, count = line.split()
            word, place = key.split("%")
            counts[word, "nvara"[int(place[0]) - 1], int(offset)] += int(count)
    return counts


def _part(pos: str) -> str:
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
