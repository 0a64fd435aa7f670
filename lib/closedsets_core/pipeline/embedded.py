"""The embedded engine, which runs every stage on the threads of this process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from closedsets_core.algorithms.base import MiningStep, MiningTask
from closedsets_core.algorithms.registry import get_algorithm
from closedsets_core.blocks import Baskets, Itemsets, Source, count_rows
from closedsets_core.encoding.counting import ItemCounts
from closedsets_core.encoding.flist import FList
from closedsets_core.errors import Message, MessagePart
from closedsets_core.partitioning.planner import Partition
from closedsets_core.pipeline import policy
from closedsets_core.pipeline.input_scan import InputScan
from closedsets_core.pipeline.planning import Planning
from closedsets_core.pipeline.selection import merge_results, stream_search
from closedsets_core.pipeline.stage_runner import StageRunner
from closedsets_core.progress import Progress
from closedsets_core.query import Query
from closedsets_core.result_stream import MiningStatistics, ResultStream
from closedsets_core.runtime.memory_limit import trim_heap
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool
from closedsets_core.search.config import BlockFunction, Tuning


class Checkpointing(NamedTuple):
    """Where checkpoints are stored, and what identifies the input."""

    work_dir: Path
    files: Sequence[Path]  # empty if the input cannot be read twice
    settings: object  # its `repr` covers everything else that determines the baskets


@contextmanager
def open_embedded_engine(
    source: Source,
    resources: Resources,
    progress: Progress,
    tuning: Tuning | None = None,
    get_input_warnings: Callable[[], Iterable[MessagePart]] = tuple,
    *,
    reusable: bool = False,
    checkpointing: Checkpointing | None = None,
) -> Iterator["EmbeddedEngine"]:
    """Open an engine that reads `source` at most once.

    Unless it is `reusable`, it answers one query and frees its copy of the input early.
    `get_input_warnings` returns the reader's warnings. `checkpointing` makes runs resumable.
    """
    with ExitStack() as cleanup:
        stages = StageRunner(get_input_warnings)
        if checkpointing:
            from closedsets_core.pipeline.checkpoints import open_checkpoints

            stages = cleanup.enter_context(
                open_checkpoints(*checkpointing, get_input_warnings, progress)
            )
        engine = EmbeddedEngine(source, resources, progress, tuning or Tuning(), stages, reusable)
        yield cleanup.enter_context(closing(engine))


class EmbeddedEngine:
    """An `Engine` for one process. A query invalidates the stream of the previous one."""

    def __init__(
        self,
        source: Source,
        resources: Resources,
        progress: Progress,
        tuning: Tuning,
        stages: StageRunner,
        reusable: bool,
    ) -> None:
        self.resources, self.tuning = resources, tuning
        self._source, self._progress, self._stages = source, progress, stages
        self._reusable = reusable
        self._is_exhausted = False
        self._scan = InputScan(resources)
        self._item_counts: ItemCounts | None = None
        self._baskets = Spool(Baskets, 0)  # encoded for the latest query

    def count_items(self, query: Query) -> ItemCounts:
        assert not self._is_exhausted, "a second query needs reusable=True"
        self._baskets.close()
        if self._item_counts is None:
            self._item_counts = self._stages.count_items(query, self._ensure_scanned)
        return self._item_counts

    def mine_partitions(self, flist: FList, query: Query) -> ResultStream:
        baskets = self._encode_baskets(flist, query)
        reserved_bytes = flist.nbytes + baskets.resident_bytes + self._scan.resident_bytes
        available = self.resources.subtract(reserved_bytes)
        search_resources = available.share(policy.compute_search_share(flist, query, available))
        planning = Planning(baskets, flist, search_resources, self.tuning)
        self._baskets = baskets = planning.baskets
        partitions = self._stages.plan_partitions(
            partial(planning.plan_partitions, query, available, self._progress)
        )
        trim_heap(self.resources)
        is_exact = all(partition.is_exact for partition in partitions)
        config = policy.make_search_config(query, flist, available, self.tuning, is_exact)
        task = MiningTask(
            baskets, flist, partitions, config, query, search_resources, self._progress
        )
        search = partial(self._search_partitions, task)
        stream = stream_search(flist, query, config, search, MiningStatistics(len(partitions)))
        stream.reserved_bytes = reserved_bytes
        if policy.can_be_spurious(query, is_exact):
            return merge_results(stream, query, config, self.resources)
        return stream

    def get_input_warnings(self) -> list[Message]:
        return [Message(warning) for warning in self._stages.get_input_warnings()]

    def close(self) -> None:
        self._baskets.close()
        self._scan.close()

    def _ensure_scanned(self) -> InputScan:
        """Return the scan. Checkpoints can make reading the input unnecessary, so it is lazy."""
        if not self._scan.basket_count:
            self._scan.read(self._source, self._progress)
        return self._scan

    def _encode_baskets(self, flist: FList, query: Query) -> Spool[Baskets]:
        """Encode the input by `flist`, and free the memory that mining does not need."""
        self._baskets.close()
        is_final = not self._reusable and query.top is None
        self._baskets = self._stages.encode_baskets(
            flist,
            query,
            lambda: self._ensure_scanned().encode_baskets(flist, query, self._progress, is_final),
        )
        if is_final:
            self._is_exhausted = True
            self._scan.close()
        else:
            self._scan.release_memory()
        if self._baskets.has_spilled:
            self._baskets.spill()
        trim_heap(self.resources)
        return self._baskets

    def _search_partitions(self, task: MiningTask, function: BlockFunction) -> Iterator[Any]:
        """Run the search of `task`, as a `SearchFunction`, and report its progress."""

        def apply_with_count(block: Itemsets) -> tuple[int, Any]:
            assert function is not None
            return count_rows(block), function(block)

        algorithm = get_algorithm(task.query.algorithm)
        step_count = algorithm.step_count if self._stages.is_resumable else 1
        steps = _split_into_steps(task.partitions, step_count)
        self._progress.start_stage("Mining", unit=" itemsets")
        outputs = self._stages.mine_steps(algorithm, task, steps, function and apply_with_count)
        with closing(outputs):
            for output in outputs:
                row_count, value = output if function else (output, output)
                self._progress.advance(row_count)
                yield value
        task.baskets.close()
        trim_heap(self.resources)
        self._progress.start_stage("Writing", unit=" itemsets")


def _split_into_steps(partitions: Sequence[Partition], step_count: int) -> list[MiningStep]:
    """Divide the ranks of `partitions` into about `step_count` steps, at least one for each."""
    steps_per_partition = -(-step_count // len(partitions))
    steps = []
    for index, partition in enumerate(partitions):
        edges = np.linspace(partition.first, partition.stop, steps_per_partition + 1, dtype=int)
        steps += [MiningStep(index, *ranks) for ranks in pairwise(sorted(set(edges.tolist())))]
    return steps
