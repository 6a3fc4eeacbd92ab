"""How the words of two queries compare, in SQL."""

import numpy as np
import polars as pl

from attention_assets.language.stopwords import STOP_WORDS
from attention_assets.numerics.hashing import bytes_of
from attention_assets.numerics.kernels import kernel

SHORTEST_RESPELT, LETTERS_PER_EDIT, MOST_EDITS = 4, 5, 3
"""A query of so many letters may be one edit from what was meant, and one more for each so many, up to a limit."""
SHORTEST_START = 5
"""A query of so many bytes is part of any query that begins with it. This serves scripts without spaces too."""

_WORD_START, _SPACE = 3, ord(" ")
_FUNCTION_WORDS = "|".join(sorted(STOP_WORDS - {"no", "not", "without"}))
_PLAIN = r"regexp_replace(strip_accents(text), '[''’]|^(?:https?://)?www[. ]|\.com$', '', 'g')"
_FORMS = rf"""SELECT text,
    regexp_replace(plain, '(\d[.,/]\d)|[^\pL\pM\pN+#]', '\1', 'g') AS letters,
    regexp_extract_all(
        regexp_replace(plain, '\b(?:{_FUNCTION_WORDS})\b|(\pL{{3}})s\b', '\1', 'g'), '[\pL\pM+#]+|\pN+') AS words,
    -- A model, a size or a sequel. 2012 and 12 are the same year.
    regexp_extract_all(regexp_replace(plain, '\b20(\d\d)\b', '\1', 'g'), '\d+|\b(?:[a-z]|[ivx]+|x+[sl])\b') AS marks
    FROM (SELECT text, {_PLAIN} AS plain FROM texts)"""


def may_be_alike(queries: pl.Series, others: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, whether `compared` might find it respelt, and whether nested or sharing a word.

    It is many times quicker, and rules out most pairs of plain texts: by their letters, and by how their words begin.

    >>> queries, others = pl.Series(["red tent", "lantren", "tent"]), pl.Series(["tents", "lantern", "boots"])
    >>> [found.tolist() for found in may_be_alike(queries, others)]
    [[False, True, False], [True, True, False]]
    """
    one, other = (texts.str.contains("[^a-z0-9 ]|^www ").to_numpy() for texts in (queries, others))
    texts = *bytes_of(queries), *bytes_of(others)
    return one | other | _have_near_letters(*texts), one | other | _begin_alike(*texts)


@kernel()
def _have_near_letters(one: np.ndarray, starts: np.ndarray, other: np.ndarray, other_starts: np.ndarray) -> np.ndarray:
    """An edit changes the counts of at most two letters."""
    found, counts = np.empty(len(starts) - 1, np.bool_), np.zeros(256, np.int16)
    for pair in range(len(found)):
        counts[:] = 0
        for at in range(starts[pair], starts[pair + 1]):
            counts[one[at]] += 1
        letters = starts[pair + 1] - starts[pair] - counts[_SPACE]
        for at in range(other_starts[pair], other_starts[pair + 1]):
            counts[other[at]] -= 1
        changed = 0
        for letter in range(_SPACE + 1, 128):
            changed += abs(counts[letter])
        found[pair] = changed <= 2 * min(letters // LETTERS_PER_EDIT + (letters == SHORTEST_RESPELT), MOST_EDITS)
    return found


@kernel()
def _begin_alike(one: np.ndarray, starts: np.ndarray, other: np.ndarray, other_starts: np.ndarray) -> np.ndarray:
    """Whether the two texts do, without their spaces, or a word or number of each."""
    found, last_pair = np.zeros(len(starts) - 1, np.bool_), np.full(32**_WORD_START, -1, np.int32)
    for pair in range(len(found)):
        head, words = _beginnings(one[starts[pair] : starts[pair + 1]])
        last_pair[words] = pair
        other_head, words = _beginnings(other[other_starts[pair] : other_starts[pair + 1]])
        found[pair] = head == other_head or (last_pair[words] == pair).any()
    return found


@kernel(inline="always")
def _beginnings(text: np.ndarray) -> tuple[int, np.ndarray]:
    """As numbers of five bits a letter."""
    words, count, size, head, letters, kind = np.zeros(len(text), np.int32), 0, 0, 0, 0, 0
    for byte in text:
        # The top bits tell a space or a digit from a letter.
        is_new, kind = byte >> 6 != kind or size == 0, byte >> 6
        if byte == _SPACE:
            size = 0
            continue
        count, size = count + is_new, 1 if is_new else size + 1
        if size <= _WORD_START:
            words[count - 1] = 32 * words[count - 1] + byte % 32
        head, letters = 32 * head + byte % 32 if letters < SHORTEST_START else head, letters + 1
    return head, words[:count]


def compared(pairs: str) -> str:
    """SQL that adds these columns to a table's distinct pairs of a `query` and an `other`.

    respelt     the other has the same letters, or mends a word that is no common one
    same_words  they differ only in order, plurals and function words
    nested      one has all the words of the other
    shares_word they have a word in common
    same_marks  they have the same numbers and sizes, or none
    other_item  each has one that the other lacks, as two sequels do
    """
    return f"""(
        WITH texts AS (SELECT query AS text FROM {pairs} UNION SELECT other FROM {pairs}),
        forms AS MATERIALIZED ({_FORMS}),
        measured AS MATERIALIZED (
            SELECT pairs.*, a.letters = b.letters AS same_letters,
                least(length(a.letters) // {LETTERS_PER_EDIT} + (length(a.letters) = {SHORTEST_RESPELT})::INT,
                    {MOST_EDITS}) AS most_edits,
                CASE WHEN a.marks = b.marks AND abs(length(a.letters) - length(b.letters)) <= most_edits
                    -- The first distance is much quicker, and counts a swap as two edits.
                    THEN CASE WHEN levenshtein(a.letters, b.letters) <= 2 * most_edits
                        THEN damerau_levenshtein(a.letters, b.letters) <= most_edits END END AS is_near,
                len(a.words) > 0 AND list_has_all(b.words, a.words) AS narrows,
                len(b.words) > 0 AND list_has_all(a.words, b.words) AS widens,
                list_sort(a.marks) = list_sort(b.marks) AS same_marks, narrows AND widens AND same_marks AS same_words,
                narrows OR widens
                    OR strlen(a.letters) >= {SHORTEST_START} AND starts_with(b.letters, a.letters)
                    OR strlen(b.letters) >= {SHORTEST_START} AND starts_with(a.letters, b.letters) AS nested,
                list_has_any(a.words, b.words) AS shares_word,
                NOT list_has_all(a.marks, b.marks) AND NOT list_has_all(b.marks, a.marks) AS other_item
            FROM {pairs} pairs JOIN forms a ON a.text = query JOIN forms b ON b.text = other),
        -- `mens shoes` is no misspelling of `womens shoes`.
        mended AS (
            SELECT DISTINCT query, other, true AS is_mended FROM (
                SELECT query, other, unnest(string_split(query, ' ')) AS word FROM measured WHERE is_near)
            WHERE length(word) >= {SHORTEST_RESPELT} AND NOT list_contains(string_split(other, ' '), word)
                AND word NOT IN (SELECT word FROM general_word_vectors)
                AND rtrim(replace(word, '''', ''), 's') NOT IN (SELECT word FROM general_word_vectors))
        SELECT * EXCLUDE (same_letters, most_edits, is_near, narrows, widens, is_mended),
            same_letters OR is_mended NOTNULL AS respelt
        FROM measured LEFT JOIN mended USING (query, other))"""
