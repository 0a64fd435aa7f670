"""Grouping of a long table's rows into baskets, in bounded memory.

Rows are distributed to shards by a hash of their key, so that each shard can be grouped alone. On
a cluster, mappers call `shard_pairs` and reducers call `group_pairs`.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import (
    Baskets,
    Int64s,
    Labels,
    UInt32s,
    concatenate_blocks,
    count_rows,
    get_byte_size,
    slice_rows,
    split_block,
)
from closedsets_core.encoding.labels import LabelTable, compute_label_hashes
from closedsets_core.errors import InputError, Option
from closedsets_core.readers import strings
from closedsets_core.readers.baskets import build_labelled_baskets
from closedsets_core.readers.reader import BasketJobs, KeyedBaskets, decode_text_keys
from closedsets_core.runtime.memory_budget import InputShares
from closedsets_core.runtime.resources import KIB, Resources
from closedsets_core.runtime.spool import Spool
from closedsets_core.runtime.threads import map_ordered

_FAN_OUT = 32
_MIN_SHARD_BYTES = 64 * KIB
# A shard removes its duplicate pairs once it has this many more than at the last removal.
_DEDUPLICATION_INTERVAL = 2**16


class KeyItemPairs(NamedTuple):
    """Rows of a long table. An empty item only records that its basket exists."""

    keys: Labels
    items: Labels
    weights: Int64s  # empty if the table has none


def shard_pairs(
    pairs: KeyItemPairs, shard_count: int, level: int = 0
) -> Iterator[tuple[int, KeyItemPairs]]:
    """Yield the index and the rows of each non-empty shard. Each `level` has its own hash."""
    hashes = compute_label_hashes(pairs.keys) * np.uint32(pow(0x9E3779B1, level + 1, 2**32))
    shards = hashes.astype(np.int64) * shard_count >> 32
    order, offsets = strings.argsort_by_group(shards, shard_count)
    for shard in np.flatnonzero(np.diff(offsets)).tolist():
        rows = order[offsets[shard] : offsets[shard + 1]]
        keys, items = strings.gather(pairs.keys, rows), strings.gather(pairs.items, rows)
        weights = pairs.weights[rows] if len(pairs.weights) else pairs.weights
        yield shard, KeyItemPairs(keys, items, weights)


def group_pairs(jobs: Iterable[Callable[[], KeyItemPairs]], resources: Resources) -> BasketJobs:
    """Return the baskets of `jobs`, in an order that depends only on them and on `resources`."""
    bucket_bytes = resources.get_bytes(InputShares.GROUPING_BUCKETS) // resources.threads
    shards = _iter_shards(jobs, 1, max(_MIN_SHARD_BYTES, bucket_bytes), resources)
    group_shard = partial(_group_shard, max_block_items=resources.block_bytes // 4)
    return chain.from_iterable(map_ordered(group_shard, shards, resources.threads))


def _iter_shards(
    jobs: Iterable[Callable[[], KeyItemPairs]], level: int, max_bytes: int, resources: Resources
) -> Iterator[Iterator[KeyItemPairs]]:
    """Yield the blocks of each shard, and recursively divide a shard of more than `max_bytes`."""
    spool_bytes = resources.get_bytes(InputShares.GROUPING_SPOOLS) >> level
    spool = Spool(KeyItemPairs, spool_bytes, resources.spill_directory)
    spool_indices: list[list[int]] = [[] for _ in range(_FAN_OUT)]
    sizes = [0] * _FAN_OUT

    def spool_shards(job: Callable[[], KeyItemPairs]) -> list[tuple[int, int, int]]:
        shards = shard_pairs(job(), _FAN_OUT, level)
        return [(shard, spool.append(pairs), get_byte_size(pairs)) for shard, pairs in shards]

    spooled = map_ordered(spool_shards, jobs, resources.threads)
    for shard, index, size in chain.from_iterable(spooled):
        spool_indices[shard].append(index)
        sizes[shard] += size
    for indices, size in zip(spool_indices, sizes, strict=True):
        # A shard that received every row is probably one basket, which no hash can divide.
        if max_bytes < size < sum(sizes):
            step = max(1, len(indices) * 4 * resources.block_bytes // size)
            batches = (indices[start : start + step] for start in range(0, len(indices), step))
            batch_jobs = (partial(_load_pairs, spool, batch) for batch in batches)
            yield from _iter_shards(batch_jobs, level + 1, max_bytes, resources)
        elif size:
            yield map(spool.__getitem__, indices)


def _load_pairs(spool: Spool[KeyItemPairs], indices: list[int]) -> KeyItemPairs:
    keys, items, weights = zip(*map(spool.__getitem__, indices), strict=True)
    return KeyItemPairs(
        concatenate_blocks(keys), concatenate_blocks(items), np.concatenate(weights)
    )


class _ShardGrouper:
    """Accumulates the rows of one shard as pairs of a key id and an item id."""

    def __init__(self) -> None:
        self.keys, self.labels = LabelTable(), LabelTable()
        self.labels.add(Labels.from_bytes([b""]))  # the empty item has id 0
        self._weights = np.empty(0, np.int64)  # by key id, with unused capacity at the end
        self._pairs: list[Int64s] = []  # key id << 32 | item id
        self._pair_count, self._max_pair_count = 0, _DEDUPLICATION_INTERVAL

    def add_rows(self, rows: KeyItemPairs) -> None:
        first_new_id = len(self.keys)
        key_ids, item_ids = self.keys.add(rows.keys), self.labels.add(rows.items)
        if len(rows.weights):
            self._add_weights(key_ids, rows.weights, first_new_id)
        self._pairs.append((key_ids.astype(np.int64) << 32 | item_ids)[item_ids > 0])
        self._pair_count += len(key_ids)
        # Only a huge basket makes a shard this large, and its items mostly repeat.
        if self._pair_count > max(self._max_pair_count, 64 * len(self.keys)):
            self._pairs = [strings.factorize_integers(np.concatenate(self._pairs))[0]]
            self._pair_count = len(self._pairs[0])
            self._max_pair_count = 2 * self._pair_count + _DEDUPLICATION_INTERVAL

    def _add_weights(self, key_ids: UInt32s, weights: Int64s, first_new_id: int) -> None:
        if len(self.keys) > len(self._weights):
            self._weights = np.pad(self._weights, (0, len(self.keys)))
        is_new = key_ids >= first_new_id
        self._weights[key_ids[is_new]] = weights[is_new]
        if (is_different := self._weights[key_ids] != weights).any():
            [key] = decode_text_keys(strings.gather(self.keys.labels, key_ids[is_different][:1]))
            raise InputError(
                f"The rows of basket {key!r} have different weights. A weight applies to a whole "
                "basket, unlike a quantity. Make them equal, or omit ",
                Option("weight"),
                ".",
            )

    def build_baskets(self) -> Baskets:
        """Return one row for each key id. A row may repeat an item."""
        pairs, key_count = np.concatenate(self._pairs), len(self.keys)
        self._pairs.clear()
        order, offsets = strings.argsort_by_group(pairs >> 32, key_count)
        weights = self._weights[:key_count] if len(self._weights) else np.ones(key_count, np.int64)
        return Baskets(offsets, pairs.astype(np.uint32)[order], weights)


def _group_shard(blocks: Iterable[KeyItemPairs], max_block_items: int) -> BasketJobs:
    grouper = _ShardGrouper()
    for pairs in blocks:
        grouper.add_rows(pairs)
    jobs, start = [], 0
    for baskets in split_block(grouper.build_baskets(), max_block_items):
        keys = slice_rows(grouper.keys.labels, start, start := start + count_rows(baskets))
        jobs.append(partial(_label_block, baskets, grouper.labels.labels, keys))
    return iter(jobs)


def _label_block(baskets: Baskets, labels: Labels, keys: Labels) -> KeyedBaskets:
    """Return `baskets` with only those of the shard's `labels` that they use."""
    used_ids, items = strings.factorize_integers(baskets.items)
    labels = strings.gather(labels, used_ids)
    block = build_labelled_baskets(labels, baskets.offsets, items, baskets.weights.copy())
    return KeyedBaskets(block, keys)
