"""Sorting contrasts by a measure, with the external sort of itemsets."""

from collections.abc import Iterable
from contextlib import closing

import numpy as np

from closedsets_core.blocks import Itemsets, count_rows
from closedsets_core.encoding.flist import FList, get_max_block_items
from closedsets_core.pipeline.contrast_criteria import get_class_sizes, unpack_counts
from closedsets_core.query import ContrastMeasure
from closedsets_core.results.contrast_set import ContrastBlock
from closedsets_core.runtime.memory_budget import ContrastShares
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool
from closedsets_core.search.config import SearchConfig
from closedsets_core.sorting.sorter import Sorter


def sort_contrasts(
    blocks: Iterable[Itemsets], flist: FList, measure: ContrastMeasure, resources: Resources
) -> Spool[ContrastBlock]:
    """Sort `blocks` from the best `measure` down, then by descending count, then by items.

    `blocks` have packed counts, and rank 0 of `flist` is the target. The result omits that rank.
    A measure depends only on the packed count, so the sort key is that value's position among the
    distinct ones.
    """
    with Spool.from_share(Itemsets, resources, ContrastShares.SELECTED_SPOOL) as selected:
        selected.extend(filter(count_rows, blocks))
        distinct = _find_distinct_counts(selected)
        counts, positives = unpack_counts(distinct)
        scores = get_class_sizes(flist).compute_scores(measure, counts, positives)
        order = np.argsort(scores, kind="stable")
        keys = np.argsort(order)

        config = SearchConfig(1, len(flist.counts), get_max_block_items(flist, resources))
        sorter = Sorter(
            len(keys), config, resources.share(ContrastShares.SORT), drop_prefixes=False
        )
        contrasts = Spool.from_share(ContrastBlock, resources, ContrastShares.RESULT_SPOOL)

        def build_contrasts(block: Itemsets) -> ContrastBlock:
            rows = order[block.counts]
            return ContrastBlock(block.offsets, block.items - 1, counts[rows], positives[rows])

        with closing(sorter):
            for block in selected:
                sorter.add(block._replace(counts=keys[np.searchsorted(distinct, block.counts)]))
            contrasts.extend(sorter.map_sorted(build_contrasts))
    return contrasts


def _find_distinct_counts(blocks: Iterable[Itemsets]) -> np.ndarray:
    """Return the ascending distinct counts of `blocks`, in memory proportional to their number."""
    arrays, pending_size = [np.empty(0, np.int64)], 0
    for block in blocks:
        arrays.append(block.counts)
        pending_size += count_rows(block)
        if pending_size > len(arrays[0]):
            arrays, pending_size = [np.unique(np.concatenate(arrays))], 0
    return np.unique(np.concatenate(arrays))
