"""The external sort of itemsets, and the merge that drops each prefix of the next itemset."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import TypeVar

import numpy as np

from closedsets_core.blocks import Bytes, Itemsets, count_rows, slice_rows, take_rows
from closedsets_core.encoding.baskets import check_items
from closedsets_core.runtime.resources import KIB, MIB, Resources
from closedsets_core.runtime.spill_file import SpillFile
from closedsets_core.runtime.threads import map_ordered, run_parallel
from closedsets_core.search.config import SearchConfig
from closedsets_core.sorting.records import (
    Pages,
    RecordCodec,
    concatenate_records,
    estimate_sort_bytes,
)
from closedsets_core.sorting.runs import FileRun, MemoryRun, RangeTask, Run, iter_range_tasks

T = TypeVar("T")

# Sizes of one in-memory sort, by `estimate_sort_bytes`.
_MAX_BATCH_BYTES = 20 * MIB
_CACHED_RANGE_BYTES = 6 * MIB  # a larger range does not fit in the CPU cache
_MIN_PARALLEL_BYTES = MIB  # a smaller sort is not worth a thread
_MAX_PAGE_BYTES = 8 * KIB
_MAX_FAN_IN = 512
# A range reads one surplus page from each run. It has this many times the size of those pages.
_RANGE_TO_SURPLUS = 8


class Sorter:
    """Takes itemsets from any thread, and returns them by descending count and then by items.

    Counts are at most `max_count`. Without `by_count`, the order is by items alone. With
    `drop_prefixes`, an itemset whose key is a prefix of the next one's is dropped.

    Each full batch becomes a run, in memory while there is capacity. The merge divides the keys
    into ranges, and sorts each range again on any thread. It may use `merge_bytes` if that exceeds
    `resources`, which suits a producer that has freed its memory by then.
    """

    def __init__(
        self,
        max_count: int,
        config: SearchConfig,
        resources: Resources,
        *,
        drop_prefixes: bool,
        by_count: bool = True,
        merge_bytes: int = 0,
    ) -> None:
        self.input_count = 0
        self.output_count = 0  # complete once `map_sorted` is exhausted
        self.spilled_runs = 0
        self._config, self._resources = config, resources
        self._codec = RecordCodec(
            max_count, config.item_count, by_count=by_count, drop_prefixes=drop_prefixes
        )
        # Each thread sorts a batch while one more fills. In the merge, sorted ranges queue up too.
        threads, forced_bytes = resources.threads, config.tuning.run_bytes
        range_count = 3 * threads // 2 + 1
        sort_bytes = min(resources.memory, _MAX_BATCH_BYTES * range_count)
        self._batch_bytes = forced_bytes or min(_MAX_BATCH_BYTES, sort_bytes // (threads + 1))
        extra_bytes = max(0, merge_bytes - resources.memory)
        range_bytes = min(_MAX_BATCH_BYTES, (sort_bytes + extra_bytes) // range_count)
        self._max_range_bytes = forced_bytes or range_bytes
        self._run_capacity = 0 if forced_bytes else resources.memory - sort_bytes
        self._page_bytes = max(16, min(_MAX_PAGE_BYTES, self._max_range_bytes // 2048))
        self._batch: list[Bytes] = []
        self._batch_size = 0  # by `estimate_sort_bytes`
        self._input_bytes = 0
        self._runs: list[Run] = []
        self._file: SpillFile | None = None
        self._lock = threading.Lock()

    def add(self, itemsets: Itemsets) -> int:
        """Add `itemsets`, and return their number."""
        check_items(itemsets.items, self._config.item_count)
        records, row_count = self._codec.pack(itemsets), count_rows(itemsets)
        with self._lock:
            self.input_count += row_count
            self._input_bytes += len(records)
            self._batch.append(records)
            self._batch_size += estimate_sort_bytes(len(records), row_count)
            if self._batch_size < self._batch_bytes:
                return row_count
            batch, self._batch, self._batch_size = self._batch, [], 0
        self._add_run(batch)
        return row_count

    def map_sorted(self, function: Callable[[Itemsets], T]) -> Iterator[T]:
        """Yield `function(block)` for each sorted block. `function` runs on several threads."""
        return map_ordered(
            lambda page: function(self._codec.unpack_page(*page)),
            self._iter_output_pages(),
            self._resources.threads,
        )

    def close(self) -> None:
        """Release the runs. A spill file closes when its last run is released."""
        self._runs, self._batch, self._file = [], [], None

    def _iter_output_pages(self) -> Iterator[tuple[Pages, int]]:
        page_bytes = max(1, self._config.block_size * self._codec.widths.rank)
        threads = self._resources.threads
        part_count = max(1, min(threads, self._batch_size // _MIN_PARALLEL_BYTES))
        if self._runs or part_count > 1:
            parts = [self._batch[part::part_count] for part in range(part_count)]
            self._batch = []
            run_parallel(self._add_run, filter(None, parts), threads)
            self._reduce_run_count()
            ranges = self._merge_runs(self._runs, page_bytes, lambda pages: pages)
        else:
            ranges = iter([self._codec.sort(concatenate_records(self._batch), page_bytes)])
        self.output_count = 0
        for pages in ranges:
            self.output_count += pages.record_count
            yield from ((pages, index) for index in range(len(pages.offsets) - 1))

    def _add_run(self, batch: list[Bytes]) -> None:
        """Sort `batch` into a new run, and clear it."""
        data = concatenate_records(batch)
        batch.clear()
        pages = self._codec.sort_into_pages(data, self._page_bytes)
        del data
        first_keys = self._codec.extract_first_keys(pages)
        with self._lock:
            self._run_capacity -= len(pages.data) + len(first_keys.text)
            if self._run_capacity >= 0:
                self._runs.append(MemoryRun(pages, first_keys))
                return
            self._file = self._file or SpillFile.create(self._resources.spill_directory)
            self._runs.append(run := FileRun(self._file))
            self.spilled_runs += 1
        run.extend(run.write_pages(pages, first_keys))

    def _reduce_run_count(self) -> None:
        """Merge the oldest runs until one merge can read all. The runs of a pass share a file."""
        fan_in = self._max_range_bytes // (_RANGE_TO_SURPLUS * self._page_bytes)
        fan_in, file = max(2, min(_MAX_FAN_IN, fan_in)), None
        self._file = None
        while len(self._runs) > fan_in:
            group_size = min(fan_in, len(self._runs) - fan_in + 1)
            group, self._runs = self._runs[:group_size], self._runs[group_size:]
            if file is None or getattr(group[-1], "file", None) is file:
                file = SpillFile.create(self._resources.spill_directory)
            self._runs.append(self._merge_to_file(group, file))

    def _merge_to_file(self, runs: Sequence[Run], file: SpillFile) -> FileRun:
        merged = FileRun(file)

        def write_pages(pages: Pages) -> Sequence[int]:
            return merged.write_pages(pages, self._codec.extract_first_keys(pages))

        for extents in self._merge_runs(runs, self._page_bytes, write_pages):
            merged.extend(extents)
        return merged

    def _merge_runs(
        self, runs: Sequence[Run], page_bytes: int, function: Callable[[Pages], T]
    ) -> Iterator[T]:
        """Yield `function` of each sorted range of `runs`, which has pages of `page_bytes`."""

        def sort_range(task: RangeTask) -> T:
            return function(self._codec.sort(task.read_records(), page_bytes, task.key_range))

        threads = self._resources.threads
        total_bytes = max(1, estimate_sort_bytes(self._input_bytes, self.input_count))
        surplus_bytes = self._page_bytes * len(runs)
        preferred_bytes = max(
            min(_CACHED_RANGE_BYTES, total_bytes // (2 * threads)),
            4 * _RANGE_TO_SURPLUS * surplus_bytes,
            _MIN_PARALLEL_BYTES,
        )
        data_bytes = min(preferred_bytes, self._max_range_bytes) * self._input_bytes // total_bytes
        tasks = iter_range_tasks(runs, max(1, data_bytes - surplus_bytes, data_bytes // 2))
        with closing(map_ordered(sort_range, tasks, threads)) as results:
            yield from results


def split_merge_shards(
    itemsets: Itemsets, shard_count: int, by_count: bool
) -> Iterator[tuple[int, Itemsets]]:
    """Yield each non-empty shard of `itemsets` with its index.

    The shard depends on the first item and, if `by_count`, on the count. A spurious set shares
    both with the set that subsumes it.
    """
    keys = itemsets.items[itemsets.offsets[:-1]].astype(np.uint64)
    if by_count:
        keys += itemsets.counts.astype(np.uint64) << np.uint64(32)
    hashes = (keys ^ keys >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    shards = hashes * np.uint64(shard_count) >> np.uint64(32)
    grouped = take_rows(itemsets, np.argsort(shards.astype(np.uint16), kind="stable"))
    edges = np.cumsum(np.bincount(shards.astype(np.int64), minlength=shard_count)).tolist()
    for shard, (start, stop) in enumerate(pairwise([0, *edges])):
        if start < stop:
            yield shard, slice_rows(grouped, start, stop)
