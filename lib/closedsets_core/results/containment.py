"""Tests for the rows of a block that contain a given set of items."""

from collections.abc import Sequence

import numpy as np

from closedsets_core.blocks import (
    NO_RANK,
    Baskets,
    Flags,
    Int64s,
    Itemsets,
    LabelledBaskets,
    Labels,
    UInt32s,
    compute_offsets,
)
from closedsets_core.encoding.labels import LabelTable


def contains_all(block: Baskets | Itemsets, items: UInt32s) -> Flags:
    """Return a mask of the rows of `block` that contain all of the distinct `items`."""
    cumulative_matches = compute_offsets(np.isin(block.items, items))
    return np.diff(cumulative_matches[block.offsets]) == len(items)


def find_baskets_containing(block: LabelledBaskets, labels: Sequence[bytes]) -> Int64s:
    """Return the indices of the baskets of `block` that contain all `labels`."""
    table = LabelTable()
    table.add(Labels.from_bytes(labels))
    items = np.flatnonzero(table.find(block.labels) != NO_RANK).astype(np.uint32)
    return np.flatnonzero(contains_all(block.baskets, items) & (len(items) == len(table)))
