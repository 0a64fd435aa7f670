"""Formatting, gathering and joining of many short strings."""

import numpy as np

from closedsets_core.blocks import Bytes, Int64s, Labels, UInt32s
from closedsets_core.kernels.decorators import inline, kernel
from closedsets_core.kernels.intrinsics import copy_32_bytes, count_trailing_zeros, match_byte_range


@inline
def _copy_bytes(target: Bytes, target_start: int, source: Bytes, start: int, stop: int) -> None:
    if stop - start <= 32 and start + 32 <= len(source) and target_start + 32 <= len(target):
        copy_32_bytes(target, target_start, source, start)
    else:
        for index in range(stop - start):
            target[np.uint64(target_start + index)] = source[np.uint64(start + index)]


@kernel
def gather_strings(strings: Labels, indices: Int64s, result: Labels) -> int:
    """Copy `strings[indices]` into `result`, whose offsets have shape (len(indices) + 1,).

    Returns their total length in bytes. Only strings that fit in `result.text` are copied.
    """
    end = result.offsets[0] = 0
    for row in range(len(indices)):
        start, stop = strings.offsets[indices[row]], strings.offsets[indices[row] + 1]
        if end + stop - start <= len(result.text):
            _copy_bytes(result.text, end, strings.text, start, stop)
        end += stop - start
        result.offsets[row + 1] = end
    return end


@kernel
def factorize_small_integers(
    integers: UInt32s, table: UInt32s, distinct: UInt32s, indices: UInt32s
) -> int:
    """Set `indices` (n,) to the index of each of `integers` (n,) in `distinct`.

    `distinct` and the zeroed `table` have an entry for each possible value. Returns the number of
    distinct values.
    """
    size = 0
    for row in range(len(integers)):
        value = integers[row]
        if not table[value]:
            distinct[size] = value
            size += 1
            table[value] = size
        indices[row] = table[value] - 1
    return size


@kernel
def join_strings(left: Labels, separator: int, right: Labels, result: Labels) -> None:
    """Write `left[i] + separator + right[i]` into `result` for each `i`. All have equal counts."""
    result.offsets[0] = 0
    for row in range(len(left.offsets) - 1):
        separator_offset = left.offsets[row + 1] + right.offsets[row] + row
        _copy_bytes(
            result.text, result.offsets[row], left.text, left.offsets[row], left.offsets[row + 1]
        )
        result.text[separator_offset] = separator
        _copy_bytes(
            result.text,
            separator_offset + 1,
            right.text,
            right.offsets[row],
            right.offsets[row + 1],
        )
        result.offsets[row + 1] = left.offsets[row + 1] + right.offsets[row + 1] + row + 1


@kernel
def split_at_zeros(text: Bytes, strings: Labels) -> int:
    """Copy the zero-terminated strings of `text` into `strings`, while its offsets have capacity.

    `text` has non-zero padding, and its length is a multiple of 64. Returns the string count.
    """
    count = start = end = strings.offsets[0] = 0
    for offset in range(0, len(text), 64):
        zeros = match_byte_range(text, offset, 0, 0)
        while zeros:
            stop = offset + count_trailing_zeros(zeros)
            zeros &= zeros - np.uint64(1)
            count += 1
            if count < len(strings.offsets):
                _copy_bytes(strings.text, end, text, start, stop)
                end += stop - start
                strings.offsets[count] = end
            start = stop + 1
    return count


@kernel
def write_decimals(integers: Int64s, strings: Labels) -> int:
    """Format `integers` into `strings`, whose text has 20 bytes for each. Returns its length."""
    ten = np.uint64(10)
    end = strings.offsets[0] = 0
    for row in range(len(integers)):
        if integers[row] < 0:
            strings.text[end] = ord("-")
            end += 1
        quotient = magnitude = np.uint64(abs(integers[row]))
        start = end
        end += 1
        while quotient >= ten:
            quotient //= ten
            end += 1
        for offset in range(end - 1, start - 1, -1):
            strings.text[np.uint64(offset)] = magnitude % ten + np.uint64(48)
            magnitude //= ten
        strings.offsets[row + 1] = end
    return end


@kernel
def order_by_group(groups: Int64s, starts: Int64s, order: Int64s) -> None:
    """Write the stable argsort of `groups` into `order`, both of shape (n,), by counting sort.

    `starts[g]` is the offset of group `g` in `order` on entry, and its end on return.
    """
    for index in range(len(groups)):
        group = np.uint64(groups[index])
        order[np.uint64(starts[group])] = index
        starts[group] += 1
