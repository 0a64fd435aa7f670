"""A hash table of distinct itemsets."""

import numpy as np

from closedsets_core.blocks import Int64s, Itemsets, Labels, UInt32s
from closedsets_core.encoding.labels import LabelTable

_RANK_BYTES = 4


class ItemsetTable:
    """Assigns consecutive ids to distinct itemsets, by interning the bytes of their ranks."""

    def __init__(self) -> None:
        self._table = LabelTable()

    def __len__(self) -> int:
        return len(self._table)

    @property
    def nbytes(self) -> int:
        return self._table.nbytes

    def add(self, block: Itemsets) -> UInt32s:
        """Insert the rows of `block`, and return the id of each."""
        return self._table.add(Labels(block.offsets * _RANK_BYTES, block.items.view(np.uint8)))

    def to_itemsets(self, counts: Int64s) -> Itemsets:
        """Return the distinct itemsets by id, with `counts`."""
        offsets, text = self._table.labels
        return Itemsets(offsets // _RANK_BYTES, text.view(np.uint32), counts)
