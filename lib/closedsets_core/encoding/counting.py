"""Label counting in bounded memory, for any number of distinct labels."""

import threading
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from closedsets_core.blocks import Flags, Int64s, LabelledBaskets, Labels, UInt32s, count_rows
from closedsets_core.encoding.baskets import compute_item_counts
from closedsets_core.encoding.labels import LabelTable, compute_label_hashes, filter_labels
from closedsets_core.kernels.encoding.baskets import add_to_hash_filter
from closedsets_core.runtime.memory_budget import LabelCounterShares
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.threads import map_ordered

_HASH_RANGE = 2**32
# Beyond these sizes, the table and the filter no longer fit in the CPU cache.
_MAX_EXACT_LABELS = 1 << 17
_MAX_FILTER_SLOTS = 1 << 18
# A hash range with this few labels is never split, even if they exceed the memory.
_MIN_RANGE_LABELS = 1024


class LabelCounts(NamedTuple):
    """Distinct labels and the count of each."""

    labels: Labels
    counts: Int64s

    @classmethod
    def from_baskets(cls, block: LabelledBaskets) -> "LabelCounts":
        """Count the labels of `block`."""
        return cls(block.labels, compute_item_counts(block.baskets, count_rows(block.labels)))

    def filter(self, mask: Flags) -> "LabelCounts":
        """Copy the entries where `mask` is true."""
        return LabelCounts(filter_labels(self.labels, mask), self.counts[mask])

    def iter_shards(self, shard_count: int) -> Iterator[tuple[int, "LabelCounts"]]:
        """Yield each shard's index and entries. A label's hash determines its shard."""
        hashes = compute_label_hashes(self.labels).astype(np.uint64)
        shards = hashes * np.uint64(shard_count) >> np.uint64(32)
        return ((shard, self.filter(shards == shard)) for shard in range(shard_count))


class ItemCounts(Protocol):
    """The result of the counting scan, from which an F-list can be built."""

    @property
    def basket_count(self) -> int:
        """The sum of the weights of all baskets."""

    @property
    def distinct_label_count(self) -> int | None:
        """The number of distinct labels, or None if there were too many to count."""

    @property
    def has_all_labels(self) -> bool:
        """Whether `iter_labels` includes the infrequent labels."""

    def get_largest_counts(self, limit: int) -> Int64s:
        """Return at least the `limit` largest counts, in any order. They may be upper bounds."""

    def iter_frequent(self, min_count: int) -> Iterator[LabelCounts]:
        """Yield the labels whose count is at least `min_count`, in disjoint shards."""

    def iter_labels(self) -> Iterator[Labels]:
        """Yield the input's labels lazily. A label may occur in several blocks."""


class ExactCounter:
    """Exact sums of label counts."""

    def __init__(self) -> None:
        self._table = LabelTable()
        self._counts = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._table)

    @property
    def nbytes(self) -> int:
        """The current size. While the table grows, it briefly takes three times as much."""
        return self._table.nbytes + self._counts.nbytes

    def add(self, label_counts: LabelCounts) -> None:
        """Add `label_counts` to the sums."""
        ids = self._table.add(label_counts.labels)
        if len(self._table) > len(self._counts):
            self._counts = np.pad(self._counts, (0, len(self._table)))
        self._counts[ids] += label_counts.counts

    def get_counts(self, min_count: int = 0) -> LabelCounts:
        """Return the labels whose sums are at least `min_count`, with those sums."""
        sums = LabelCounts(self._table.labels, self._counts[: len(self)])
        return sums.filter(sums.counts >= min_count) if min_count else sums


