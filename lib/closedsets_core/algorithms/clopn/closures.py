"""The closure of each item of a context: the GCD of the products that its prime divides."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, starmap

import numpy as np

from closedsets_core.blocks import Baskets, Int64s, Itemsets, count_rows, slice_rows, take_rows
from closedsets_core.encoding.baskets import add_item_counts
from closedsets_core.encoding.primes import PrimeTable, Products, gcd
from closedsets_core.runtime.memory_budget import ClopnShares
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool
from closedsets_core.runtime.threads import map_ordered

# The memory of one running GCD and its factors.
_BYTES_PER_LIMB, _BYTES_PER_GCD = 64, 256
# In limbs squared. Ctrl-C cannot interrupt a NumPy loop, so each call is kept short.
_MAX_COST_PER_CALL = 1 << 24
_FIRST_SLICE_ROWS = 32


class ProductContext:
    """The blocks of `products`, which are iterated several times, and their factorizations.

    `baskets` holds the factors of `products`, row for row, and `counts` the count of each rank.
    """

    def __init__(
        self, products: Iterable[Products], primes: PrimeTable, resources: Resources
    ) -> None:
        self._products, self._primes = products, primes
        self.baskets = Spool.from_share(Baskets, resources, ClopnShares.BASKET_SPOOL)
        self._gcd_memory = resources.get_bytes(ClopnShares.CLOSURES)
        # By rank: the sums, over the rows that contain it, of weights, row hashes and limb counts.
        self.counts, self._row_hashes, self._limb_sums = np.zeros((3, len(primes.values)), np.int64)
        self._max_limb_count = self._occurrence_count = row_count = 0

        def factorize(block: Products) -> tuple[Baskets, Int64s]:
            return primes.factorize(block), np.diff(block.offsets)

        for block, limb_counts in map_ordered(factorize, products, resources.threads):
            self.baskets.append(block)
            hashes = _hash_row_indices(row_count, len(limb_counts))
            add_item_counts(block, self.counts)
            add_item_counts(block._replace(weights=limb_counts), self._limb_sums)
            add_item_counts(block._replace(weights=hashes), self._row_hashes)
            self._max_limb_count = max(self._max_limb_count, int(limb_counts.max(initial=0)))
            self._occurrence_count += len(block.items)
            row_count += len(limb_counts)

    @property
    def mean_operand_limbs(self) -> float:
        """The mean size of the products that `iter_closures` may pass to a GCD."""
        return int(self._limb_sums.sum()) / max(1, self._occurrence_count)

    def close(self) -> None:
        self.baskets.close()

    def iter_closures(self, items: Int64s) -> Iterator[Itemsets]:
        """Yield the closures of the ascending ranks `items`, except those with a higher rank.

        An item that is in a closure of its own count has that closure too. So among items with
        equal row hashes only the last is tried; the others stay pending until a closure has them.
        """
        is_pending = np.zeros(len(self.counts), bool)
        is_pending[items] = True
        while len(items := np.flatnonzero(is_pending)[::-1]):
            last_items = np.sort(items[np.unique(self._row_hashes[items], return_index=True)[1]])
            limb_counts = np.minimum(self._limb_sums[last_items], self._max_limb_count)
            gcd_bytes = _BYTES_PER_LIMB * limb_counts + _BYTES_PER_GCD
            for batch_slice in _slice_by_cost(gcd_bytes, self._gcd_memory):
                batch = last_items[batch_slice]
                closures = Itemsets(*self._primes.factorize(self._compute_gcds(batch)))
                closure_counts = closures.counts.repeat(np.diff(closures.offsets))
                is_pending[closures.items[self.counts[closures.items] == closure_counts]] = False
                yield take_rows(closures, closures.items[closures.offsets[1:] - 1] == batch)

    def _compute_gcds(self, items: Int64s) -> Products:
        """Return the GCD of the products of each of `items`, weighted by the item's count.

        A GCD that equals its item's prime is final, and most are after a few rows.
        """
        gcd_index = np.full(len(self.counts), -1, np.int32)  # by rank; -1 once the GCD is final
        gcd_index[items] = np.arange(len(items))
        gcds, primes = np.zeros(len(items), object), self._primes.values[items].astype(object)
        remaining = len(items)
        for products, baskets in self._iter_growing_slices():
            positions = np.flatnonzero((gcd_index >= 0)[baskets.items])
            indices = gcd_index[baskets.items[positions]]
            repeats = np.diff(np.searchsorted(positions, baskets.offsets))
            rows = np.flatnonzero(repeats)
            operands = products.to_integers(rows).repeat(repeats[rows])
            costs = np.square(np.diff(products.offsets)).repeat(repeats)
            for part in _slice_by_cost(costs, _MAX_COST_PER_CALL):
                gcd.at(gcds, indices[part], operands[part])
            updated = np.flatnonzero(np.bincount(indices))
            final = updated[gcds[updated] == primes[updated]]
            gcd_index[items[final]] = -1
            if not (remaining := remaining - len(final)):
                break
        return Products.from_integers(gcds, self.counts[items])

    def _iter_growing_slices(self) -> Iterator[tuple[Products, Baskets]]:
        """Yield all rows as products and as factors, in slices that double in size."""
        row_count = _FIRST_SLICE_ROWS
        for products, baskets in zip(self._products, self.baskets, strict=True):
            start = 0
            while start < count_rows(products):
                stop = min(start + row_count, count_rows(products))
                yield slice_rows(products, start, stop), slice_rows(baskets, start, stop)
                row_count, start = row_count + stop - start, stop


def _slice_by_cost(costs: Int64s, max_cost: int) -> Iterator[slice]:
    """Split `costs` into slices that each sum to at most `max_cost` after their first element."""
    edges = np.flatnonzero(np.diff(costs.cumsum() // (max_cost + 1))) + 1
    return starmap(slice, pairwise([0, *edges.tolist(), len(costs)]))


def _hash_row_indices(first: int, row_count: int) -> Int64s:
    """Hash `row_count` consecutive indices from `first`. Sums of the hashes may overflow."""
    hashes = np.arange(first + 1, first + 1 + row_count, dtype=np.uint64)
    for _ in range(2):
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes.view(np.int64)
