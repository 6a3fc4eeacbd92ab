"""Runs of words as 64-bit numbers, so that phrases are counted and looked up without making strings.

The hash of two texts joined follows from their own hashes. So `my`, `space` hashes as `myspace` does.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numba import njit

LONGEST_PHRASE = 6
_BASE = np.uint64(0x9E3779B97F4A7C15)


class Hashes(NamedTuple):
    value: np.ndarray
    shift: np.ndarray
    """What the hash of the text before is multiplied by when this text is appended."""


class Keys:
    """Hashes, numbered in order of first appearance. Arrow's dictionaries take several times the memory.

    >>> keys = Keys(np.array([9, 4, 9]))
    >>> keys.numbers.tolist(), keys.distinct.tolist(), keys.rows(np.array([4, 5])).tolist()
    ([0, 1, 0], [9, 4], [1, -1])
    """

    def __init__(self, hashes: np.ndarray) -> None:
        self.numbers, self.distinct, self._slots = _number(as_numbers(hashes, np.uint64))

    def __len__(self) -> int:
        return len(self.distinct)

    @property
    def firsts(self) -> np.ndarray:
        """Where each distinct hash first appeared."""
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.numbers), prepend=np.int32(-1)))

    def rows(self, hashes: np.ndarray) -> np.ndarray:
        """The number of each of these hashes, or -1."""
        return _rows(self._slots, self.distinct, as_numbers(hashes, np.uint64))

    def runs(self, hashes: Hashes, ids: np.ndarray, room: np.ndarray) -> pl.DataFrame:
        """Every run of at most `room[first]` texts that hashes to one of the keys: first, length and row."""
        found = _find_runs(*hashes, as_numbers(ids), as_numbers(room, np.uint8), self._slots, self.distinct)
        return pl.DataFrame(dict(zip(["first", "length", "row"], found, strict=True)))


def as_numbers(values: np.ndarray, kind: type = np.int32) -> np.ndarray:
    """As the kernels take a column: read-only and of one type, so that one compiled form serves and none is copied."""
    view: np.ndarray = np.ascontiguousarray(values, kind).view()
    view.flags.writeable = False
    return view


def hash_texts(texts: pl.Series) -> Hashes:
    array = texts.rechunk().to_arrow().cast(pa.large_string())
    _, offsets, data = array.buffers()
    starts = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return Hashes(*_hash_bytes(as_numbers(np.frombuffer(data, np.uint8), np.uint8), as_numbers(starts, np.int64)))


def hash_runs(hashes: Hashes, ids: np.ndarray, first: np.ndarray, length: np.ndarray) -> np.ndarray:
    """The hash of the joined texts `ids[first : first + length]`, for each run."""
    return _hash_runs(*hashes, as_numbers(ids), as_numbers(first), as_numbers(length))


@njit(cache=True, nogil=True, inline="always")
def _slot(slots: np.ndarray, distinct: np.ndarray, value: np.uint64) -> np.int64:
    """The slot that has the value's number, or the free one where it belongs."""
    slot = np.int64((value * _BASE) >> np.uint64(32)) & (len(slots) - 1)
    while slots[slot] >= 0 and distinct[slots[slot]] != value:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@njit(cache=True, nogil=True)
def _number(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    slots, count = np.full(2 ** (int(np.log2(len(hashes) + 1)) + 2), -1, np.int32), 0
    numbers, distinct = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.uint64)
    for at, value in enumerate(hashes):
        slot = _slot(slots, distinct, value)
        if slots[slot] < 0:
            slots[slot], distinct[count] = count, value
            count += 1
        numbers[at] = slots[slot]
    return numbers, distinct[:count], slots


@njit(cache=True, nogil=True)
def _rows(slots: np.ndarray, distinct: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    found = np.empty(len(hashes), np.int32)
    for at, value in enumerate(hashes):
        found[at] = slots[_slot(slots, distinct, value)]
    return found


@njit(cache=True, nogil=True)
def _hash_bytes(data: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value, shift = np.empty(len(starts) - 1, np.uint64), np.empty(len(starts) - 1, np.uint64)
    for text in range(len(value)):
        total, power = np.uint64(0), np.uint64(1)
        for at in range(starts[text], starts[text + 1]):
            total = (total + np.uint64(data[at])) * _BASE
            power *= _BASE
        value[text], shift[text] = total, power
    return value, shift


@njit(cache=True, nogil=True)
def _hash_runs(
    value: np.ndarray, shift: np.ndarray, ids: np.ndarray, first: np.ndarray, length: np.ndarray
) -> np.ndarray:
    found = np.empty(len(first), np.uint64)
    for run in range(len(first)):
        total = np.uint64(0)
        for at in range(first[run], first[run] + length[run]):
            total = total * shift[ids[at]] + value[ids[at]]
        found[run] = total
    return found


@njit(cache=True, nogil=True)
def _find_runs(
    value: np.ndarray, shift: np.ndarray, ids: np.ndarray, room: np.ndarray, slots: np.ndarray, distinct: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Room for the most there can be; pages that are never written cost nothing.
    found, count = np.empty((3, room.sum()), np.int32), 0
    for first in range(len(ids)):
        total = np.uint64(0)
        for length in range(1, room[first] + 1):
            total = total * shift[ids[first + length - 1]] + value[ids[first + length - 1]]
            row = slots[_slot(slots, distinct, total)]
            if row >= 0:
                found[0, count], found[1, count], found[2, count] = first, length, row
                count += 1
    return found[0, :count], found[1, :count], found[2, :count]
