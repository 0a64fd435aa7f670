"""Kernels of the prime encoding: packing primes into words for GMP, and trial division."""

from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Baskets, Int64s, UInt32s, Words
from closedsets_core.kernels.decorators import inline, kernel
from closedsets_core.kernels.intrinsics import count_leading_zeros

# The integer of primes that one vectorized pass of trial division tests.
BATCH_SIZE = 128

_LIMB_BITS = np.uint64(32)
_LIMB_MASK = np.uint64(0xFFFFFFFF)


class Divisors(NamedTuple):
    primes: UInt32s  # ascending
    inverses: UInt32s  # modulo 2**32; unused for the prime 2


@kernel
def pack_primes(
    offsets: Int64s, items: UInt32s, primes: UInt32s, word_offsets: Int64s, words: Words
) -> None:
    """Multiply the `primes` of each row of `items` into at least one 64-bit word.

    The words of row `i` are `words[word_offsets[i]:word_offsets[i + 1]]`. `word_offsets` has the
    shape of `offsets`, and `words` has capacity for one word for each item and each row.
    """
    end = word_offsets[0] = 0
    for row in range(len(offsets) - 1):
        word = np.uint64(1)
        for position in range(offsets[row], offsets[row + 1]):
            prime = np.uint64(primes[items[np.uint64(position)]])
            if count_leading_zeros(word) + count_leading_zeros(prime) < 64:
                words[end] = word
                end += 1
                word = np.uint64(1)
            word *= prime
        words[end] = word
        end += 1
        word_offsets[row + 1] = end


@inline
def _try_batch(
    integer: UInt32s, limb_count: int, primes: UInt32s, inverses: UInt32s, carries: UInt32s
) -> bool:
    """Return whether any of `primes` divides `integer[:limb_count]`.

    This is exact division from the lowest limb: `carries[i]` ends as 0 if `primes[i]` divides it.
    """
    for lane in range(len(primes)):
        carries[lane] = 0
    for index in range(limb_count):
        limb = integer[index]
        for lane in range(len(primes)):
            carry = carries[lane]
            quotient = np.uint32(np.uint32(limb - carry) * inverses[lane])
            high = np.uint32(np.uint64(quotient) * np.uint64(primes[lane]) >> _LIMB_BITS)
            carries[lane] = high + np.uint32(limb < carry)
    min_carry = np.uint32(1)
    for lane in range(len(primes)):
        min_carry = min(min_carry, carries[lane])
    return min_carry == 0


@inline
def _divide_exactly(
    integer: UInt32s, limb_count: int, divisor: np.uint64, inverse: np.uint64
) -> int:
    """Divide `integer` in place by its odd 32-bit factor `divisor`. Returns the new limb count."""
    carry = np.uint64(0)
    for index in range(limb_count):
        limb = np.uint64(integer[index])
        quotient = (limb - carry) * inverse & _LIMB_MASK
        integer[index] = quotient
        carry = (quotient * divisor >> _LIMB_BITS) + np.uint64(limb < carry)
    return limb_count - (limb_count > 1 and integer[limb_count - 1] == 0)


@inline
def _divide_by_two(integer: UInt32s, limb_count: int) -> int:
    """Divide the even `integer` in place by 2. Returns the new limb count."""
    carry = np.uint64(0)
    for index in range(limb_count - 1, -1, -1):
        dividend = carry << _LIMB_BITS | np.uint64(integer[index])
        integer[index] = dividend >> np.uint64(1)
        carry = dividend & np.uint64(1)
    return limb_count - (limb_count > 1 and integer[limb_count - 1] == 0)


@inline
def _find_rank(primes: UInt32s, first: int, value: np.uint64) -> int:
    """Return the last index from `first` on at which `primes` is at most `value`."""
    span = len(primes) - first
    while span > 1:
        half = span >> 1
        first += half * (primes[np.uint64(first + half)] <= value)
        span -= half
    return first


@kernel
def factorize_rows(
    limbs: UInt32s,
    offsets: Int64s,
    min_ranks: Int64s,
    divisors: Divisors,
    carries: UInt32s,
    factors: Baskets,
) -> bool:
    """Write the ascending ranks of each row's prime factors to `factors`. Overwrites `limbs`.

    Row `i` is `limbs[offsets[i]:offsets[i + 1]]`, and has no rank below `min_ranks[i]`. `carries`
    is scratch of shape (BATCH_SIZE,). `factors.items` has capacity for all factors and one more.
    Returns whether every row is a product of distinct primes from `divisors`.
    """
    primes, inverses = divisors
    end = factors.offsets[0] = 0
    for row in range(len(min_ranks)):
        integer, first = limbs[offsets[row] : offsets[row + 1]], min_ranks[row]
        limb_count = len(integer)
        if limb_count == 0 or integer[limb_count - 1] == 0:
            return False
        if first == 0 and len(primes) and primes[0] == 2:
            first = 1
            if integer[0] & 1 == 0:
                limb_count = _divide_by_two(integer, limb_count)
                factors.items[end] = 0
                end += 1
        has_changed = True
        while limb_count > 1 or integer[0] > 1:
            if first >= len(primes):
                return False
            if limb_count == 1 and has_changed:
                rank = _find_rank(primes, first, np.uint64(integer[0]))
                if primes[rank] == integer[0]:
                    factors.items[end] = rank
                    end += 1
                    break
            stop = min(first + BATCH_SIZE, len(primes))
            has_changed = _try_batch(
                integer, limb_count, primes[first:stop], inverses[first:stop], carries
            )
            if has_changed:
                start = end
                for lane in range(stop - first):
                    factors.items[np.uint64(end)] = first + lane
                    end += carries[lane] == 0
                divisor = inverse = np.uint64(1)
                for rank in factors.items[start:end]:
                    if divisor * primes[rank] > _LIMB_MASK:
                        limb_count = _divide_exactly(integer, limb_count, divisor, inverse)
                        divisor = inverse = np.uint64(1)
                    divisor *= primes[rank]
                    inverse *= inverses[rank]
                limb_count = _divide_exactly(integer, limb_count, divisor, inverse)
            first = stop
        factors.offsets[row + 1] = end
    return True
