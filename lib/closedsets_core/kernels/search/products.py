"""PRODUCTS, the representation for `gcd_only`: CloPN's division and GCD in machine words.

Each context assigns its own primes. Its candidates have *positions* from 0, and its checks from the
next multiple of 15. Position `p` is the prime `_PRIMES[p % 15]` in limb `p // 15`. A row is its
weight and then `frame.vector_count` limbs, each the product of the row's primes in that limb. The
rows lie from word `frame.rows_offset` to `frame.top`.
"""

import numpy as np

from closedsets_core.kernels.decorators import inline, signed, step
from closedsets_core.kernels.intrinsics import count_leading_zeros, count_trailing_zeros
from closedsets_core.kernels.search.column_builder import Builder
from closedsets_core.kernels.search.frames import (
    ACCEPTED,
    ARENA_FULL,
    HALF_WORD_BITS,
    HASH_MULTIPLIER,
    LOW_32_BITS,
    MAXIMAL,
    ONE,
    PRODUCTS,
    REJECTED,
    Arena,
    Frame,
    State,
    as_index,
    can_extend,
    estimate_list_words,
    has_too_few_positives,
    init_frame,
)
from closedsets_core.kernels.search.key_sort import sort_keys
from closedsets_core.kernels.search.row_builder import WEIGHT, get_row_items, get_row_list

# The most odd primes whose product fits in 64 bits.
_PRIMES = np.array([3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53], np.uint64)
_PRIMES_PER_LIMB = len(_PRIMES)
# Multiplying by a prime's inverse modulo 2**64 divides its multiples exactly, and maps every other
# value above the largest quotient.
_INVERSES = np.array([pow(int(prime), -1, 2**64) for prime in _PRIMES], np.uint64)
_MAX_QUOTIENTS = np.uint64(2**64 - 1) // _PRIMES
_MAX_TABLE_BITS = 17


@inline
def _count_limbs(position_count: int) -> int:
    return (position_count + _PRIMES_PER_LIMB - 1) // _PRIMES_PER_LIMB


@inline
def _is_divisible(limb: np.uint64, prime_index: int) -> bool:
    return limb * _INVERSES[prime_index] <= _MAX_QUOTIENTS[prime_index]


@inline
def _factorize_limb(limb: np.uint64) -> np.uint64:
    """Return a mask with bit `i` set if `_PRIMES[i]` divides `limb`."""
    mask = np.uint64(0)
    if limb != ONE:
        for index in range(_PRIMES_PER_LIMB):
            mask |= np.uint64(_is_divisible(limb, index)) << as_index(index)
    return mask


@inline
def _compute_gcd(first: np.uint64, second: np.uint64) -> np.uint64:
    """Return the GCD of two odd numbers: one division, then the binary algorithm."""
    if first == ONE or second == ONE:
        return ONE
    second %= first
    while second:
        second >>= as_index(count_trailing_zeros(second))
        first, second = min(first, second), max(first, second) - min(first, second)
    return first


@inline
def _start_products(arena: Arena, state: State, builder: Builder, frame: Frame, rows: int) -> bool:
    """Prepare `frame` for at most `rows` rows, and return whether the hash table fits."""
    check_count = frame.item_count - frame.candidate_count
    frame.representation, frame.rows_offset = PRODUCTS, frame.top
    frame.vector_count = _count_limbs(frame.candidate_count) + _count_limbs(check_count)
    builder.slot_bits = min(_MAX_TABLE_BITS, 65 - count_leading_zeros(np.uint64(rows)))
    builder.slots_offset = state.arena_limit - (1 << builder.slot_bits)  # in words
    if builder.slots_offset < frame.top:
        return False
    arena.words[builder.slots_offset : state.arena_limit] = 0
    return True


@inline
def _start_row(arena: Arena, builder: Builder, frame: Frame, weight: np.uint64) -> bool:
    """Write the product 1 with `weight` at `frame.top`, and return whether a row fits there."""
    if frame.top + frame.vector_count >= builder.slots_offset:
        return False
    arena.words[as_index(frame.top)] = weight
    for limb in range(frame.vector_count):
        arena.words[as_index(frame.top + 1 + limb)] = 1
    return True


