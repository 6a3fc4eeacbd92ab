"""Runs of words as 64-bit numbers, so that phrases are counted and looked up without making strings.

The hash of two texts joined follows from their own hashes. So `my`, `space` hashes as `myspace` does.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from attention_assets.numerics.kernels import kernel, prefetch

LONGEST_PHRASE = 6
"""A phrase or a learnt name has at most so many tokens."""
_BASE, _TOP = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_LOOK_AHEAD = 8
"""The kernels prefetch the memory that they will need so many elements later."""


class Hashes(NamedTuple):
    value: np.ndarray
    shift: np.ndarray
    """What the hash of the text before is multiplied by when this text is appended."""


class Keys:
    """A hash table that numbers 64-bit keys in order of first appearance.

    On a million keys it numbers and looks up in 7 and 6 ms; Arrow takes 44 and 62, polars 70 and 66, numpy 98 and 158.

    `numbers` has the number of each given key, `distinct` the key of each number, and `firsts` where each first occurs.

    >>> keys = Keys(np.array([9, 4, 9]))
    >>> keys.numbers.tolist(), keys.distinct.tolist(), keys.firsts.tolist(), keys.rows(np.array([4, 5])).tolist()
    ([0, 1, 0], [9, 4], [0, 1], [1, -1])
    """

    def __init__(self, hashes: np.ndarray) -> None:
        self._slots = np.full(2 << len(hashes).bit_length(), -1, np.int32)
        self.numbers, self.distinct, self.firsts = _number(as_numbers(hashes, np.uint64), self._slots)

    def __len__(self) -> int:
        return len(self.distinct)

    def rows(self, hashes: np.ndarray) -> np.ndarray:
        """The number of each of these hashes, or -1."""
        return _rows(self._slots, self.distinct, as_numbers(hashes, np.uint64))

    def runs(self, hashes: Hashes, ids: np.ndarray, room: np.ndarray) -> pl.DataFrame:
        """Every run of at most `room[first]` texts that hashes to one of the keys: first, length and row."""
        first, length, found = _likely_runs(*hashes, as_numbers(ids), as_numbers(room, np.uint8), self._marks)
        row = self.rows(found)
        return pl.DataFrame({"first": first, "length": length, "row": row}).filter(row >= 0)

    @cached_property
    def _marks(self) -> np.ndarray:
        """A Bloom filter with one bit for each key. It fits the processor's cache, and rules out most runs."""
        return _mark(self.distinct, len(self._slots))


def as_numbers(values: np.ndarray, kind: type = np.int32) -> np.ndarray:
    """A read-only view of one type, so that a kernel is compiled once and no column is copied for it."""
    view: np.ndarray = np.ascontiguousarray(values, kind).view()
    view.flags.writeable = False
    return view


