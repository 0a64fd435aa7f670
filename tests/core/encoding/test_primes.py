"""Encoding baskets as products of primes, and factorizing them."""

import math
import random

import numpy as np
import pytest
import sympy

from closedsets_core.blocks import Baskets, from_lists
from closedsets_core.encoding.primes import PrimeTable, Products
from closedsets_core.errors import RunError
from closedsets_core.runtime.serialization import deserialize_block, serialize_block


def encode_rows(primes, rows):
    return primes.encode(from_lists(Baskets, rows, [1] * len(rows)))


def list_rows(baskets):
    return [row.tolist() for row in np.split(baskets.items, baskets.offsets[1:-1])]


@pytest.mark.parametrize("prime_count", [0, 1, 1000, 100_001])
def test_table_has_the_first_primes(prime_count):
    expected = sympy.primerange(sympy.prime(prime_count + 1))
    assert PrimeTable.generate(prime_count).values.tolist() == list(expected)


@pytest.mark.parametrize("item_count", [1, 2, 128, 129, 130, 257, 3000, 40_000])
def test_factorize_inverts_encode(item_count):
    """The longest rows take the remainder tree."""
    rng = random.Random(item_count)
    primes = PrimeTable.loads(PrimeTable.generate(item_count).dumps())
    lengths = [1, item_count // 2, 2, 3, 9, item_count // 9, item_count - 1, 40, 0, item_count]
    samples = [rng.sample(range(item_count), min(length, item_count)) for length in lengths]
    rows = [*map(list, dict.fromkeys(map(frozenset, [*samples, [0], [item_count - 1]])))]
    products = deserialize_block(Products, serialize_block(encode_rows(primes, rows)))
    expected = [math.prod(primes.values[row].tolist()) for row in rows]
    assert products.to_integers().tolist() == expected
    assert list_rows(primes.factorize(products)) == [*map(sorted, rows)]


def test_primes_of_32_bits():
    values = [2, 3, *sympy.primerange(2**32 - 400, 2**32)]
    primes, rng = PrimeTable(np.array(values, np.uint32)), random.Random(0)
    rows = [sorted(rng.sample(range(len(values)), length)) for length in range(len(values) + 1)]
    assert list_rows(primes.factorize(encode_rows(primes, rows))) == rows


@pytest.mark.parametrize("integer", [0, 4, 45, 13, 2 * 13**20, 3**50_000, 13**20_000], ids=range(7))
def test_invalid_product_is_rejected(integer):
    data = integer.to_bytes(-(-integer.bit_length() // 32) * 4, "little")
    limbs = np.frombuffer(data, np.uint32).copy()
    with pytest.raises(RunError, match="Intermediate data"):
        PrimeTable.generate(5).factorize(
            Products(np.array([0, len(limbs)]), limbs, np.ones(1, np.int64))
        )
