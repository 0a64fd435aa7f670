"""CloPN's map and reduce: conditional contexts by division, and closures by GCD."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from closedsets_core.algorithms.clopn.closures import ProductContext
from closedsets_core.blocks import (
    Itemsets,
    coalesce_blocks,
    compute_offsets,
    count_rows,
    split_block,
    take_rows,
)
from closedsets_core.encoding.primes import PrimeTable, Products, divide_exactly
from closedsets_core.partitioning.planner import Partition
from closedsets_core.runtime.resources import Resources
from closedsets_core.search.config import BlockFunction, Branches, SearchConfig
from closedsets_core.search.miner import mine_branches

# A GCD's cost is quadratic in its operands' size, and that of counting their factors is linear.
_MAX_GCD_LIMBS = 128


class ContextDivider:
    """The map step: divides products into the conditional contexts of `partitions`. Thread-safe."""

    def __init__(self, primes: PrimeTable, partitions: Sequence[Partition]) -> None:
        self._primes = primes
        self._ranges = [
            (partition.first, partition.stop, partition.is_exact) for partition in partitions
        ]

    def __call__(self, block: Products) -> Iterator[tuple[int, Products]]:
        """Yield each partition's index with its part of `block`, from the last partition down.

        A partition gets the products that one of its primes divides. Its primes are then divided
        out, except for exact partitions. One trial division serves all partitions; a GCD with each
        partition's product is far slower.
        """
        if len(self._ranges) == 1:
            yield 0, block
            return
        factors, quotients = self._primes.factorize(block), block.to_integers()
        for index, (first, stop, is_exact) in reversed([*enumerate(self._ranges)]):
            positions = np.flatnonzero((first <= factors.items) & (factors.items < stop))
            if not len(positions):
                continue
            factor_counts = np.diff(np.searchsorted(positions, factors.offsets))
            rows = np.flatnonzero(factor_counts)
            if is_exact:
                yield index, take_rows(block, rows)
            else:
                yield index, Products.merge_integers(quotients[rows], block.weights[rows])
            if index:
                offsets = compute_offsets(factor_counts[rows])
                divisors = self._primes.multiply(offsets, factors.items[positions])
                quotients[rows] = divide_exactly(quotients[rows], divisors)


def merge_product_blocks(blocks: Iterable[Products], resources: Resources) -> Iterator[Products]:
    """Resize `blocks` to suit `resources`, and merge the equal products within each block."""
    # Factors take about four times the bytes of their product.
    for block in coalesce_blocks(blocks, resources.block_bytes // 4):
        for part in split_block(block, resources.block_bytes // 8):
            yield Products.merge_integers(part.to_integers(), part.weights)


def mine_context(
    blocks: Iterable[Products],
    branches: Branches,
    primes: PrimeTable,
    config: SearchConfig,
    resources: Resources,
    function: BlockFunction,
) -> Iterator[Any]:
    """The reduce step: like `mine_branches`, for the products `blocks` of one conditional context.

    The closure of each single item is the GCD of its products, and the search continues below it.
    """
    with closing(ProductContext(blocks, primes, resources)) as context:
        if _should_close_by_gcd(context, config):
            for closures in _iter_item_closures(context, branches, config):
                yield from map(function or count_rows, split_block(closures, config.block_size))
            branches = branches._replace(skips_first_level=True)
        remaining = resources.subtract(context.baskets.resident_bytes)
        yield from mine_branches(context.baskets, branches, config, remaining, function)


def _should_close_by_gcd(context: ProductContext, config: SearchConfig) -> bool:
    """Return whether GCDs, rather than the search, find the closures of single items."""
    # A GCD does not tell whether a closure is maximal, nor its number of positives.
    if config.kind != "closed" or config.has_target:
        return False
    return config.gcd_only or context.mean_operand_limbs <= _MAX_GCD_LIMBS


def _iter_item_closures(
    context: ProductContext, branches: Branches, config: SearchConfig
) -> Iterator[Itemsets]:
    """Yield the results that are the closure of one candidate of `branches`."""
    items = branches.candidates[branches.first :].astype(np.int64)
    counts = context.counts[items]
    # Items with the same closure have the same count, and therefore the same shard.
    is_assigned = counts % branches.shard_count == branches.shard
    for closures in context.iter_closures(items[is_assigned & (counts >= config.min_count)]):
        yield take_rows(closures, config.is_valid_length(np.diff(closures.offsets)))
