"""Sorted runs in memory or in a spill file, and their division into ranges of keys.

A run is a sequence of pages. Its index, with the first key of each page, is stored with it in small
blocks, so the memory of a merge depends on the number of runs and not on their size.
"""

import heapq
from array import array
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Bytes, Int64s, Labels, count_rows, split_block
from closedsets_core.kernels.sorting.pages import (
    CHECKSUM,
    FIELD_COUNT,
    IN_MEMORY,
    SIZE,
    SOURCE,
    START,
    checksum_pages,
    read_pages,
)
from closedsets_core.kernels.sorting.records import PADDING
from closedsets_core.runtime.serialization import make_corruption_error
from closedsets_core.runtime.spill_file import SpillFile
from closedsets_core.sorting.records import KeyRange, Pages

# The size of the keys in one block of an index.
_INDEX_BLOCK_BYTES = 768


class PageIndex(NamedTuple):
    """The first keys and the locations of consecutive pages."""

    first_keys: Labels
    locations: Int64s  # FIELD_COUNT elements for each page


class MemoryRun:
    """A run of `pages`, whose first keys are `first_keys`."""

    def __init__(self, pages: Pages, first_keys: Labels) -> None:
        self._data = pages.data
        self._index = PageIndex(first_keys, _locate_pages(pages, IN_MEMORY, pages.data.ctypes.data))

    def iter_index(self) -> Iterator[PageIndex]:
        """Yield the blocks of the index, in order."""
        return _split_index(self._index)


class FileRun:
    """A run in `file`. Several runs can share a file."""

    def __init__(self, file: SpillFile) -> None:
        self.file = file
        self._index_extents = array("q")  # the start and size of each block

    def write_pages(self, pages: Pages, first_keys: Labels) -> list[int]:
        """Write `pages` and their index on any thread. Pass the results to `extend`, in order."""
        start = self.file.append([pages.data[: pages.offsets[-1]].data])
        locations = _locate_pages(pages, self.file.fileno(), start)
        checksum_pages(pages.data, locations)
        blocks = _split_index(PageIndex(first_keys, locations))
        return [value for block in blocks for value in self.file.write_block(block)]

    def extend(self, index_extents: Sequence[int]) -> None:
        """Append the pages for which `write_pages` returned `index_extents`."""
        self._index_extents.extend(index_extents)

    def iter_index(self) -> Iterator[PageIndex]:
        """Yield the blocks of the index, in order."""
        extents = iter(self._index_extents)
        for start, size in zip(extents, extents, strict=True):
            yield self.file.read_block(PageIndex, start, size)


Run = MemoryRun | FileRun


class RangeTask(NamedTuple):
    """The pages that contain every record in `key_range`, and a record at its upper bound."""

    key_range: KeyRange
    locations: bytes
    runs: Sequence[Run]  # own the memory and the files that `locations` refer to

    def read_records(self) -> Bytes:
        """Return the records of all pages in one padded array."""
        locations = np.frombuffer(self.locations, np.int64).copy()
        data = np.empty(int(locations[SIZE::FIELD_COUNT].sum()) + PADDING, np.uint8)
        if not read_pages(locations, data):
            raise make_corruption_error("A sorted run")
        return data


def iter_range_tasks(runs: Sequence[Run], range_bytes: int) -> Iterator[RangeTask]:
    """Divide the keys of `runs` into ascending ranges of about `range_bytes` bytes of records.

    A range also reads the last page of each run that starts before it.
    """
    last_locations = [b""] * len(runs)
    locations: list[bytes] = []
    low = previous_key = b""
    total_size = 0
    for key, run_index, size, location in heapq.merge(*map(_iter_pages, runs, range(len(runs)))):
        if total_size >= range_bytes and key != previous_key:
            yield RangeTask(KeyRange(low, key), b"".join([*locations, location]), runs)
            locations, low, total_size = last_locations.copy(), key, 0
        locations.append(location)
        last_locations[run_index], previous_key = location, key
        total_size += size
    yield RangeTask(KeyRange(low), b"".join(locations), runs)


def _iter_pages(run: Run, run_index: int) -> Iterator[tuple[bytes, int, int, bytes]]:
    """Yield the first key, `run_index`, size and packed location of each page of `run`."""
    for first_keys, locations in run.iter_index():
        sizes, packed = locations[SIZE::FIELD_COUNT], locations.view(f"V{8 * FIELD_COUNT}")
        yield from zip(first_keys.tolist(), repeat(run_index), sizes.tolist(), packed.tolist())


def _locate_pages(pages: Pages, source: int, start: int) -> Int64s:
    """Return the locations of `pages`, whose data is at `start` in `source`."""
    locations = np.empty((len(pages.offsets) - 1, FIELD_COUNT), np.int64)
    locations[:, SOURCE], locations[:, CHECKSUM] = source, 0
    locations[:, START], locations[:, SIZE] = start + pages.offsets[:-1], np.diff(pages.offsets)
    return locations.ravel()


def _split_index(index: PageIndex) -> Iterator[PageIndex]:
    start = 0
    for keys in split_block(index.first_keys, _INDEX_BLOCK_BYTES):
        stop = start + FIELD_COUNT * count_rows(keys)
        yield PageIndex(keys, index.locations[start:stop])
        start = stop
