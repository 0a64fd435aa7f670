"""Streaming selection of the K rows with the highest scores, and their ties."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Generic

import numpy as np

from closedsets_core.blocks import count_rows, take_rows
from closedsets_core.kernels.results.fisher import Float64s
from closedsets_core.results.table import Block
from closedsets_core.runtime.memory_budget import RuleShares
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool
from closedsets_core.sorting.top_values import TopValues

_MIN_COMPACTION_ROWS = 1 << 14


class TopRows(Generic[Block]):
    """Keeps the rows that can still be among the `top` best by `score_rows`, in arrival order.

    `get_min_tied_score` maps a score to the lowest score that ties with it.
    """

    def __init__(
        self,
        block_type: type[Block],
        top: int,
        score_rows: Callable[[Block], Float64s],
        resources: Resources,
        get_min_tied_score: Callable[[float], float] = float,
    ) -> None:
        self._create_spool = partial(
            Spool.from_share, block_type, resources, RuleShares.PENDING_SPOOL
        )
        self._score_rows = score_rows
        self._get_min_tied_score = get_min_tied_score
        self._top = top
        self._top_scores = TopValues(top)
        self._min_score = -np.inf
        self._blocks = self._create_spool()
        self._row_count = self._compacted_row_count = 0

    @property
    def is_full(self) -> bool:
        """Whether at least `top` rows have been added."""
        return self._row_count >= self._top

    def select_candidates(self, block: Block) -> tuple[Block, Float64s]:
        """Return the rows of `block` that reach the current threshold, and their scores.

        Any thread may call this.
        """
        scores = self._score_rows(block)
        mask = scores >= self._min_score
        return (block, scores) if mask.all() else (take_rows(block, mask), scores[mask])

    def add(self, block: Block, scores: Float64s) -> None:
        """Add a result of `select_candidates`."""
        if not len(scores):
            return
        self._blocks.append(block)
        self._row_count += len(scores)
        self._raise_threshold(self._top_scores.add(scores))
        if self._row_count > 2 * max(self._compacted_row_count, self._top, _MIN_COMPACTION_ROWS):
            blocks, self._row_count = self._create_spool(), 0
            for candidates in self:
                blocks.append(candidates)
                self._row_count += count_rows(candidates)
            self._blocks.close()
            self._blocks, self._compacted_row_count = blocks, self._row_count

    def __iter__(self) -> Iterator[Block]:
        self._raise_threshold(self._top_scores.flush())
        return filter(count_rows, (self.select_candidates(block)[0] for block in self._blocks))

    def _raise_threshold(self, kth_score: float | None) -> None:
        if kth_score is not None:
            self._min_score = self._get_min_tied_score(kth_score)
