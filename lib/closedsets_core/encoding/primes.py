"""The prime encoding: ranks 0, 1, 2, ... are the primes 2, 3, 5, ..., and a basket is a product."""

from functools import cached_property
from itertools import accumulate, count, repeat
from typing import Any, NamedTuple, Self, TypeAlias

import gmpy2
import numpy as np

from closedsets_core.blocks import (
    Baskets,
    Int64s,
    UInt32s,
    compute_offsets,
    concatenate_blocks,
    count_rows,
    slice_rows,
)
from closedsets_core.encoding.baskets import check_items
from closedsets_core.kernels.clopn.primes import BATCH_SIZE, Divisors, factorize_rows, pack_primes
from closedsets_core.runtime.resources import GIB
from closedsets_core.runtime.serialization import (
    deserialize_block,
    make_corruption_error,
    serialize_block,
)

# An array of gmpy2 integers. NumPy's loops over it run no Python code.
BigIntegers: TypeAlias = np.ndarray[Any, np.dtype[np.object_]]

gcd = np.frompyfunc(gmpy2.gcd, 2, 1)
divide_exactly = np.frompyfunc(gmpy2.divexact, 2, 1)
_to_mpz = np.frompyfunc(gmpy2.mpz, 1, 1)

# The number of factors that one round of `_multiply_rows` combines.
_FAN_IN = 16
# Above this size, a remainder tree factorizes a product faster than trial division.
_MAX_TRIAL_LIMBS = 2048
_PRIMES_PER_LEAF = 2 * BATCH_SIZE
# The product of any 11 distinct primes exceeds 32 bits.
_MAX_PRIMES_PER_LIMB = 10
# Above this number of primes, sympy's sieve saves more time than importing sympy takes.
_MIN_SIEVED_PRIMES = 100_000
# sympy stays resident, which only a stage of this size can ignore.
_MIN_SIEVE_MEMORY = GIB


class Products(NamedTuple):
    """A block of weighted products. Each row is an integer in base 2**32, lowest limb first."""

    offsets: Int64s
    limbs: UInt32s
    weights: Int64s

    @classmethod
    def from_integers(cls, integers: BigIntegers, weights: Int64s) -> "Products":
        """Build a block with one row for each of `integers`."""
        values = integers.tolist()
        bit_lengths = np.fromiter(map(gmpy2.bit_length, values), np.int64, len(values))
        limb_counts = (bit_lengths + 31) // 32
        rows = map(gmpy2.mpz.to_bytes, values, (4 * limb_counts).tolist(), repeat("little"))
        limbs = np.frombuffer(bytearray().join(rows), np.uint32)
        return cls(compute_offsets(limb_counts), limbs, weights)

    @classmethod
    def merge_integers(cls, integers: BigIntegers, weights: Int64s) -> "Products":
        """Build a block with one row for each distinct value of `integers`, summing `weights`."""
        first_index: dict[Any, int] = {}
        indices = np.fromiter(
            map(first_index.setdefault, integers, count()), np.int64, len(integers)
        )
        sums = np.zeros(len(integers), np.int64)
        np.add.at(sums, indices, weights)
        rows = np.flatnonzero(sums)
        return cls.from_integers(integers[rows], sums[rows])

    def to_integers(self, rows: np.ndarray | slice = slice(None)) -> BigIntegers:
        """Return the products of `rows`."""
        starts, stops = 4 * self.offsets[:-1][rows], 4 * self.offsets[1:][rows]
        data = map(self.limbs.tobytes().__getitem__, map(slice, starts.tolist(), stops.tolist()))
        return np.fromiter(map(gmpy2.mpz.from_bytes, data, repeat("little")), object, len(starts))


class _SerializedPrimes(NamedTuple):
    values: UInt32s


