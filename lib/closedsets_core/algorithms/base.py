"""The interface of a mining algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeAlias

from closedsets_core.blocks import Baskets
from closedsets_core.encoding.flist import FList
from closedsets_core.partitioning.planner import Partition
from closedsets_core.progress import Progress
from closedsets_core.query import AlgorithmName, Query
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool
from closedsets_core.search.config import BlockFunction, SearchConfig

# The values of a `BlockFunction`, or partial counts.
StepResults: TypeAlias = Generator[Any, None, None]


class MiningStep(NamedTuple):
    """The itemsets of a partition whose least frequent item has a rank from `first` to `stop`."""

    partition_index: int
    first: int
    stop: int


class MiningTask(NamedTuple):
    """The input of the mining stage in one process."""

    baskets: Spool[Baskets]  # encoded; an algorithm may close it once it has its own copy
    flist: FList
    partitions: Sequence[Partition]
    config: SearchConfig
    query: Query
    resources: Resources
    progress: Progress


class Algorithm(ABC):
    """What differs between the algorithms, from the encoded baskets to the local results."""

    name: AlgorithmName
    # Whether the planner drops the items that are not frequent with a partition's own items.
    counts_pairs: bool
    # Into about how many steps a resumable search is divided.
    step_count: int

    @abstractmethod
    def estimate_search_bytes(self, flist: FList, threads: int) -> float:
        """Return an upper bound on the memory that mining `flist` on `threads` threads can use."""

    @abstractmethod
    def mine_steps(
        self, task: MiningTask, steps: Sequence[MiningStep], function: BlockFunction
    ) -> Generator[StepResults, None, None]:
        """Yield the results of each of `steps`, which are ordered by partition.

        `function` is applied to each block. Consume a step's results before advancing to the next.
        """
