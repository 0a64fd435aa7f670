"""Expansion of the closed sets into the frequent itemsets, or into their number."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from closedsets_core.blocks import (
    Itemsets,
    compute_offsets,
    count_rows,
    from_lists,
    split_block,
    take_rows,
)
from closedsets_core.encoding.flist import FList, get_max_block_items
from closedsets_core.kernels.results.frequent import ItemsetFilter
from closedsets_core.kernels.results.index import ClosureIndex
from closedsets_core.query import Query
from closedsets_core.results.frequent import build_filter, iter_frequent_sets
from closedsets_core.results.index import IndexTooLargeError, build_index
from closedsets_core.results.itemset_table import ItemsetTable
from closedsets_core.results.path_count import count_paths
from closedsets_core.runtime.memory_budget import ExpansionShares
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool

Output = TypeVar("Output")


class _Subproblem(NamedTuple):
    """The itemsets with ranks below `stop` that pass `itemset_filter`, each plus `suffix`."""

    closed_sets: Spool[Itemsets]  # enough of them to determine the counts
    itemset_filter: ItemsetFilter
    stop: int
    suffix: tuple[int, ...] = ()


def expand_closed_sets(
    closed_sets: Spool[Itemsets], flist: FList, query: Query, resources: Resources
) -> Iterator[Itemsets]:
    """Yield each frequent itemset that passes the filters of `query` once, in any order."""
    block_size = get_max_block_items(flist, resources)

    def list_itemsets(index: ClosureIndex, subproblem: _Subproblem) -> Iterator[Itemsets]:
        suffix = subproblem.suffix
        size = block_size // (1 + len(suffix))
        blocks = iter_frequent_sets(index, subproblem.itemset_filter, size)
        return map(partial(_append_suffix, suffix=suffix), blocks)

    return _solve_subproblems(closed_sets, flist, query, resources, list_itemsets, lambda row: row)


def count_frequent_sets(
    closed_sets: Spool[Itemsets], flist: FList, query: Query, resources: Resources
) -> int:
    """Count the frequent itemsets that pass the filters of `query`, without enumerating them."""

    def count_itemsets(index: ClosureIndex, subproblem: _Subproblem) -> Iterator[int]:
        yield count_paths(
            index, subproblem.itemset_filter, resources.get_bytes(ExpansionShares.INDEX)
        )

    return sum(_solve_subproblems(closed_sets, flist, query, resources, count_itemsets, count_rows))


def _solve_subproblems(
    closed_sets: Spool[Itemsets],
    flist: FList,
    query: Query,
    resources: Resources,
    solve: Callable[[ClosureIndex, _Subproblem], Iterator[Output]],
    convert_itemset: Callable[[Itemsets], Output],
) -> Iterator[Output]:
    """Split the problem by the highest rank, then by the next, until each index fits in memory.

    `solve` yields the output for an index; it may raise `IndexTooLargeError` before its first
    value. `convert_itemset` gives the output for a single itemset that a split isolates.
    """
    item_count = count_rows(flist.labels)
    pending = [_Subproblem(closed_sets, build_filter(query, flist), item_count)]
    while pending:
        closed_sets, itemset_filter, stop, suffix = subproblem = pending.pop()
        min_length, max_length, required = itemset_filter[:3]
        start = max([itemset_filter.min_last_rank, *required.tolist()])
        if start >= stop or max(1, min_length) > min(max_length, stop):
            continue
        if suffix or (start, stop) != (0, item_count):
            closed_sets = _project_closed_sets(closed_sets, start, stop, resources)
        try:
            yield from solve(
                build_index(closed_sets, stop, flist.basket_count, resources), subproblem
            )
            continue
        except IndexTooLargeError:
            if sum(map(count_rows, closed_sets)) < 2:
                raise
        if stop - start > 1:
            midpoint = (start + stop) // 2
            for low, high in (start, midpoint), (midpoint, stop):
                half_filter = itemset_filter._replace(min_last_rank=low)
                pending.append(_Subproblem(closed_sets, half_filter, high, suffix))
            continue
        required = required[required != start]
        if min_length <= 1 and not len(required):
            count = max(int(block.counts.max(initial=0)) for block in closed_sets)
            yield convert_itemset(from_lists(Itemsets, [[start, *suffix]], [count]))
        prefix_filter = ItemsetFilter(min_length - 1, max_length - 1, required)
        pending.append(_Subproblem(closed_sets, prefix_filter, start, (start, *suffix)))


def _project_closed_sets(
    closed_sets: Spool[Itemsets], start: int, stop: int, resources: Resources
) -> Spool[Itemsets]:
    """Return the sets with a rank in `start:stop`, without higher ranks.

    Sets that become equal are merged into one, with the highest count, as far as memory allows.
    """
    projection = Spool.from_share(Itemsets, resources, ExpansionShares.PROJECTED_SPOOL)
    table, counts = ItemsetTable(), np.empty(0, np.int64)

    def flush_table() -> None:
        for chunk in split_block(table.to_itemsets(counts), resources.block_bytes // 4):
            projection.append(Itemsets(chunk.offsets, chunk.items.copy(), chunk.counts.copy()))

    for block in closed_sets:
        mask = block.items < stop
        block = Itemsets(compute_offsets(mask)[block.offsets], block.items[mask], block.counts)
        block = take_rows(block, np.diff(compute_offsets(block.items >= start)[block.offsets]) > 0)
        itemset_ids = table.add(block)
        counts = np.pad(counts, (0, len(table) - len(counts)))
        np.maximum.at(counts, itemset_ids, block.counts)
        if table.nbytes > resources.get_bytes(ExpansionShares.DISTINCT_ROWS):
            flush_table()
            table, counts = ItemsetTable(), np.empty(0, np.int64)
    flush_table()
    return projection


def _append_suffix(block: Itemsets, suffix: tuple[int, ...]) -> Itemsets:
    """Return `block` with the ranks of `suffix` appended to each row."""
    if not suffix:
        return block
    positions = np.repeat(block.offsets[1:], len(suffix))
    items = np.insert(block.items, positions, np.tile(suffix, count_rows(block)))
    offsets = block.offsets + len(suffix) * np.arange(len(block.offsets))
    return Itemsets(offsets, items, block.counts)
