"""The external sort and the prefix merge."""

import random
import tracemalloc
import weakref
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from closedsets_core.blocks import Itemsets, count_rows, from_lists
from closedsets_core.runtime.resources import MIB, Resources
from closedsets_core.runtime.spill_file import SpillFile
from closedsets_core.search.config import SearchConfig, Tuning
from closedsets_core.sorting.sorter import Sorter, split_merge_shards

RANKS = st.sampled_from([0, 1, 2, 3, 23, 254, 255, 256, 511, 65_535, 65_536])
ROW_LISTS = st.lists(
    st.tuples(st.sampled_from([1, 2, 255, 256, 2**32 - 1]), st.sets(RANKS, min_size=1).map(sorted)),
    min_size=1,
    max_size=150,
)


def to_block(rows):
    return from_lists(Itemsets, [items for _, items in rows], [count for count, _ in rows])


def to_rows(block):
    spans = zip(block.counts.tolist(), pairwise(block.offsets), strict=True)
    return [(count, block.items[start:stop].tolist()) for count, (start, stop) in spans]


def sort_rows(rows, item_count, run_bytes, threads=2, **options):
    """Return the (count, items) `rows` after a `Sorter`, and its number of spilled runs."""
    config = SearchConfig(1, item_count, block_size=50, tuning=Tuning(run_bytes=run_bytes))
    with closing(Sorter(max(rows)[0], config, Resources(64 * MIB, threads), **options)) as sorter:
        for start in range(0, len(rows), 7):
            sorter.add(to_block(rows[start : start + 7]))
        return [row for part in sorter.map_sorted(to_rows) for row in part], sorter.spilled_runs


def compute_expected(rows, drop_prefixes):
    rows = sorted(rows, key=lambda row: (-row[0], row[1]))
    return [
        (count, items)
        for (count, items), (next_count, next_items) in pairwise([*rows, (0, [])])
        if not (drop_prefixes and count == next_count and next_items[: len(items)] == items)
    ]


@given(ROW_LISTS, st.sampled_from([None, 1, 2000]), st.booleans(), st.sampled_from([1, 3]))
def test_order_and_prefixes(rows, run_bytes, drop_prefixes, threads):
    item_count = max(items[-1] for _, items in rows) + 1
    actual, _ = sort_rows(rows, item_count, run_bytes, threads, drop_prefixes=drop_prefixes)
    assert actual == compute_expected(rows, drop_prefixes)


@pytest.mark.parametrize("run_bytes", [None, 100_000])
@pytest.mark.parametrize("drop_prefixes", [False, True])
def test_many_rows_with_long_common_prefixes(run_bytes, drop_prefixes):
    """Without `run_bytes`, there are enough rows for a parallel merge of runs in memory."""
    rng = random.Random(1)
    rows = [
        (rng.randint(1, 3), [*range(rng.randint(1, 80)), *range(90, rng.randint(85, 139), 7)])
        for _ in range(24_000)
    ]
    actual, spilled_runs = sort_rows(rows, 140, run_bytes, drop_prefixes=drop_prefixes)
    assert actual == compute_expected(rows, drop_prefixes)
    assert (spilled_runs > 10) == bool(run_bytes)


@pytest.mark.parametrize("drop_prefixes", [False, True])
def test_many_runs_are_merged_in_several_passes_through_few_files(monkeypatch, drop_prefixes):
    open_files, open_counts, create_file = weakref.WeakSet(), [], SpillFile.create

    def create_and_count(directory):
        open_files.add(file := create_file(directory))
        open_counts.append(len(open_files))
        return file

    monkeypatch.setattr(SpillFile, "create", create_and_count)
    rng = random.Random(1)
    rows = [(rng.randint(1, 3), sorted(rng.sample(range(12), n % 6 + 1))) for n in range(3000)]
    actual, spilled_runs = sort_rows(rows, 12, 600, drop_prefixes=drop_prefixes)
    assert actual == compute_expected(rows, drop_prefixes)
    assert max(open_counts) <= 3 < len(open_counts) < spilled_runs
    assert not open_files


def test_memory_does_not_grow_with_the_spill():
    rng, row_count, memory = np.random.default_rng(1), 4096, 2 * MIB
    offsets = 8 * np.arange(row_count + 1)
    items = rng.integers(0, 60_000, offsets[-1], np.uint32)
    config = SearchConfig(1, 60_000, block_size=4096)
    with closing(Sorter(2**20, config, Resources(memory, 1), drop_prefixes=False)) as sorter:
        tracemalloc.start()
        try:
            for _ in range(500):
                sorter.add(Itemsets(offsets, items, rng.integers(1, 2**20, row_count)))
            assert sum(sorter.map_sorted(count_rows)) == 500 * row_count
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert sorter.spilled_runs > 50
    assert peak < 2 * memory


def test_ranks_are_compared_and_not_their_text():
    rows = [(5, [1, 2]), (5, [1, 23])]
    assert sort_rows(rows, 24, None, drop_prefixes=True)[0] == rows


def test_maximal_sets_merge_regardless_of_count():
    rows = [(9, [1, 2]), (4, [1, 2, 3]), (7, [2])]
    actual, _ = sort_rows(rows, 4, 1, drop_prefixes=True, by_count=False)
    assert actual == [(4, [1, 2, 3]), (7, [2])]


@given(ROW_LISTS, st.integers(1, 9))
def test_shards_can_be_merged_independently(rows, shard_count):
    shards = split_merge_shards(to_block(rows), shard_count, by_count=True)
    merged = [row for _, shard in shards for row in compute_expected(to_rows(shard), True)]
    assert compute_expected(merged, False) == compute_expected(rows, True)