@inline
def _multiply_row(arena: Arena, frame: Frame, source: int) -> None:
    """Multiply the row at `frame.top` by the prime of the parent's item or position `source`.

    `arena.item_counts[source]` is the item's index in `frame` plus one, or 0 if it is dropped.
    """
    item = signed(arena.item_counts[as_index(source)]) - 1
    if item >= 0:
        gap = _PRIMES_PER_LIMB * _count_limbs(frame.candidate_count) - frame.candidate_count
        position = as_index(item + gap * (item >= frame.candidate_count))
        limb, prime_index = (
            position // as_index(_PRIMES_PER_LIMB),
            position % as_index(_PRIMES_PER_LIMB),
        )
        arena.words[as_index(frame.top + 1) + limb] *= _PRIMES[prime_index]


@inline
def _finish_row(arena: Arena, state: State, builder: Builder, frame: Frame) -> None:
    """Append the row at `frame.top`, or merge it into a row with the same candidates.

    Merging adds the weights and takes the GCD of the checks. It only saves work, so the hash table
    keeps just the latest row of each slot.
    """
    words, row, limb_count = arena.words, frame.top, frame.vector_count
    key_limbs = limb_count if state.kind == MAXIMAL else _count_limbs(frame.candidate_count)
    key = np.uint64(0)
    for limb in range(1, key_limbs + 1):
        key = (key ^ words[as_index(row + limb)]) * HASH_MULTIPLIER
    slot = as_index(builder.slots_offset) + (key >> as_index(64 - builder.slot_bits))
    other = signed(words[slot])
    is_equal = other != 0
    for limb in range(1, key_limbs + 1):
        is_equal = is_equal and words[as_index(other + limb)] == words[as_index(row + limb)]
    if is_equal:
        words[as_index(other)] += words[as_index(row)]
        for limb in range(key_limbs + 1, limb_count + 1):
            target = as_index(other + limb)
            words[target] = _compute_gcd(words[target], words[as_index(row + limb)])
    else:
        words[slot] = row
        frame.top += limb_count + 1


@step
def encode_rows(
    arena: Arena, state: State, builder: Builder, parent: Frame, child: Frame, candidate: int
) -> bool:
    """Store the ROWS of `parent` that contain `candidate` in `child`. Return whether they fit."""
    uint32s = arena.uint32s
    entries = get_row_list(uint32s, parent, candidate)
    if not _start_products(arena, state, builder, child, len(entries)):
        return False
    for entry in entries:
        row = parent.rows_offset + uint32s[as_index(entry)]
        if not _start_row(arena, builder, child, uint32s[as_index(row + WEIGHT)]):
            return False
        for index in get_row_items(uint32s, row):
            _multiply_row(arena, child, uint32s[as_index(index)])
        _finish_row(arena, state, builder, child)
    return True


