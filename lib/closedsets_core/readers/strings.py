"""Vectorized operations on many short strings. They are stored as `Labels`, but may repeat."""

from collections.abc import Callable, Iterable

import numpy as np

from closedsets_core.blocks import (
    Int64s,
    LabelledBaskets,
    Labels,
    UInt32s,
    compute_offsets,
    count_rows,
)
from closedsets_core.encoding.labels import allocate_label_table, get_table_labels
from closedsets_core.kernels.encoding.labels import intern_labels
from closedsets_core.kernels.parsing import strings as kernels
from closedsets_core.readers.baskets import build_labelled_baskets

_MAX_INT64_DIGITS = 20


def _allocate_strings(count: int, byte_count: int) -> Labels:
    return Labels(np.empty(count + 1, np.int64), np.empty(byte_count, np.uint8))


def get_string(strings: Labels, index: int | np.integer) -> str:
    return strings.text[strings.offsets[index] : strings.offsets[index + 1]].tobytes().decode()


def factorize(strings: Labels) -> tuple[Labels, UInt32s]:
    """Return the distinct `strings` in order of first occurrence, and the index of each string."""
    table = allocate_label_table(count_rows(strings), len(strings.text))
    indices = np.empty(count_rows(strings), np.uint32)
    intern_labels(table, strings, 0, indices)
    offsets, text = get_table_labels(table)
    return Labels(offsets.copy(), text.copy()), indices


def factorize_integers(integers: np.ndarray) -> tuple[np.ndarray, UInt32s]:
    """Do what `factorize` does for an array of `integers`. Unlike `np.unique`, it does not sort."""
    raw = np.require(integers, requirements=["C", "W"]).view(np.uint8)
    if integers.itemsize == 4 and (bound := int(raw.view(np.uint32).max(initial=0))) < len(raw):
        table = np.zeros(bound + 1, np.uint32)
        distinct, indices = np.empty_like(table), np.empty(len(integers), np.uint32)
        size = kernels.factorize_small_integers(raw.view(np.uint32), table, distinct, indices)
        return distinct[:size].view(integers.dtype).copy(), indices
    values, indices = factorize(Labels(np.arange(0, len(raw) + 1, integers.itemsize), raw))
    return values.text.view(integers.dtype), indices


def argsort_by_group(groups: np.ndarray, group_count: int) -> tuple[Int64s, Int64s]:
    """Return the stable order of `groups`, which are below `group_count`, and each one's offset."""
    groups = groups.astype(np.int64, copy=False)
    offsets = compute_offsets(np.bincount(groups, minlength=group_count))
    order = np.empty(len(groups), np.int64)
    kernels.order_by_group(groups, offsets.copy(), order)
    return order, offsets


def build_baskets(
    strings: Labels, offsets: Int64s, weights: Int64s | None = None
) -> LabelledBaskets:
    """Return a block in which basket `i` has `strings` from `offsets[i]` to `offsets[i + 1]`."""
    labels, items = factorize(strings)
    return build_labelled_baskets(labels, offsets.copy(), items, weights)


def gather(strings: Labels, indices: np.ndarray) -> Labels:
    """Return the `strings` at `indices`."""
    indices = np.ascontiguousarray(indices, np.int64)
    result = _allocate_strings(len(indices), 0)
    byte_count = kernels.gather_strings(strings, indices, result)
    result = result._replace(text=np.empty(byte_count, np.uint8))
    kernels.gather_strings(strings, indices, result)
    return result


def join_pairs(left: Labels, separator: bytes, right: Labels) -> Labels:
    """Return `left[i] + separator + right[i]` for each `i`. `separator` is one byte."""
    count = count_rows(left)
    result = _allocate_strings(count, len(left.text) + count + len(right.text))
    kernels.join_strings(left, ord(separator), right, result)
    return result


def format_integers(integers: np.ndarray) -> Labels:
    """Return the decimal text of each of `integers`."""
    result = _allocate_strings(len(integers), _MAX_INT64_DIGITS * len(integers))
    byte_count = kernels.write_decimals(np.array(integers, np.int64), result)
    return result._replace(text=result.text[:byte_count].copy())


def encode_iterable(iter_strings: Callable[[], Iterable[str]], count: int) -> Labels:
    """Encode the `count` strings of `iter_strings()`. Raises TypeError for any other value."""
    text = "\0".join(iter_strings()).encode() + b"\0"
    padded = np.full(len(text) // 64 * 64 + 64, 1, np.uint8)
    padded[: len(text)] = np.frombuffer(text, np.uint8)
    result = _allocate_strings(count, len(text) - count)
    if kernels.split_at_zeros(padded, result) == count:
        return result
    # A string contains a zero byte.
    return Labels.from_bytes([string.encode() for string in iter_strings()])


def encode_strings(strings: list[str]) -> Labels:
    return encode_iterable(lambda: strings, len(strings))


def map_distinct(strings: Labels, function: Callable[[bytes], bytes]) -> Labels:
    """Return `function` of each of `strings`, with one call for each distinct string."""
    values, indices = factorize(strings)
    return gather(Labels.from_bytes(list(map(function, values.tolist()))), indices)
