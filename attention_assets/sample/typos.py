"""Misspellings of the kinds that people make."""

import random

KEY_ROWS = ["qwertyuiop", "asdfghjkl", "zxcvbnm"]
SHORTEST_WORD = 4


def misspelt(query: str, word_chance: float, variant: int) -> str:
    """The query with a slip in one word. A word and a variant always give the same slip, so common ones recur."""
    words = query.split(" ")
    places = [at for at, word in enumerate(words) if len(word) >= SHORTEST_WORD and word.isalpha()]
    if not places:
        return query
    at = places[int(word_chance * len(places))]
    word, rng = words[at], random.Random(f"{words[at]} {variant}")
    cut = rng.randrange(1, len(word) - 1)
    start, letter, rest = word[:cut], word[cut], word[cut + 1 :]
    half = len(word) // 2
    slips = {
        start + rest: 3,
        start + rest[0] + letter + rest[1:]: 2,
        start + rng.choice(_beside(letter)) + rest: 2,
        start + letter + letter + rest: 1,
        f"{word[:half]} {word[half:]}": 1 if half > 2 else 0,
    }
    slips.pop(word, None)
    if len(words) > 1 and rng.random() < 0.12:
        first = min(at, len(words) - 2)
        words[first : first + 2] = [words[first] + words[first + 1]]
    else:
        [words[at]] = rng.choices(list(slips), list(slips.values()))
    return " ".join(words)


def _beside(letter: str) -> list[str]:
    [row] = [row for row in KEY_ROWS if letter in row]
    return [key for key in row if abs(row.index(key) - row.index(letter)) == 1]
