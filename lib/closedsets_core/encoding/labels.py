"""Assignment of consecutive IDs to distinct labels."""

import numpy as np

from closedsets_core.blocks import Flags, Labels, UInt32s, count_rows, get_byte_size
from closedsets_core.kernels.encoding.labels import (
    PADDING,
    LabelHashTable,
    find_labels,
    hash_labels,
    intern_labels,
    select_labels,
)


def allocate_label_table(
    capacity: int, text_bytes: int, slots_per_label: int = 2
) -> LabelHashTable:
    """Return an empty table for up to `capacity` labels with `text_bytes` bytes in total."""
    slots = np.empty(1 << (slots_per_label * capacity).bit_length(), np.uint32)
    slots.fill(0)  # Unlike `np.zeros`, this releases the GIL.
    offsets = np.empty(capacity + 1, np.int64)
    offsets[0] = 0
    labels = Labels(offsets, np.empty(text_bytes + PADDING, np.uint8))
    return LabelHashTable(slots, np.empty(capacity, np.uint64), labels, np.zeros(1, np.int64))


def get_table_labels(table: LabelHashTable) -> Labels:
    """Return a view of the labels in `table`, in the order of their IDs."""
    offsets = table.labels.offsets[: table.size[0] + 1]
    return Labels(offsets, table.labels.text[: offsets[-1]])


class LabelTable:
    """A growable hash table that assigns IDs from 0, in the order of insertion."""

    def __init__(self) -> None:
        self._table = allocate_label_table(1023, 8192)

    def __len__(self) -> int:
        return int(self._table.size[0])

    @property
    def labels(self) -> Labels:
        return get_table_labels(self._table)

    @property
    def nbytes(self) -> int:
        return get_byte_size(self._table)

    def add(self, labels: Labels) -> UInt32s:
        """Insert those of `labels` that are new, and return the ID of each."""
        ids = np.empty(count_rows(labels), np.uint32)
        index = 0
        while (index := intern_labels(self._table, labels, index, ids)) < len(ids):
            self._grow(int(labels.offsets[index + 1] - labels.offsets[index]))
        return ids

    def find(self, labels: Labels) -> UInt32s:
        """Return the ID of each of `labels`, or NO_RANK if it is absent. This is thread-safe."""
        ids = np.empty(count_rows(labels), np.uint32)
        find_labels(self._table, labels, ids)
        return ids

    def _grow(self, next_length: int) -> None:
        """Reallocate the table so that a label of `next_length` bytes fits."""
        labels = self.labels
        capacity = len(self._table.keys)
        if len(self) == capacity:
            capacity = 2 * capacity + 1
        self._table = allocate_label_table(capacity, 2 * len(labels.text) + next_length)
        intern_labels(self._table, labels, 0, np.empty(count_rows(labels), np.uint32))


def match_labels(labels: Labels, targets: tuple[bytes, ...]) -> Flags:
    """Return a mask of the `labels` that are among `targets`."""
    table = LabelTable()
    table.add(Labels.from_bytes(targets))
    return table.find(labels) < len(table)


def compute_label_hashes(labels: Labels) -> UInt32s:
    """Return a hash of each of `labels`, which is the same on every machine."""
    hashes = np.empty(count_rows(labels), np.uint32)
    hash_labels(labels, hashes)
    return hashes


def filter_labels(labels: Labels, mask: Flags) -> Labels:
    """Copy the `labels` where `mask` is true."""
    offsets = np.empty(np.count_nonzero(mask) + 1, np.int64)
    text = np.empty(len(labels.text), np.uint8)
    size = select_labels(labels, mask, Labels(offsets, text))
    return Labels(offsets, text[:size].copy())
