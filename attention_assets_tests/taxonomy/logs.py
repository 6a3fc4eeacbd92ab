"""A small generated log of nouns that have one usual sense."""

import random

NOUNS = [
    "dog",
    "poodle",
    "beagle",
    "terrier",
    "cat",
    "guitar",
    "violin",
    "piano",
    "banana",
    "mango",
    "policeman",
    "chef",
    "dentist",
    "bicycle",
    "sedan",
]


def noun_log(seed=0, searches=120, days=4):
    rng = random.Random(seed)
    sites = [[], ["one.example"], ["two.example"], ["three.example"]]
    return [
        (
            f"u{rng.randrange(8)}",
            rng.choice(NOUNS),
            f"2024-03-{1 + n % days:02} {n // 60:02}:{n % 60:02}:00",
            *rng.choice(sites),
        )
        for n in range(searches)
    ]
