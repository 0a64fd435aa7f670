"""Resumption of an embedded run: each stage's output is loaded, or else computed and saved."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from closedsets_core.algorithms.base import Algorithm, MiningStep, MiningTask, StepResults
from closedsets_core.blocks import Baskets, Bytes, Int64s, Itemsets, Labels, split_block
from closedsets_core.encoding.counting import ItemCounts, LabelCounts
from closedsets_core.encoding.flist import FList
from closedsets_core.errors import Message, MessagePart
from closedsets_core.partitioning.planner import Partition
from closedsets_core.pipeline.fingerprints import HashedFiles, hash_baskets
from closedsets_core.pipeline.stage_runner import StageRunner
from closedsets_core.pipeline.work_directory import (
    CheckpointStore,
    compute_digest,
    lock_work_directory,
    open_checkpoint_store,
)
from closedsets_core.progress import Progress
from closedsets_core.query import Query
from closedsets_core.result_stream import CountBlock
from closedsets_core.runtime.serialization import serialize_block
from closedsets_core.runtime.spool import Spool
from closedsets_core.runtime.threads import map_ordered
from closedsets_core.search.config import BlockFunction

_MAX_SAVED_COUNTS = 1 << 18


class _ScanSummary(NamedTuple):
    scalars: Bytes  # JSON: the basket count, the distinct label count and the warnings
    largest_counts: Int64s
    first_labels: Labels  # all labels, if their number is known


class _PartitionBlock(NamedTuple):
    scalars: Int64s  # `first`, `stop` and `occurrence_count`
    item_mask: Bytes


@contextmanager
def open_checkpoints(
    work_dir: Path,
    files: Sequence[Path],
    settings: object,
    get_input_warnings: Callable[[], Iterable[MessagePart]],
    progress: Progress,
) -> Iterator[StageRunner]:
    """Lock `work_dir`, and return a runner with checkpoints for `files` read with `settings`."""
    with lock_work_directory(work_dir) as directory, ExitStack() as cleanup:
        hashed_files = HashedFiles(files, progress)

        def open_store(first_query: Query) -> CheckpointStore:
            key = compute_digest(hashed_files.digests, _normalize_query(first_query), settings)
            return cleanup.enter_context(open_checkpoint_store(directory, key, progress))

        yield _ResumableStageRunner(open_store, hashed_files, get_input_warnings, progress)


def _normalize_query(query: Query) -> Query:
    """Return `query` without the options that affect no checkpoint."""
    return replace(query, unsorted=False)


class _SavedItemCounts:
    """`ItemCounts` from `store`. They call `scan_input` only for what is not saved there."""

    has_all_labels = True

    def __init__(
        self,
        store: CheckpointStore,
        scan_input: Callable[[], ItemCounts],
        get_warnings: Callable[[], Iterable[MessagePart]],
    ) -> None:
        self._store, self._scan_input = store, scan_input

        def summarize_scan() -> Iterator[_ScanSummary]:
            scan = scan_input()
            warnings = [Message(warning).to_json() for warning in get_warnings()]
            scalars = json.dumps([scan.basket_count, scan.distinct_label_count, warnings])
            yield _ScanSummary(
                np.frombuffer(scalars.encode(), np.uint8),
                scan.get_largest_counts(_MAX_SAVED_COUNTS),
                next(scan.iter_labels(), Labels.from_bytes([])),
            )

        with store.load_or_save("summary", _ScanSummary, summarize_scan) as blocks:
            self._summary = blocks[0]
        scalars = json.loads(self._summary.scalars.tobytes())
        self.basket_count, self.distinct_label_count, warnings = scalars
        self.warnings = [Message.from_json(warning) for warning in warnings]

    def get_largest_counts(self, limit: int) -> Int64s:
        return self._summary.largest_counts

    def iter_frequent(self, min_count: int) -> Iterator[LabelCounts]:
        with self._store.load_or_save(
            f"frequent-{min_count}",
            LabelCounts,
            lambda: self._scan_input().iter_frequent(min_count),
        ) as shards:
            yield from shards

    def iter_labels(self) -> Iterator[Labels]:
        yield self._summary.first_labels
        if self.distinct_label_count is None:
            yield from self._scan_input().iter_labels()


class _ResumableStageRunner(StageRunner):
    """The key of each checkpoint is derived from those of the earlier stages.

    Files are identified by their bytes, before parsing. A pipe or Python data is read again, and
    identified by its encoded baskets.
    """

    is_resumable = True
    _run_store: CheckpointStore
    _stage_store: CheckpointStore  # derived for the latest stage of the latest query

    def __init__(
        self,
        open_store: Callable[[Query], CheckpointStore],
        files: HashedFiles,
        get_input_warnings: Callable[[], Iterable[MessagePart]],
        progress: Progress,
    ) -> None:
        super().__init__(get_input_warnings)
        self._open_store, self._files, self._progress = open_store, files, progress
        self._prefix = ""  # of the file names of the latest query

    def count_items(self, query: Query, scan_input: Callable[[], ItemCounts]) -> ItemCounts:
        def scan_hashed_files() -> ItemCounts:
            item_counts = scan_input()
            self._files.check_unchanged()
            return item_counts

        self._run_store = self._open_store(query)
        if not self._files.digests:
            return scan_input()
        saved = _SavedItemCounts(self._run_store, scan_hashed_files, self.get_input_warnings)
        self.get_input_warnings = saved.warnings.copy
        return saved

    def encode_baskets(
        self, flist: FList, query: Query, encode: Callable[[], Spool[Baskets]]
    ) -> Spool[Baskets]:
        def encode_hashed_files() -> Iterator[Baskets]:
            with encode() as baskets:
                yield from baskets
            self._files.check_unchanged()

        digest = compute_digest(_normalize_query(query), flist.min_count)
        self._prefix, self._stage_store = digest[:16], self._run_store.derive(digest)
        if not self._files.digests:
            baskets = encode()
            self._stage_store = self._stage_store.derive(len(flist.counts), hash_baskets(baskets))
            return baskets
        name = f"{self._prefix}-baskets"
        if (saved := self._stage_store.load(name, Baskets)) is None:
            return self._stage_store.save(name, Baskets, encode_hashed_files())
        self._progress.warn("Resuming: the input has been read and encoded already.")
        return saved

    def plan_partitions(self, make_plan: Callable[[], list[Partition]]) -> list[Partition]:
        """A plan for more memory is still valid, because the miner splits what does not fit."""

        def iter_plan_blocks() -> Iterator[_PartitionBlock]:
            for first, stop, item_mask, occurrence_count in make_plan():
                scalars = np.array([first, stop, occurrence_count])
                yield _PartitionBlock(scalars, item_mask.view(np.uint8))

        name = f"{self._prefix}-plan"
        with self._stage_store.load_or_save(name, _PartitionBlock, iter_plan_blocks) as blocks:
            plan = [
                Partition(int(first), int(stop), item_mask.view(bool), int(size)).compact()
                for (first, stop, size), item_mask in blocks
            ]
        self._stage_store = self._stage_store.derive(
            [(first, stop, hashlib.sha256(mask.data).digest()) for first, stop, mask, _ in plan]
        )
        return plan

    def mine_steps(
        self,
        algorithm: Algorithm,
        task: MiningTask,
        steps: Sequence[MiningStep],
        function: BlockFunction,
    ) -> StepResults:
        store = self._stage_store.derive(list(steps), function is None)
        pending_steps = {}
        for index, step in enumerate(steps):
            name = f"{self._prefix}-step-{index}"
            saved: Spool[Any] | None = store.load(name, Itemsets if function else CountBlock)
            if saved is None:
                pending_steps[name] = step
            else:
                with saved:
                    yield from _replay_step(saved, task, function)
        if saved_count := len(steps) - len(pending_steps):
            self._progress.warn(f"Resuming: {saved_count} of {len(steps)} steps are mined already.")
        if pending_steps:
            yield from _mine_and_save_steps(algorithm, task, pending_steps, function, store)


def _replay_step(saved: Spool[Any], task: MiningTask, function: BlockFunction) -> Iterator[Any]:
    """Yield what mining would yield for the step whose results are `saved`."""
    if function is None:
        yield sum(block.to_int() for block in saved)
    else:
        blocks = chain.from_iterable(split_block(block, task.config.block_size) for block in saved)
        yield from map_ordered(function, blocks, task.resources.threads)


def _mine_and_save_steps(
    algorithm: Algorithm,
    task: MiningTask,
    steps: dict[str, MiningStep],
    function: BlockFunction,
    store: CheckpointStore,
) -> Iterator[Any]:
    """Mine `steps`, and save the results of each in `store` under its key."""

    def apply_with_bytes(block: Itemsets) -> tuple[bytes, Any]:
        assert function is not None
        return serialize_block(block), function(block)

    step_results = algorithm.mine_steps(task, [*steps.values()], function and apply_with_bytes)
    with closing(step_results):
        for name, results in zip(steps, step_results, strict=True):
            with store.open_writer(name) as append, closing(results):
                for result in results:
                    if function is None:
                        result = serialize_block(CountBlock.from_int(result)), result
                    append(result[0])
                    yield result[1]
