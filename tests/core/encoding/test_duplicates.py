"""Merging equal baskets preserves the weight of each distinct basket."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from closedsets_core.blocks import Baskets, count_rows, from_lists, split_block
from closedsets_core.encoding.duplicates import merge_duplicate_baskets
from closedsets_core.runtime.resources import KIB, MIB, Resources
from closedsets_core.runtime.spool import Spool
from closedsets_core.search.config import Tuning
from tests.support import brute_force
from tests.support.sessions import mine_with_session

ITEM_COUNT = 40


def sum_weights(blocks):
    weights = Counter()
    for block in blocks:
        for (start, stop), weight in zip(pairwise(block.offsets), block.weights, strict=True):
            weights[frozenset(block.items[start:stop].tolist())] += weight
    return weights


def generate_rows(distinct_count, copy_count):
    """Return `copy_count` adjacent copies of each random row, with its items shuffled."""
    rng = random.Random(1)
    rows = [rng.sample(range(ITEM_COUNT), rng.randint(1, 7)) for _ in range(distinct_count)]
    return [rng.sample(row, len(row)) for row in rows for _ in range(copy_count)]


def spool_rows(rows):
    block = from_lists(Baskets, rows, [1 + index % 3 for index in range(len(rows))])
    spool = Spool(Baskets, MIB)
    spool.extend(split_block(block, 2000))
    return spool


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("memory", [16 * KIB, MIB], ids=["flushing", "fitting"])
def test_equal_rows_merge_in_any_item_order(threads, memory):
    baskets = spool_rows(generate_rows(1000, 5))
    with merge_duplicate_baskets(baskets, ITEM_COUNT, 4, Resources(memory, threads)) as merged:
        assert sum_weights(merged) == sum_weights(baskets)
        assert sum(map(count_rows, merged)) < 1100


@pytest.mark.parametrize("rows", [generate_rows(5000, 1), 9 * [range(ITEM_COUNT)]])
def test_distinct_or_oversized_rows_abandon_the_merge(rows):
    assert merge_duplicate_baskets(spool_rows(rows), ITEM_COUNT, 1, Resources(KIB)) is None


def test_repeated_baskets_are_mined_exactly_after_merging():
    rows = [row for row in generate_rows(30, 40) if len(row) < 6]
    actual, _ = mine_with_session(rows, None, Tuning(root_capacity=4000), min_count=50)
    assert actual == brute_force.compute_expected(rows, 50) != []