class PrimeTable:
    """The prime of each rank, in the ascending array `values`. It is thread-safe."""

    def __init__(self, values: UInt32s) -> None:
        self.values = values
        # Inverses modulo 2**32 by Newton's method: each iteration doubles the 3 correct bits.
        inverses = values.copy()
        for _ in range(4):
            inverses *= 2 - values * inverses
        self._divisors = Divisors(values, inverses)

    @classmethod
    def generate(cls, prime_count: int, memory: int | None = None) -> Self:
        """Build the table of the first `prime_count` primes, in a stage with `memory` bytes."""
        if prime_count >= _MIN_SIEVED_PRIMES and (memory is None or memory >= _MIN_SIEVE_MEMORY):
            from sympy import Sieve

            return cls(np.array(Sieve()[1 : prime_count + 1], np.uint32))
        primes = accumulate(repeat(None), lambda prime, _: gmpy2.next_prime(prime), initial=2)
        return cls(np.fromiter(primes, np.uint32, prime_count))

    def dumps(self) -> bytes:
        return serialize_block(_SerializedPrimes(self.values))

    @classmethod
    def loads(cls, data: bytes) -> Self:
        return cls(deserialize_block(_SerializedPrimes, data).values)

    def encode(self, baskets: Baskets) -> Products:
        """Return the products of `baskets`, with equal products merged."""
        products = self.multiply(baskets.offsets, baskets.items)
        return Products.merge_integers(products, baskets.weights)

    def multiply(self, offsets: Int64s, items: UInt32s) -> BigIntegers:
        """Return the product of the primes of each row `items[offsets[i]:offsets[i + 1]]`."""
        check_items(items, len(self.values))
        word_offsets = np.empty_like(offsets)
        words = np.empty(len(items) + len(offsets), np.uint64)
        pack_primes(offsets, items, self.values, word_offsets, words)
        return _multiply_rows(word_offsets, _to_mpz(words[: word_offsets[-1]]))

    def factorize(self, products: Products) -> Baskets:
        """Return the ascending ranks of each row of `products`.

        Raises `RunError` unless each row is a product of distinct primes from the table.
        """
        blocks, start = [], 0
        for row in np.flatnonzero(np.diff(products.offsets) > _MAX_TRIAL_LIMBS).tolist():
            blocks.append(self._factorize_by_trial(slice_rows(products, start, row)))
            blocks.append(self._factorize_by_tree(slice_rows(products, row, row + 1)))
            start = row + 1
        last = self._factorize_by_trial(slice_rows(products, start, count_rows(products)))
        return concatenate_blocks([*blocks, last]) if blocks else last

    def _factorize_by_trial(self, products: Products, min_ranks: Int64s | None = None) -> Baskets:
        """Factorize by trial division, which for each row starts at its entry of `min_ranks`."""
        offsets, limbs, weights = products
        if min_ranks is None:
            min_ranks = np.zeros(len(weights), np.int64)
        items = np.empty(_MAX_PRIMES_PER_LIMB * len(limbs) + 1, np.uint32)
        factors = Baskets(np.empty_like(offsets), items, weights)
        carries = np.empty(BATCH_SIZE, np.uint32)
        if not factorize_rows(limbs.copy(), offsets, min_ranks, self._divisors, carries, factors):
            raise make_corruption_error()
        return factors._replace(items=items[: factors.offsets[-1]].copy())

    def _factorize_by_tree(self, product: Products) -> Baskets:
        """Factorize the one row of `product` through its GCD with each leaf of the product tree."""
        remainders = integer = product.to_integers()
        for level in reversed(self._product_tree):
            remainders = remainders.repeat(2)[: len(level)] % level
        divisors = gcd(remainders, self._product_tree[0])
        if _multiply_rows(np.array([0, len(divisors)]), divisors) != integer:
            raise make_corruption_error()
        rows = Products.from_integers(divisors, np.ones(len(divisors), np.int64))
        items = self._factorize_by_trial(rows, _PRIMES_PER_LEAF * np.arange(len(divisors))).items
        return Baskets(np.array([0, len(items)]), items, product.weights)

    @cached_property
    def _product_tree(self) -> list[BigIntegers]:
        """The levels, from the leaves up. A node is the product of its two children."""
        prime_count = len(self.values)
        offsets = np.append(np.arange(0, prime_count, _PRIMES_PER_LEAF), prime_count)
        levels = [self.multiply(offsets, np.arange(prime_count, dtype=np.uint32))]
        while len(levels[-1]) > 2:
            levels.append(np.multiply.reduceat(levels[-1], np.arange(0, len(levels[-1]), 2)))
        return levels


def _multiply_rows(offsets: Int64s, factors: BigIntegers) -> BigIntegers:
    """Multiply each non-empty row of `factors`, in rounds that keep the operands' sizes similar."""
    while len(factors) >= len(offsets):
        group_counts = -(-np.diff(offsets) // _FAN_IN)
        next_offsets = compute_offsets(group_counts)
        starts = np.repeat(offsets[:-1] - _FAN_IN * next_offsets[:-1], group_counts)
        factors = np.multiply.reduceat(factors, starts + _FAN_IN * np.arange(len(starts)))
        offsets = next_offsets
    return factors
