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


def as_numbers(values: np.ndarray) -> np.ndarray:
    """As the kernels take a column: 32-bit and read-only, so that one compiled form serves and nothing is copied."""
    view = np.ascontiguousarray(values, np.int32).view()
    view.flags.writeable = False
    return view


def hash_texts(texts: pl.Series) -> Hashes:
    array = texts.rechunk().to_arrow().cast(pa.large_string())
    _, offsets, data = array.buffers()
    starts = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return Hashes(*_hash_bytes(np.frombuffer(data, np.uint8).copy(), starts.copy()))


def hash_runs(hashes: Hashes, ids: np.ndarray, first: np.ndarray, length: np.ndarray) -> np.ndarray:
    """The hash of the joined texts `ids[first : first + length]`, for each run."""
    return _hash_runs(*hashes, ids, as_numbers(first), as_numbers(length))


def find_runs(hashes: Hashes, ids: np.ndarray, room: np.ndarray, keys: np.ndarray) -> pl.DataFrame:
    """Every run of at most `room[first]` texts that hashes to one of the distinct keys: first, length and row."""
    order = np.argsort(keys)
    bits = len(keys).bit_length() + 2
    drop = np.uint64(64 - bits)
    buckets = np.cumsum(np.bincount((keys >> drop).astype(np.int64) + 1, minlength=2**bits + 1)).astype(np.int32)
    first, length, row = _find_runs(*hashes, ids, room, keys[order], order, buckets, drop)
    return pl.DataFrame({"first": first, "length": length, "row": row})


@njit(cache=True, nogil=True)
def number_hashes(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each hash's number, in order of first appearance, and the distinct ones. Arrow takes several times the memory.

    >>> [part.tolist() for part in number_hashes(np.array([9, 4, 9], np.uint64))]
    [[0, 1, 0], [9, 4]]
    """
    bits = int(np.log2(len(hashes) + 1)) + 2
    slots, count = np.full(2**bits, -1, np.int32), 0
    numbers, distinct = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.uint64)
    for at, value in enumerate(hashes):
        slot = np.int64((value * _BASE) >> np.uint64(64 - bits))
        while slots[slot] >= 0 and distinct[slots[slot]] != value:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], distinct[count] = count, value
            count += 1
        numbers[at] = slots[slot]
    return numbers, distinct[:count]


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
    value: np.ndarray,
    shift: np.ndarray,
    ids: np.ndarray,
    room: np.ndarray,
    keys: np.ndarray,
    rows: np.ndarray,
    buckets: np.ndarray,
    drop: np.uint64,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Room for the most there can be; pages that are never written cost nothing.
    found, count = np.empty((3, room.sum()), np.int32), 0
    for first in range(len(ids)):
        total = np.uint64(0)
        for length in range(1, room[first] + 1):
            total = total * shift[ids[first + length - 1]] + value[ids[first + length - 1]]
            bucket = np.int64(total >> drop)
            for row in range(buckets[bucket], buckets[bucket + 1]):
                if keys[row] == total:
                    found[0, count], found[1, count], found[2, count] = first, length, rows[row]
                    count += 1
    return found[0, :count], found[1, :count], found[2, :count]
