"""Itemsets as compact records whose bytes sort in the order of the output.

A record is its size, then the complement of its count, then each rank plus one. The size is
little-endian; counts and ranks are big-endian. An array of records ends in PADDING unused bytes.
"""

from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Bytes, Int64s, Itemsets, Labels, UInt32s
from closedsets_core.kernels.decorators import inline, kernel, signed
from closedsets_core.kernels.intrinsics import (
    copy_32_bytes,
    load_word,
    prefetch,
    store_word,
    swap_bytes,
)

PADDING = 32

_ALL_ONES = np.uint64(2**64 - 1)
_PREFETCH_DISTANCE = 24  # records


class RecordWidths(NamedTuple):
    """The sizes of a record's fields, in bytes."""

    size: int
    count_: int
    rank: int
    key_offset: int  # the sort key follows the size or, for maximal sets, the count


@inline
def get_record_end(data: Bytes, widths: RecordWidths, start: int) -> int:
    """Return the offset after the record at `start`."""
    size = load_word(data, start) & ~(_ALL_ONES << np.uint64(8 * widths.size))
    return start + signed(size)


@inline
def load_key_word(data: Bytes, widths: RecordWidths, start: int, depth: int) -> np.uint64:
    """Return the eight key bytes from `depth` of the record at `start`, padded with zeros."""
    end = get_record_end(data, widths, start)
    offset = min(start + widths.key_offset + depth, end)
    # A shift by 64 bits is undefined, so the mask is shifted twice by half.
    half_shift = np.uint64(min(end - offset, 8) * 4)
    return swap_bytes(load_word(data, offset)) & ~(_ALL_ONES >> half_shift >> half_shift)


@kernel
def pack_records(itemsets: Itemsets, widths: RecordWidths, data: Bytes) -> None:
    """Write a record for each row of `itemsets` to `data`, which must fit them and the padding."""
    offsets, items, counts = itemsets
    count_shift, rank_shift = np.uint64(64 - 8 * widths.count_), np.uint64(64 - 8 * widths.rank)
    end = 0
    for row in range(len(counts)):
        length = offsets[row + 1] - offsets[row]
        store_word(data, end, widths.size + widths.count_ + length * widths.rank)
        store_word(data, end + widths.size, swap_bytes(~np.uint64(counts[row]) << count_shift))
        end += widths.size + widths.count_
        for index in range(offsets[row], offsets[row + 1]):
            store_word(data, end, swap_bytes(np.uint64(items[np.uint64(index)] + 1) << rank_shift))
            end += widths.rank


@kernel
def unpack_records(data: Bytes, widths: RecordWidths, itemsets: Itemsets) -> int:
    """Write the records of `data` to `itemsets`, which must fit them, and return their number."""
    offsets, items, counts = itemsets
    count_shift, rank_shift = np.uint64(64 - 8 * widths.count_), np.uint64(64 - 8 * widths.rank)
    start = row_count = item_count = offsets[0] = 0
    while start < len(data) - PADDING:
        end = get_record_end(data, widths, start)
        counts[row_count] = ~swap_bytes(load_word(data, start + widths.size)) >> count_shift
        start += widths.size + widths.count_
        while start < end:
            stored_rank = swap_bytes(load_word(data, start)) >> rank_shift
            items[np.uint64(item_count)] = stored_rank - np.uint64(1)
            item_count += 1
            start += widths.rank
        row_count += 1
        offsets[row_count] = item_count
    return row_count


@kernel
def find_records(data: Bytes, widths: RecordWidths, starts: UInt32s) -> tuple[int, int]:
    """Write each record's offset in `data` to `starts`. Return their number and largest size."""
    start = record_count = max_size = 0
    while start < len(data) - PADDING:
        starts[np.uint64(record_count)] = start
        record_count += 1
        end = get_record_end(data, widths, start)
        start, max_size = end, max(max_size, end - start)
    return record_count, max_size


@inline
def _is_prefix(data: Bytes, widths: RecordWidths, start: int, other: int) -> bool:
    """Return whether the key of the record at `start` is a prefix of the one at `other`."""
    key, other_key = start + widths.key_offset, other + widths.key_offset
    size = get_record_end(data, widths, start) - key
    if get_record_end(data, widths, other) - other_key < size:
        return False
    for depth in range(0, size, 8):
        difference = load_word(data, key + depth) ^ load_word(data, other_key + depth)
        if difference << np.uint64(8 * max(0, depth + 8 - size)):
            return False
    return True


@kernel
def gather_records(
    data: Bytes,
    widths: RecordWidths,
    starts: UInt32s,
    limit: int,
    drop_prefixes: bool,
    output: Bytes,
    page_size: int,
    stride: int,
    page_offsets: Int64s,
) -> tuple[int, int]:
    """Copy the records at `starts[:limit]` to `output`. Return the numbers of records and pages.

    With `drop_prefixes`, a prefix of the next record of `starts` is skipped. A page has at least
    `page_size` bytes, and starts at a multiple of `stride`, a power of two. `page_offsets` receives
    the start of each page and the end of the last.
    """
    end = record_count = page_count = min_page_start = 0
    for index in range(limit):
        start = signed(starts[index])
        prefetch(data, starts[np.uint64(min(index + _PREFETCH_DISTANCE, len(starts) - 1))])
        has_next = index + 1 < len(starts)
        if drop_prefixes and has_next and _is_prefix(data, widths, start, starts[index + 1]):
            continue
        if end >= min_page_start and not index & stride - 1:
            page_offsets[page_count] = end
            page_count += 1
            min_page_start = end + page_size
        size = get_record_end(data, widths, start) - start
        copy_32_bytes(output, end, data, start)
        if size > 32:
            for offset in range(32, size, 32):
                copy_32_bytes(output, end + offset, data, start + offset)
        end += size
        record_count += 1
    page_offsets[page_count] = end
    return record_count, page_count


@kernel
def copy_keys(data: Bytes, widths: RecordWidths, page_offsets: Int64s, keys: Labels) -> int:
    """Copy the first key of each page to `keys`, as far as its text fits. Return their total size.

    `keys.offsets` has the length of `page_offsets`.
    """
    size = keys.offsets[0] = 0
    for page in range(len(page_offsets) - 1):
        start = page_offsets[page]
        for offset in range(start + widths.key_offset, get_record_end(data, widths, start)):
            if size < len(keys.text):
                keys.text[size] = data[offset]
            size += 1
        keys.offsets[page + 1] = size
    return size
