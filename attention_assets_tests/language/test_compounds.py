"""An unknown word is read as the known words that spell it."""

import random

import polars as pl

from attention_assets.language.spelling import MOST_PARTS, SHORTEST_PART, Vocabulary

KNOWN = ["aaa", "aab", "abab", "baé", "bbbaa", "ab", "7", "77", "a7"]


def parts(word, most=MOST_PARTS):
    """The plain reading: the longest head whose rest can be spelt too."""
    for head in sorted(KNOWN, key=len, reverse=True) if most else []:
        if word.startswith(head) and (len(head) >= SHORTEST_PART or head.isdigit()):
            rest = parts(word[len(head) :], most - 1)
            if rest or head == word:
                return {head, *rest}
    return set()


def test_a_word_is_split_as_a_search_from_the_longest_head_would(monkeypatch):
    monkeypatch.setattr(Vocabulary, "nearest", lambda _, words: -1)
    draw = random.Random(0)
    words = sorted({"".join(draw.choices([*KNOWN, "x"], k=draw.randint(2, 6))) for _ in range(1000)} - {*KNOWN})
    read = Vocabulary(pl.Series(KNOWN)).read(pl.Series(words)).toarray()
    found = [{known for known, has in zip(KNOWN, row, strict=True) if has} for row in read]
    assert found == [*map(parts, words)]
    assert 100 < sum(map(bool, found)) < len(words) - 100
