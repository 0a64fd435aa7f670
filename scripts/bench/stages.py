"""Single stages of the embedded run, prepared to be timed in a warm process."""

from collections.abc import Callable
from contextlib import closing

from closedsets_core.pipeline.input_scan import InputScan
from closedsets_core.pipeline.policy import make_search_config
from closedsets_core.progress import Progress
from closedsets_core.query import Query
from closedsets_core.readers.dataset import open_dataset
from closedsets_core.readers.options import ReadOptions
from closedsets_core.runtime.memory_limit import allocate_resources
from closedsets_core.runtime.resources import Resources
from closedsets_core.search.config import Branches, Tuning
from closedsets_core.search.miner import mine_branches


def prepare_item_counting(path: str, min_count: int) -> Callable[[], object]:
    """Return a call that reads `path` and builds its F-list at `min_count`."""
    resources = allocate_resources(None, None, None, runtime_bytes=0)

    def count_frequent_items() -> int:
        with closing(_scan_input(path, resources)) as scan:
            return len(scan.build_flist(min_count, Query(min_count)).counts)

    return count_frequent_items


def prepare_search(path: str, min_count: int, threads: int) -> Callable[[], object]:
    """Return a call that counts the closed sets of the encoded `path` on `threads` threads."""
    resources = allocate_resources(None, threads, None, runtime_bytes=0)
    query = Query(min_count, count=True)
    with closing(_scan_input(path, resources)) as scan:
        flist = scan.build_flist(min_count, query)
        baskets = list(scan.encode_baskets(flist, query, Progress()))
    config = make_search_config(query, flist, resources, Tuning(), is_exact=True)
    branches = Branches.from_rank_range(0, len(flist.counts))
    return lambda: int(sum(mine_branches(baskets, branches, config, resources, None)))


def _scan_input(path: str, resources: Resources) -> InputScan:
    scan = InputScan(resources)
    scan.read(open_dataset(path, ReadOptions(), resources).source, Progress())
    return scan
