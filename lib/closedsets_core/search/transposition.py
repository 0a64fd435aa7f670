"""Mining closed sets on the transposed table, which is faster for few baskets and many items.

A closed itemset and the set of rows that contain it determine each other. So the search can treat
rows as items and items as rows. The minimum count then becomes a minimum length, and vice versa.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from closedsets_core.blocks import (
    MAX_BASKETS,
    Baskets,
    Itemsets,
    compute_offsets,
    concatenate_blocks,
    slice_rows,
)
from closedsets_core.kernels.search.transposition import (
    CHUNK_WORDS,
    RowBitsets,
    intersect_rows,
    set_row_bits,
)
from closedsets_core.search.config import NO_LIMIT, Branches, SearchConfig
from closedsets_core.search.shape import BasketBlocks, ContextShape

# For each item occurrence: the table's size, and the peak while it is built.
_TABLE_BYTES, _PEAK_BYTES = 4, 24
_BYTES_PER_ITEM = 32


def estimate_transposed_bytes(shape: ContextShape) -> tuple[int, int]:
    """Return the size of a `TransposedTable` of a context with `shape`, and its peak size."""
    item_count = len(shape.item_counts)
    fixed_bytes = 8 * shape.row_count * _count_row_words(item_count) + _BYTES_PER_ITEM * item_count
    return (
        fixed_bytes + _TABLE_BYTES * shape.total_length,
        fixed_bytes + _PEAK_BYTES * shape.total_length,
    )


def _count_row_words(item_count: int) -> int:
    return -(-item_count // (64 * CHUNK_WORDS)) * CHUNK_WORDS


class TransposedTable:
    """The transpose of the frequent items in `blocks`, whose statistics are `shape`.

    A search of `baskets` with `config` finds the row sets of the closed sets that `original_config`
    describes, and `convert_results` turns them into those itemsets.
    """

    def __init__(
        self, blocks: BasketBlocks, shape: ContextShape, original_config: SearchConfig
    ) -> None:
        is_frequent = shape.item_counts >= original_config.min_count
        offsets, ranks, weights = concatenate_blocks(list(blocks))
        # The search expects the most frequent item first, which here is the longest row.
        row_order = np.argsort(-np.diff(offsets), kind="stable")
        rows = np.repeat(np.argsort(row_order).astype(np.uint32), np.diff(offsets))
        rows, ranks = rows[is_frequent[ranks]], ranks[is_frequent[ranks]]
        weights = weights[row_order]

        self.row_words = _count_row_words(original_config.item_count)
        self._bits = np.zeros(len(weights) * self.row_words, np.uint64)
        set_row_bits(self._bits, self.row_words, rows, ranks)
        lengths = np.bincount(ranks)
        lengths = lengths[lengths > 0]
        item_weights = np.ones(len(lengths), np.int64)
        self.baskets = Baskets(compute_offsets(lengths), rows[np.argsort(ranks)], item_weights)
        heaviest_sums = np.cumsum(np.sort(weights)[::-1])
        self.config = replace(
            original_config,
            min_count=original_config.min_length,
            item_count=len(weights),
            min_length=int(np.searchsorted(heaviest_sums, original_config.min_count)) + 1,
            max_length=NO_LIMIT,
        )
        self._weights, self._item_counts = weights, shape.item_counts
        self._original_config = original_config

    def needs_filtering(self, branches: Branches) -> bool:
        """Return whether some row sets that the search finds may not be results of `branches`."""
        config = self._original_config
        is_frequent = self._item_counts >= config.min_count
        return bool(
            (self._compute_max_counts(branches)[is_frequent] < MAX_BASKETS).any()
            or config.max_length < config.item_count
            or self.config.min_length * self._weights.min() < config.min_count
        )

    def _compute_max_counts(self, branches: Branches) -> np.ndarray:
        max_counts = np.zeros(len(self._item_counts), np.int64)
        ranks = branches.candidates[branches.first :]
        ranks = ranks[branches.is_in_shard(ranks)]
        # The closure of a single candidate has the count of its greatest rank.
        is_skipped = branches.skips_first_level
        max_counts[ranks] = self._item_counts[ranks] - 1 if is_skipped else MAX_BASKETS
        return max_counts

    def make_bitsets(self, branches: Branches) -> RowBitsets:
        """Return the table for `convert_results` that selects the itemsets of `branches`.

        `branches` must be a range of ranks with no required items.
        """
        config, max_counts = self._original_config, self._compute_max_counts(branches)
        return RowBitsets(
            self._bits,
            self.row_words,
            self._weights,
            config.min_count,
            max_counts,
            config.max_length,
        )

    def convert_results(self, bitsets: RowBitsets, row_sets: Itemsets) -> Iterator[Itemsets]:
        """Yield blocks of the itemsets of `row_sets` that `bitsets` selects."""
        first, stop, chunk = 0, len(row_sets.counts), np.empty(CHUNK_WORDS, np.uint64)
        capacity = max(self.config.block_size, int(row_sets.counts.max(initial=0)))
        output = Itemsets(
            np.zeros(stop + 1, np.int64), np.empty(capacity, np.uint32), np.empty(stop, np.int64)
        )
        while first < stop:
            first, itemset_count = intersect_rows(bitsets, row_sets, first, chunk, output)
            if itemset_count:
                offsets, items, counts = slice_rows(output, 0, itemset_count)
                yield Itemsets(offsets, items.copy(), counts.copy())
