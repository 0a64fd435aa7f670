"""Estimating the work of the search for each range of ranks, by mining a sample of the baskets."""

import zlib
from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Baskets, take_rows
from closedsets_core.encoding.flist import FList
from closedsets_core.partitioning.planner import Partition, PartitionPlanner
from closedsets_core.runtime.resources import MIB, Resources
from closedsets_core.search.config import NO_LIMIT, SearchConfig
from closedsets_core.search.context_miner import ContextMiner
from closedsets_core.search.root import ContextShape

# The expected size of a sample, which bounds the driver's memory whatever the size of the input.
_SAMPLE_OCCURRENCES = 1 << 20
# At a lower count, the closed sets of a sample are mostly chance.
_MIN_SAMPLE_COUNT = 8
_SEARCH_MEMORY = 256 * MIB
# Each round searches one subtree in this many, and is abandoned at `_MAX_ROUND_CYCLES`.
_SAMPLING_INTERVALS = (1, 64, 4096)
_MAX_ROUND_CYCLES = 8_000_000
# With this many shards, a shard has almost no subtree of its own.
_EMPTY_SHARD_COUNT = 1 << 30
# The search does about this many of its estimated cycles in the time that loading one item takes.
_CYCLES_PER_OCCURRENCE = 12


class SearchWork(NamedTuple):
    """By rank bucket: the work of its branches of the search, in item occurrences read."""

    repeated: np.ndarray  # near the root, which every shard of a partition visits
    divisible: np.ndarray


def sample_baskets(block: Baskets, flist: FList) -> Baskets:
    """Return a random sample of `block`, which is a part of the input. It is deterministic."""
    probability = min(1.0, _SAMPLE_OCCURRENCES / max(1, int(flist.counts.sum())))
    generator = np.random.default_rng(zlib.crc32(block.items.data))
    weights = generator.binomial(block.weights, probability)
    return take_rows(block._replace(weights=weights), weights > 0)


def estimate_search_work(
    planner: PartitionPlanner, sample: Baskets, flist: FList, max_length: int | None = None
) -> SearchWork:
    """Extrapolate from `sample` the search for closed sets of at most `max_length` items.

    The kernel estimates its own cycles, so the result does not depend on the machine's load.
    """
    scale = max(1.0, int(flist.counts.sum()) / _SAMPLE_OCCURRENCES)
    min_count = max(round(flist.min_count / scale), min(flist.min_count, _MIN_SAMPLE_COUNT))
    max_length = min(max_length or NO_LIMIT, NO_LIMIT)
    config = SearchConfig(min_count, len(flist.counts), max_length=max_length)
    buckets = range(len(planner.bucket_edges) - 1)
    cycles = [
        _measure_cycles(planner.make_partition(index, index + 1), sample, config)
        for index in buckets
    ]
    return SearchWork(*np.transpose(cycles) * scale / _CYCLES_PER_OCCURRENCE)


def _measure_cycles(partition: Partition, sample: Baskets, config: SearchConfig) -> tuple[int, int]:
    """Return the repeated and the divisible cycles of the search of `partition` in `sample`."""
    blocks = [partition.project(sample)]
    shape = ContextShape.measure(blocks, config.item_count)
    resources = Resources(_SEARCH_MEMORY)
    miner = ContextMiner(blocks, shape, partition.get_branches(), config, resources, None)
    if (search := miner.create_sample(partition.first, partition.stop)) is None:
        return 0, 0
    repeated = search.measure_shard(_EMPTY_SHARD_COUNT, _MAX_ROUND_CYCLES // 2)
    for interval in _SAMPLING_INTERVALS:
        if (cycles := search.measure_shard(interval, _MAX_ROUND_CYCLES)) < _MAX_ROUND_CYCLES:
            break
    return repeated, interval * max(0, cycles - repeated)