class LabelCountSequence(Protocol):
    """Blocks of label counts with thread-safe random access."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> LabelCounts: ...


class LabelCounter:
    """Finds the frequent labels in blocks of counts that can be read again.

    Labels are counted exactly while they are few. Then the counter becomes approximate: a hash
    filter sums counts by hash, which gives upper bounds, and a second pass counts only the labels
    whose bounds reach the threshold.
    """

    def __init__(self, resources: Resources) -> None:
        self.is_approximate = False
        self._resources = resources
        self._exact_counter = ExactCounter()
        self._lock = threading.Lock()  # protects `_exact_counter`
        self._thread_counters: dict[int, ExactCounter] = {}
        self._filters: dict[int, UInt32s] = {}  # by thread

    @property
    def nbytes(self) -> int:
        return self._exact_counter.nbytes + sum(slots.nbytes for slots in self._filters.values())

    def add(self, label_counts: LabelCounts) -> None:
        """Add one block of counts, on any thread. Each thread sums its blocks in its own table."""
        threads, thread = self._resources.threads, threading.get_ident()
        if threads == 1 or self.is_approximate:
            self._add_shared(label_counts)
            return
        if thread not in self._thread_counters:
            self._thread_counters[thread] = ExactCounter()
        counter = self._thread_counters[thread]
        counter.add(label_counts)
        if self._is_full(counter, LabelCounterShares.THREAD_TABLES / threads):
            self._add_shared(self._thread_counters.pop(thread).get_counts())

    def get_thread_filter(self) -> UInt32s:
        """Return the calling thread's hash filter, to which it may add counts directly."""
        thread = threading.get_ident()
        if thread not in self._filters:
            total_bytes = self._resources.get_bytes(LabelCounterShares.HASH_FILTERS)
            max_slots = total_bytes // (4 * (self._resources.threads + 1))
            slot_count = 1 << (max_slots // 2).bit_length()
            self._filters[thread] = np.zeros(min(_MAX_FILTER_SLOTS, slot_count), np.uint32)
        return self._filters[thread]

    def count_distinct_labels(self) -> int | None:
        """Return the number of distinct labels, or None if the counter is approximate."""
        counts = self.estimate_counts()
        return None if self.is_approximate else int(np.count_nonzero(counts))

    def estimate_counts(self) -> Int64s:
        """Return the count of each label or, if the counter is approximate, of each filter slot."""
        self._flush_thread_counters()
        if self.is_approximate:
            return self._merge_filters().astype(np.int64)
        return self._exact_counter.get_counts().counts

    def iter_frequent(self, min_count: int, blocks: LabelCountSequence) -> Iterator[LabelCounts]:
        """Yield shards of the labels that reach `min_count`. `blocks` has all that was added."""
        self._flush_thread_counters()
        if not self.is_approximate:
            yield self._exact_counter.get_counts(min_count)
            return
        slot_mask = self.estimate_counts() >= min_count
        first_hash, span = 0, _HASH_RANGE
        while first_hash < _HASH_RANGE and slot_mask.any():
            counter = self._count_hash_range(blocks, slot_mask, first_hash, first_hash + span)
            if counter is None:
                span //= 2
            else:
                yield counter.get_counts(min_count)
                first_hash += span

    def _merge_filters(self) -> UInt32s:
        """Replace the filters of all threads by their saturating sum, and return it."""
        thread, total = self._filters.popitem()
        while self._filters:
            total += np.minimum(self._filters.popitem()[1], ~total)
        self._filters[thread] = total
        return total

    def _is_full(self, counter: ExactCounter, share: float) -> bool:
        return len(counter) >= _MAX_EXACT_LABELS or counter.nbytes >= self._resources.get_bytes(
            share
        )

    def _flush_thread_counters(self) -> None:
        while self._thread_counters:
            self._add_shared(self._thread_counters.popitem()[1].get_counts())

    def _add_shared(self, label_counts: LabelCounts) -> None:
        """Add `label_counts` to the shared table or, once that has overflowed, to a filter."""
        with self._lock:
            if not self.is_approximate:
                counter = self._exact_counter
                counter.add(label_counts)
                if not self._is_full(counter, LabelCounterShares.FIRST_PASS_TABLE):
                    return
                label_counts, self._exact_counter = counter.get_counts(), ExactCounter()
                self.is_approximate = True
        hashes = compute_label_hashes(label_counts.labels)
        add_to_hash_filter(self.get_thread_filter(), hashes, label_counts.counts)

    def _count_hash_range(
        self, blocks: LabelCountSequence, slot_mask: Flags, first_hash: int, stop_hash: int
    ) -> ExactCounter | None:
        """Count the labels in a hash range that pass `slot_mask`. Return None if out of memory."""

        def filter_block(index: int) -> LabelCounts:
            label_counts = blocks[index]
            hashes = compute_label_hashes(label_counts.labels)
            mask = slot_mask.take(hashes & (len(slot_mask) - 1))
            if stop_hash - first_hash < _HASH_RANGE:
                mask &= (hashes >= first_hash) & (hashes <= stop_hash - 1)
            return label_counts.filter(mask)

        counter = ExactCounter()
        max_bytes = self._resources.get_bytes(LabelCounterShares.SECOND_PASS_TABLE)
        for label_counts in map_ordered(filter_block, range(len(blocks)), self._resources.threads):
            counter.add(label_counts)
            if counter.nbytes > max_bytes and len(counter) >= _MIN_RANGE_LABELS:
                return None
        return counter