def encoded(texts: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """The number of each text, and the distinct ones.

    >>> encoded(pl.Series(["oak", "pine", "oak"]))[0].tolist()
    [0, 1, 0]
    """
    keys = Keys(texts.hash().to_numpy())
    return keys.numbers, texts.gather(keys.firsts)


def pair(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Two 32-bit numbers as one key."""
    return (one.astype(np.int64) << 32) + other


def hash_texts(texts: pl.Series) -> Hashes:
    """The polynomial hash of each text's bytes."""
    return Hashes(*_hash_bytes(*bytes_of(texts)))


def prefixes(texts: pl.Series) -> np.ndarray:
    """Each text's first eight bytes, as a number that sorts as they do.

    >>> prefixes(pl.Series(["pine", "oak", "oak tree"])).argsort().tolist()
    [1, 2, 0]
    """
    data, starts = bytes_of(texts)
    windows = np.lib.stride_tricks.sliding_window_view(np.append(data, np.zeros(8, np.uint8)), 8)
    heads = windows[starts[:-1]] * (np.arange(8) < np.diff(starts)[:, None])
    return heads.view(">u8").ravel().astype(np.uint64)


def bytes_of(texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The texts' bytes, end to end, and where each text starts."""
    array = texts.rechunk().to_arrow().cast(pa.large_string())
    _, offsets, data = array.buffers()
    starts = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return as_numbers(np.frombuffer(data, np.uint8), np.uint8), as_numbers(starts, np.int64)


def hash_runs(hashes: Hashes, ids: np.ndarray, first: np.ndarray, length: np.ndarray) -> np.ndarray:
    """The hash of the joined texts `ids[first : first + length]`, for each run."""
    return _hash_runs(*hashes, as_numbers(ids), as_numbers(first), as_numbers(length))


@kernel(inline="always")
def _home(value: np.uint64, size: int) -> np.uint64:
    return (value * _BASE >> _TOP) & np.uint64(size - 1)


@kernel(inline="always")
def _slot(slots: np.ndarray, distinct: np.ndarray, hashes: np.ndarray, at: int) -> np.uint64:
    """The slot that has the number of `hashes[at]`, or the free one where it belongs."""
    prefetch(slots, _home(hashes[min(at + 2 * _LOOK_AHEAD, len(hashes) - 1)], len(slots)))
    prefetch(distinct, slots[_home(hashes[min(at + _LOOK_AHEAD, len(hashes) - 1)], len(slots))])
    slot = _home(hashes[at], len(slots))
    while slots[slot] >= 0 and distinct[np.uint32(slots[slot])] != hashes[at]:
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot


@kernel()
def _number(hashes: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    numbers, firsts = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.int32)
    distinct, count = np.empty(len(hashes), np.uint64), 0
    for at in range(len(hashes)):
        slot = _slot(slots, distinct, hashes, at)
        if slots[slot] < 0:
            slots[slot], distinct[count], firsts[count] = count, hashes[at], at
            count += 1
        numbers[at] = slots[slot]
    return numbers, distinct[:count], firsts[:count]


@kernel()
def _rows(slots: np.ndarray, distinct: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    found = np.empty(len(hashes), np.int32)
    for at in range(len(hashes)):
        found[at] = slots[_slot(slots, distinct, hashes, at)]
    return found


@kernel()
def _hash_bytes(data: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value, shift = np.empty(len(starts) - 1, np.uint64), np.empty(len(starts) - 1, np.uint64)
    for text in range(len(value)):
        total, power = np.uint64(0), np.uint64(1)
        for at in range(starts[text], starts[text + 1]):
            total = (total + np.uint64(data[at])) * _BASE
            power *= _BASE
        value[text], shift[text] = total, power
    return value, shift


@kernel()
def _hash_runs(
    value: np.ndarray, shift: np.ndarray, ids: np.ndarray, first: np.ndarray, length: np.ndarray
) -> np.ndarray:
    found = np.empty(len(first), np.uint64)
    for run in range(len(first)):
        ahead = ids[min(first[min(run + _LOOK_AHEAD, len(first) - 1)], len(ids) - 1)]
        prefetch(value, ahead)
        prefetch(shift, ahead)
        total = np.uint64(0)
        for at in range(first[run], first[run] + length[run]):
            total = total * shift[ids[at]] + value[ids[at]]
        found[run] = total
    return found


@kernel()
def _mark(hashes: np.ndarray, size: int) -> np.ndarray:
    marks = np.zeros(size, np.uint8)
    for value in hashes:
        bit = _home(value, 8 * size)
        marks[bit >> np.uint64(3)] |= np.uint64(1) << (bit & np.uint64(7))
    return marks


@kernel()
def _likely_runs(
    value: np.ndarray, shift: np.ndarray, ids: np.ndarray, room: np.ndarray, marks: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # The arrays are as long as the most runs there can be, since pages that are never written cost nothing.
    most, count = np.int64(room.sum()) + 1, np.int64(0)
    firsts, lengths, found = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most, np.uint64)
    for first in range(len(ids)):
        ahead = ids[min(first + 2 * _LOOK_AHEAD, len(ids) - 1)]
        prefetch(value, ahead)
        prefetch(shift, ahead)
        total = np.uint64(0)
        for at in range(first, first + room[first]):
            total = total * shift[np.uint32(ids[at])] + value[np.uint32(ids[at])]
            firsts[count], lengths[count], found[count] = first, at + 1 - first, total
            bit = _home(total, 8 * len(marks))
            count += np.int64(marks[bit >> np.uint64(3)] >> (bit & np.uint64(7))) & 1
    return firsts[:count], lengths[:count], found[:count]
