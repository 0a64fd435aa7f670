"""The points at which the embedded engine can save and restore the output of a stage."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing

from closedsets_core.algorithms.base import Algorithm, MiningStep, MiningTask, StepResults
from closedsets_core.blocks import Baskets
from closedsets_core.encoding.counting import ItemCounts
from closedsets_core.encoding.flist import FList
from closedsets_core.errors import MessagePart
from closedsets_core.partitioning.planner import Partition
from closedsets_core.query import Query
from closedsets_core.runtime.spool import Spool
from closedsets_core.search.config import BlockFunction


class StageRunner:
    """Runs each stage without checkpoints. The engine calls the methods in this order."""

    is_resumable = False

    def __init__(self, get_input_warnings: Callable[[], Iterable[MessagePart]]) -> None:
        self.get_input_warnings = get_input_warnings

    def count_items(self, query: Query, scan_input: Callable[[], ItemCounts]) -> ItemCounts:
        """Return the counts of `scan_input()`. This is called once, with the first `query`."""
        return scan_input()

    def encode_baskets(
        self, flist: FList, query: Query, encode: Callable[[], Spool[Baskets]]
    ) -> Spool[Baskets]:
        """Return the baskets of `encode()`, which are encoded by `flist` for `query`."""
        return encode()

    def plan_partitions(self, make_plan: Callable[[], list[Partition]]) -> list[Partition]:
        """Return the partitions of `make_plan()`."""
        return make_plan()

    def mine_steps(
        self,
        algorithm: Algorithm,
        task: MiningTask,
        steps: Sequence[MiningStep],
        function: BlockFunction,
    ) -> StepResults:
        """Yield the value of `function` for each block of results of `steps`, or partial counts."""
        if steps:
            with closing(algorithm.mine_steps(task, steps, function)) as step_results:
                for results in step_results:
                    yield from results
