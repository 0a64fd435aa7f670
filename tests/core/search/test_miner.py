"""The miner on ranks, without a pipeline: ranges, shards and every kind of itemset."""

import math
import random
from collections import Counter
from itertools import chain, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.blocks import Baskets, from_lists
from closedsets_core.runtime.resources import MIB, Resources
from closedsets_core.search import root_builder
from closedsets_core.search.config import NO_LIMIT, Branches, SearchConfig, Tuning
from closedsets_core.search.miner import mine_branches
from tests.support import brute_force
from tests.support.tuning import tunings

ITEM_COUNT = 9
ORACLES = {
    "closed": brute_force.find_closed,
    "maximal": brute_force.find_maximal,
    "frequent": brute_force.find_frequent,
}


def mine_ranks(baskets, branches, config, function, threads=1):
    weights = Counter(tuple(set(basket)) for basket in baskets if basket)
    # With this many blocks, each thread builds a part of the root context.
    blocks = [from_lists(Baskets, [row], [weight]) for row, weight in weights.items()]
    return list(mine_branches(blocks, branches, config, Resources(64 * MIB, threads), function))


def list_itemsets(block):
    bounds = pairwise(block.offsets.tolist())
    rows = [tuple(block.items[start:stop].tolist()) for start, stop in bounds]
    return list(zip(rows, block.counts.tolist(), strict=True))


@pytest.mark.parametrize("kind", ORACLES)
@given(
    baskets=brute_force.basket_lists(ITEM_COUNT),
    min_count=st.integers(1, 4),
    min_length=st.integers(1, 4),
    max_length=st.sampled_from([1, 2, 3, 4, NO_LIMIT, NO_LIMIT]),
    required=st.sets(st.integers(0, ITEM_COUNT - 1), max_size=2),
    boundary=st.integers(0, ITEM_COUNT),
    shard_count=st.sampled_from([1, 1, 3]),
    tuning=tunings,
    threads=st.sampled_from([1, 3]),
)
def test_ranges_and_shards_cover_the_result(
    kind,
    baskets,
    min_count,
    min_length,
    max_length,
    required,
    boundary,
    shard_count,
    tuning,
    threads,
):
    baskets = [[*basket, *required] for basket in baskets]
    config = SearchConfig(min_count, ITEM_COUNT, 20, kind, min_length, max_length, tuning=tuning)
    config.required = tuple(required) if kind == "frequent" else ()
    expected = sorted(
        (tuple(sorted(items)), count)
        for items, count in ORACLES[kind](baskets, min_count).items()
        if min_length <= len(items) <= max_length and required <= items
    )
    actual, actual_count = [], 0
    for first, stop in pairwise([0, boundary, ITEM_COUNT]):
        for shard in range(shard_count):
            branches = Branches.from_rank_range(first, stop)
            branches = branches._replace(shard=shard, shard_count=shard_count)
            for rows in mine_ranks(baskets, branches, config, list_itemsets, threads):
                actual += rows
            actual_count += sum(mine_ranks(baskets, branches, config, None, threads))
    if kind != "frequent" and shard_count > 1:
        assert sorted(set(actual)) == expected
    else:
        assert sorted(actual) == expected
        assert actual_count == len(expected)


@pytest.mark.parametrize("column_bias", [0, 10_000])
def test_a_root_built_in_parallel_gives_the_same_itemsets(monkeypatch, column_bias):
    copied_parts, copy_part = [], root_builder.copy_part

    def record_part(arena, frames, parts, index):
        copied_parts.append(index)
        copy_part(arena, frames, parts, index)

    monkeypatch.setattr(root_builder, "copy_part", record_part)
    rng = random.Random(4)
    baskets = [rng.sample(range(70), 8) for _ in range(2000)] * 3 + [range(70)] * 5
    config = SearchConfig(20, 70, tuning=Tuning(column_bias=column_bias))
    branches = Branches.from_rank_range(0, 70)
    serial, parallel = (
        sorted(chain.from_iterable(mine_ranks(baskets, branches, config, list_itemsets, threads)))
        for threads in (1, 3)
    )
    assert sorted(copied_parts) == [0, 1, 2]
    assert len(serial) > 2000
    assert parallel == serial


@pytest.mark.parametrize(("min_length", "max_length"), [(1, 30), (40, 60), (99, NO_LIMIT)])
def test_subsets_of_a_long_itemset_are_counted_without_enumeration(min_length, max_length):
    baskets = [range(100), range(100), range(50)]
    config = SearchConfig(2, 100, kind="frequent", min_length=min_length, max_length=max_length)
    counts = mine_ranks(baskets, Branches.from_rank_range(0, 100), config, None, threads=2)
    lengths = range(min_length, min(max_length, 100) + 1)
    assert sum(counts) == sum(math.comb(100, length) for length in lengths)
