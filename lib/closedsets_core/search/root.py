"""The root context of a search: estimating its size, and choosing its representation."""

from typing import Any, Literal

import numpy as np

from closedsets_core.blocks import UInt32s
from closedsets_core.kernels.search.column_builder import MAX_BUFFER_WORDS
from closedsets_core.kernels.search.compaction import FORCING_BIAS
from closedsets_core.kernels.search.rows import estimate_column_speedup
from closedsets_core.runtime.memory_budget import SearchShares
from closedsets_core.runtime.resources import KIB, MIB, Resources
from closedsets_core.search.config import NO_LIMIT, Branches, SearchConfig
from closedsets_core.search.shape import ContextShape, Segment
from closedsets_core.search.worker import SCRATCH_BYTES_PER_ITEM

# "paged" is columns in an arena that maps a file.
Representation = Literal["rows", "columns", "paged"]
Amount = float | np.ndarray

# Columns are used instead of rows that do not fit, unless they are slower than this.
MIN_COLUMN_SPEEDUP = 0.2
# In a larger ROWS context, each visit to a row misses the cache.
# A miss costs as much as counting this many items.
_CACHE_BYTES, _CACHE_MISS_COST = 32 * MIB, 16
# Offsets within a ROWS context have 32 bits.
MAX_ROWS_BYTES = 2**33


def compute_root_capacity(memory: int, item_count: int) -> int:
    """Return the bytes available to the root context of a search with `memory` bytes."""
    return int(SearchShares.ROOT * memory) - SCRATCH_BYTES_PER_ITEM * item_count


def estimate_rows_bytes(row_count: Amount, total_length: Amount, item_count: Amount) -> Any:
    """Return the size of a ROWS context whose rows have `total_length` items in total."""
    uint32_count = 4 * row_count + total_length + np.maximum(total_length, 4 * row_count)
    return 4 * uint32_count + 16 * item_count + KIB


def estimate_columns_bytes(bit_count: Amount, item_count: Amount) -> Any:
    """Return the size of a COLUMNS context with columns of `bit_count` bits and 10% padding."""
    builder_bytes = np.minimum(4 * MIB, bit_count * (item_count / 2 + 64)) + 32 * KIB
    return (item_count + 2) * (bit_count / 8 * 1.1 + 592) + builder_bytes


class RootContext:
    """The context in which a search of `branches` starts.

    `branches` is restricted to the frequent candidates. `ranks` lists them, and then the checks.
    """

    def __init__(self, shape: ContextShape, branches: Branches, config: SearchConfig) -> None:
        is_frequent = shape.item_counts >= config.min_count
        is_frequent[: config.has_target] = True
        first = int(is_frequent[branches.candidates[: branches.first]].sum())
        candidates = branches.candidates[is_frequent[branches.candidates]]
        is_check = is_frequent & (config.kind != "frequent")
        is_check[candidates] = is_check[branches.required] = False
        self.branches = branches._replace(candidates=candidates, first=first)
        self.ranks: UInt32s = np.concatenate([candidates, np.flatnonzero(is_check)]).astype("u4")
        self.shape = shape
        self.config = config

    def estimate_bytes(self, representation: Representation, segment: Segment | None = None) -> int:
        """Return an upper bound on the size of the context, or `segment`, in `representation`."""
        shape, item_count = segment or self.shape, len(self.ranks)
        if representation == "rows":
            return int(estimate_rows_bytes(shape.row_count, shape.total_length, item_count))
        bit_count = min(self._estimate_merged_bits() or NO_LIMIT, shape.weight_bit_count)
        return int(estimate_columns_bytes(bit_count, item_count))

    def _estimate_merged_bits(self) -> int | None:
        """Return the column length if the builder can buffer a row for every set of candidates."""
        row_count = 1 << min(len(self.branches.candidates), 32)
        if self.config.maximal or row_count * (len(self.ranks) // 64 + 3) > MAX_BUFFER_WORDS:
            return None
        return min(self.shape.weight_bit_count, row_count * self.shape.basket_count.bit_length())

    def get_capacity(self, resources: Resources) -> int:
        """Return the bytes of `resources` that are available to the context."""
        config = self.config
        return config.tuning.root_capacity or compute_root_capacity(
            resources.memory, config.item_count
        )

    def choose_representation(self, resources: Resources) -> Representation | None:
        """Return the fastest representation that fits, or None if the context should be split."""
        shape, item_count, bias = self.shape, len(self.ranks), self.config.tuning.column_bias
        retained_fraction = shape.item_counts[self.ranks].sum() / shape.item_counts.sum()
        pair_count = shape.squared_length_sum * retained_fraction**2
        if self.estimate_bytes("rows") > _CACHE_BYTES:
            pair_count += _CACHE_MISS_COST * shape.total_length * retained_fraction
        speedup = estimate_column_speedup.py_func(  # type: ignore[attr-defined]
            shape.row_count, pair_count, item_count, item_count
        )
        is_dense = bias >= FORCING_BIAS or speedup * bias > 100
        capacity = self.get_capacity(resources)
        rows_fit = self.estimate_bytes("rows") <= min(capacity, MAX_ROWS_BYTES)
        columns_fit = self.estimate_bytes("columns") <= capacity
        are_columns_usable = speedup > MIN_COLUMN_SPEEDUP or self._estimate_merged_bits()
        if self.config.gcd_only:
            return "rows" if rows_fit else None
        if columns_fit and (is_dense or (not rows_fit and are_columns_usable)):
            return "columns"
        if rows_fit:
            return "rows"
        # Splitting barely shrinks a dense context.
        return "paged" if is_dense and self.get_resident_limit(resources) > 0 else None

    def get_resident_limit(self, resources: Resources) -> int:
        """Return the bytes of a paged arena that may be resident, besides the columns in use.

        Building columns accesses each at two offsets, and the system maps the neighbouring pages.
        """
        bit_count = self.shape.weight_bit_count
        in_use = bit_count // 2 + min(bit_count // 8, 192 * KIB) * len(self.ranks) + 6 * MIB
        return resources.memory - in_use
