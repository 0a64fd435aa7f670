"""Finding the rows of a result by their itemsets."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from closedsets_core.blocks import Itemsets, from_lists
from closedsets_core.results.table import ResultTable

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _hash_rows(columns: Iterable[Itemsets]) -> np.ndarray:
    """Return a 64-bit hash of each row of `columns`, whatever the order of its items."""
    hashes = np.zeros(1, np.uint64)
    for column in columns:
        mixed = (column.items + np.uint64(1)) * _MULTIPLIER
        mixed = (mixed ^ mixed >> np.uint64(32)) * _MULTIPLIER
        sums = np.cumulative_sum(mixed, include_initial=True)
        hashes = hashes * _MULTIPLIER + np.diff(sums[column.offsets])
    return hashes


class RowIndex:
    """The sorted hashes of the itemset columns of `tables`, of which there is at least one."""

    def __init__(self, tables: Iterable[ResultTable]) -> None:
        parts = []
        for table in tables:
            self.column_count = len(table.itemsets)
            parts.append(_hash_rows(table.itemsets.values()))
        self._hashes = np.concatenate(parts)
        del parts
        self._positions = np.argsort(self._hashes)
        self._hashes.sort()

    def find_candidates(self, ranks: Sequence[Collection[int]]) -> list[int]:
        """Return the positions of the rows that may have these `ranks` in their itemset columns."""
        if len(ranks) != self.column_count:
            return []
        (key,) = _hash_rows(from_lists(Itemsets, [list(column)], [0]) for column in ranks)
        start, stop = (self._hashes.searchsorted(key, side) for side in ("left", "right"))
        return list(self._positions[start:stop].tolist())