@inline
def _has_candidate(arena: Arena, row: int, candidate: int) -> bool:
    limb = arena.words[as_index(row + 1 + candidate // _PRIMES_PER_LIMB)]
    return _is_divisible(limb, candidate % _PRIMES_PER_LIMB)


@inline
def _compute_closure(arena: Arena, frame: Frame, candidate: int) -> bool:
    """Put the GCD of the rows with `candidate` in `arena.keys`. Return false if it has a check."""
    words, gcd, stride = arena.words, arena.keys, frame.vector_count + 1
    is_first = True
    for row in range(frame.rows_offset, frame.top, stride):
        if _has_candidate(arena, row, candidate):
            for limb in range(frame.vector_count):
                value = words[as_index(row + 1 + limb)]
                gcd[limb] = value if is_first else _compute_gcd(gcd[limb], value)
            is_first = False
    last_limb = candidate // _PRIMES_PER_LIMB
    has_check = _factorize_limb(gcd[last_limb]) >> as_index(candidate % _PRIMES_PER_LIMB) > ONE
    for limb in range(last_limb + 1, frame.vector_count):
        has_check |= gcd[limb] != ONE
    return not has_check


@inline
def _count_positions(arena: Arena, frame: Frame, candidate: int) -> int:
    """Count each position in the rows with `candidate`, into `item_counts`. Return their number."""
    words, row_count = arena.words, 0
    for row in range(frame.rows_offset, frame.top, frame.vector_count + 1):
        if _has_candidate(arena, row, candidate):
            row_count += 1
            weight = words[as_index(row)]
            for limb in range(frame.vector_count):
                value = words[as_index(row + 1 + limb)]
                if value != ONE:
                    for index in range(_PRIMES_PER_LIMB):
                        position = as_index(_PRIMES_PER_LIMB * limb + index)
                        arena.item_counts[position] += weight * np.uint64(
                            _is_divisible(value, index)
                        )
    return row_count


@inline
def _encode_products(
    arena: Arena, state: State, builder: Builder, parent: Frame, child: Frame, candidate: int
) -> bool:
    """Store the rows of `parent` with `candidate` in `child`, and return whether they fit."""
    for row in range(parent.rows_offset, parent.top, parent.vector_count + 1):
        if _has_candidate(arena, row, candidate):
            if not _start_row(arena, builder, child, arena.words[as_index(row)]):
                return False
            for limb in range(parent.vector_count):
                mask = _factorize_limb(arena.words[as_index(row + 1 + limb)])
                while mask:
                    _multiply_row(
                        arena, child, _PRIMES_PER_LIMB * limb + count_trailing_zeros(mask)
                    )
                    mask &= mask - ONE
            _finish_row(arena, state, builder, child)
    return True


@step
def branch_products(
    arena: Arena, state: State, builder: Builder, parent: Frame, child: Frame, candidate: int
) -> int:
    """Build `child`, the branch of `parent` on `candidate`, and return the outcome.

    `child.count` and `child.length` must already include the candidate.
    """
    uint32s, keys, counts = arena.uint32s, arena.keys, arena.item_counts
    position_count, first = _PRIMES_PER_LIMB * parent.vector_count, state.has_target
    state.work += 100 + 40 * (parent.top - parent.rows_offset)
    if not _compute_closure(arena, parent, candidate):
        return REJECTED
    if parent.top + estimate_list_words(parent.item_count) > state.arena_limit:
        return ARENA_FULL
    row_count = _count_positions(arena, parent, candidate)
    child.positive_count = counts[0]
    counts[candidate] = 0
    for position in range(first, candidate):
        if _is_divisible(keys[position // _PRIMES_PER_LIMB], position % _PRIMES_PER_LIMB):
            arena.itemset[as_index(child.length)] = uint32s[
                as_index(parent.ranks_offset + position)
            ]
            child.length += 1
            counts[position] = 0

    keys[0], candidate_count = 0, first
    for position in range(first, candidate):
        keys[as_index(candidate_count)] = (child.count - signed(counts[position])) << 32 | position
        candidate_count += signed(counts[position]) >= state.min_count
        counts[position] = 0
    item_count = candidate_count
    for position in range(candidate + 1, position_count):
        is_frequent = signed(counts[position]) >= state.min_count
        item_count += is_frequent
        counts[position] = item_count * is_frequent

    init_frame(child, PRODUCTS, candidate_count, item_count, parent.top)
    outcome = REJECTED if has_too_few_positives(state, child) else ACCEPTED
    if outcome == ACCEPTED and can_extend(state, child):
        sorted_keys = sort_keys(keys, candidate_count)
        for index in range(candidate_count):
            key = keys[as_index(sorted_keys + index)]
            position, missing = signed(key & LOW_32_BITS), signed(key >> HALF_WORD_BITS)
            uint32s[as_index(child.ranks_offset + index)] = uint32s[parent.ranks_offset + position]
            uint32s[as_index(child.counts_offset + index)] = child.count - missing
            counts[position] = index + 1
        if not (
            _start_products(arena, state, builder, child, row_count)
            and _encode_products(arena, state, builder, parent, child, candidate)
        ):
            outcome = ARENA_FULL
    counts[:position_count] = 0
    return outcome
