"""Itemsets as packed records, and the in-memory sort of a batch of them."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Bytes, Int64s, Itemsets, Labels, UInt32s, count_rows
from closedsets_core.kernels.sorting.record_sort import SCRATCH_WORDS, sort_records
from closedsets_core.kernels.sorting.records import (
    PADDING,
    RecordWidths,
    copy_keys,
    find_records,
    gather_records,
    pack_records,
    unpack_records,
)


class Pages(NamedTuple):
    """Records in pages. The pages are in order, and each begins with its smallest record."""

    offsets: Int64s  # of the pages in `data`
    data: Bytes  # padded
    record_count: int


class KeyRange(NamedTuple):
    """The keys from `low` up to but excluding `high`. None is no upper bound."""

    low: bytes = b""
    high: bytes | None = None


def estimate_sort_bytes(data_bytes: int, record_count: int) -> int:
    """Return the peak memory for sorting `record_count` records of `data_bytes` in total."""
    return 2 * data_bytes + 10 * record_count


def concatenate_records(parts: Sequence[Bytes]) -> Bytes:
    """Return the records of `parts` in one padded array."""
    return np.concatenate([*parts, np.zeros(PADDING, np.uint8)])


class RecordCodec:
    """Packs and sorts itemsets with counts up to `max_count` and ranks below `item_count`.

    The sort key is the items, preceded by the descending count if `by_count`. With
    `drop_prefixes`, sorting drops each record whose key is a prefix of the next key.
    """

    def __init__(
        self, max_count: int, item_count: int, *, by_count: bool, drop_prefixes: bool
    ) -> None:
        count_width, rank_width = _get_byte_width(max_count), _get_byte_width(item_count)
        size_width = _get_byte_width(4 + count_width + rank_width * item_count)
        self._header_bytes = size_width + count_width
        self._min_record_bytes = self._header_bytes + rank_width
        self._drop_prefixes = drop_prefixes
        key_offset = size_width if by_count else self._header_bytes
        self.widths = RecordWidths(size_width, count_width, rank_width, key_offset)

    def pack(self, itemsets: Itemsets) -> Bytes:
        """Return the records of `itemsets`, without padding."""
        size = self._header_bytes * count_rows(itemsets) + self.widths.rank * len(itemsets.items)
        data = np.empty(size + PADDING, np.uint8)
        pack_records(itemsets, self.widths, data)
        return data[:size]

    def unpack_page(self, pages: Pages, index: int) -> Itemsets:
        """Return the itemsets of the page at `index` of `pages`."""
        data = pages.data[pages.offsets[index] : pages.offsets[index + 1] + PADDING]
        max_rows = len(data) // self._min_record_bytes
        offsets, counts = np.empty(max_rows + 1, np.int64), np.empty(max_rows, np.int64)
        items = np.empty(len(data) // self.widths.rank, np.uint32)
        row_count = unpack_records(data, self.widths, Itemsets(offsets, items, counts))
        offsets = offsets[: row_count + 1].copy()
        return Itemsets(offsets, items[: offsets[-1]], counts[:row_count].copy())

    def extract_first_keys(self, pages: Pages) -> Labels:
        """Return the first key of each of `pages`."""
        offsets, text = np.empty_like(pages.offsets), np.empty(0, np.uint8)
        size = copy_keys(pages.data, self.widths, pages.offsets, Labels(offsets, text))
        keys = Labels(offsets, np.empty(size, np.uint8))
        copy_keys(pages.data, self.widths, pages.offsets, keys)
        return keys

    def sort(self, data: Bytes, page_size: int, key_range: KeyRange | None = None) -> Pages:
        """Return the records of the padded `data` in order, in pages of about `page_size` bytes.

        With `key_range`, records outside it are omitted, but may still subsume a prefix.
        """
        starts, _ = self._find_starts(data)
        self._sort_starts(data, starts, stride=1)
        low, high = key_range or KeyRange()
        first = self._find_key(data, starts, low) if low else 0
        stop = len(starts) if high is None else self._find_key(data, starts, high)
        return self._gather_pages(data, starts[first:], stop - first, page_size, stride=1)

    def sort_into_pages(self, data: Bytes, page_size: int) -> Pages:
        """Like `sort`, but faster: the records after the first of a page may be in any order."""
        (starts, max_record_bytes), stride = self._find_starts(data), 1
        if len(starts) and not self._drop_prefixes:
            stride = 1 << max(1, page_size // max_record_bytes).bit_length() - 1
        self._sort_starts(data, starts, stride)
        return self._gather_pages(data, starts, len(starts), page_size, stride)

    def _find_starts(self, data: Bytes) -> tuple[UInt32s, int]:
        """Return the offset of each record of `data`, and the size of the largest."""
        starts = np.empty(len(data) // self._min_record_bytes, np.uint32)
        record_count, max_record_bytes = find_records(data, self.widths, starts)
        return starts[:record_count], max_record_bytes

    def _sort_starts(self, data: Bytes, starts: UInt32s, stride: int) -> None:
        keys = np.empty(len(starts) + SCRATCH_WORDS, np.uint64)
        stack = np.empty(2 * len(starts) + 6, np.uint32)
        sort_records(data, self.widths, starts, stride, keys, stack)

    def _find_key(self, data: Bytes, starts: UInt32s, key: bytes) -> int:
        """Return the index in the sorted `starts` of the first record that is at least `key`."""
        view, widths = data.data, self.widths

        def get_key(start: int) -> bytes:
            size = int.from_bytes(view[start : start + widths.size], "little")
            return bytes(view[start + widths.key_offset : start + size])

        return bisect_left(starts.data, key, key=get_key)

    def _gather_pages(
        self, data: Bytes, starts: UInt32s, limit: int, page_size: int, stride: int
    ) -> Pages:
        output, offsets = np.empty_like(data), np.empty(len(data) // page_size + 2, np.int64)
        record_count, page_count = gather_records(
            data,
            self.widths,
            starts,
            limit,
            self._drop_prefixes,
            output,
            page_size,
            stride,
            offsets,
        )
        offsets = offsets[: page_count + 1].copy()
        return Pages(offsets, output[: offsets[-1] + PADDING], record_count)


def _get_byte_width(max_value: int) -> int:
    return max(1, (max_value.bit_length() + 7) // 8)
