"""Merging of equal baskets, which can make data fit that would otherwise be partitioned."""

import threading
from collections.abc import Iterator

import numpy as np

from closedsets_core.blocks import Baskets, count_rows, slice_rows, split_block
from closedsets_core.encoding.baskets import check_items
from closedsets_core.kernels.encoding.duplicates import BasketTable, merge_rows
from closedsets_core.runtime.resources import MIB, Resources
from closedsets_core.runtime.spool import Spool
from closedsets_core.runtime.threads import map_stripes

# Merging is abandoned unless it divides the number of rows by at least this factor.
_MIN_REDUCTION = 2
# A larger table would make an abandoned attempt expensive.
_MAX_TABLE_BYTES = 32 * MIB
# An offset, a weight, a hash, up to four slots, and the temporary arrays of a flush.
_BYTES_PER_ROW = 60


def merge_duplicate_baskets(
    baskets: Spool[Baskets], item_count: int, mean_length: float, resources: Resources
) -> Spool[Baskets] | None:
    """Return `baskets` on disk with equal rows merged, or None if too few rows are equal.

    Items are below `item_count`, and rows have `mean_length` of them. Each thread fills its own
    table and flushes it when it is full, so some equal rows may remain.
    """
    table_bytes = min(_MAX_TABLE_BYTES, resources.memory // resources.threads - 8 * item_count)
    max_rows = int(table_bytes / (_BYTES_PER_ROW + 4 * mean_length))
    if max_rows < 1:
        return None
    merged, is_abandoned = Spool(Baskets, 0, resources.spill_directory), threading.Event()

    def merge_stripe(blocks: Iterator[Baskets]) -> None:
        table = _allocate_table(max_rows, int(max_rows * mean_length), item_count)
        input_count = output_count = 0
        for block in blocks:
            check_items(block.items, item_count)
            row = 0
            while (row := merge_rows(table, block, row, input_count)) < count_rows(block):
                output_count += int(table.size[0])
                # An empty table is too small for this row.
                if not table.size[0] or _MIN_REDUCTION * output_count > input_count + row:
                    is_abandoned.set()
                if is_abandoned.is_set():
                    return
                _flush_table(table, merged, resources.block_bytes)
            input_count += count_rows(block)
        _flush_table(table, merged, resources.block_bytes)

    map_stripes(merge_stripe, baskets, resources.threads)
    if is_abandoned.is_set():
        merged.close()
        return None
    return merged


def _allocate_table(max_rows: int, max_items: int, item_count: int) -> BasketTable:
    rows = Baskets(
        np.zeros(max_rows + 1, np.int64),
        np.empty(max_items, np.uint32),
        np.empty(max_rows, np.int64),
    )
    slots = np.zeros(1 << (2 * max_rows).bit_length(), np.uint32)
    size, marks = np.zeros(1, np.int64), np.zeros(item_count, np.int64)
    return BasketTable(slots, np.empty(max_rows, np.uint32), rows, size, marks)


def _flush_table(table: BasketTable, output: Spool[Baskets], block_bytes: int) -> None:
    """Move the rows of `table` to `output`, which must write them to disk immediately."""
    output.extend(split_block(slice_rows(table.rows, 0, int(table.size[0])), block_bytes // 8))
    table.slots[:] = table.size[:] = 0
