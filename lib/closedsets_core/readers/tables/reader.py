"""Reading a table of any format according to its plan."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from operator import call
from typing import TypeVar

from closedsets_core.errors import Message
from closedsets_core.readers import skipped_rows
from closedsets_core.readers.options import format_bins
from closedsets_core.readers.reader import BasketJobs, Reader, make_completed_job
from closedsets_core.readers.tables import grouping, layouts
from closedsets_core.readers.tables.cells import CellJobs, Cells
from closedsets_core.readers.tables.plan import TablePlan
from closedsets_core.readers.tables.quantiles import QuantileScan
from closedsets_core.readers.text import ExclusiveJob
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.threads import map_ordered

__all__ = ["CellJobs", "describe_repeated_headers", "read_table"]

T = TypeVar("T")


def read_table(
    kind: str, plan: TablePlan, iter_cell_jobs: Callable[[], CellJobs], resources: Resources
) -> Reader:
    """Return a reader for the cells that `iter_cell_jobs` yields. `kind` names their format."""

    @cache
    def resolve_quantiles() -> tuple[TablePlan, Callable[[], CellJobs]]:
        """Return a plan whose bins all have edges, and the source of the cells."""
        if not plan.quantile_count:
            return plan, iter_cell_jobs
        scan = QuantileScan(plan, resources)
        jobs = _chain_jobs(iter_cell_jobs(), scan.summarize_block)
        bins = scan.compute_bins(map_ordered(call, jobs, resources.threads))
        return replace(
            plan, bins=sorted(plan.bins + bins), quantile_count=None
        ), scan.iter_cell_jobs

    def iter_jobs() -> BasketJobs:
        resolved, iter_cells = resolve_quantiles()
        if plan.is_grouped:
            jobs = _chain_jobs(iter_cells(), partial(layouts.extract_pairs, plan=resolved))
            return grouping.group_pairs(jobs, resources)
        return _chain_jobs(iter_cells(), partial(layouts.extract_baskets, plan=resolved))

    def resolve_bins() -> tuple[str, ...]:
        bins = resolve_quantiles()[0].bins
        return tuple(format_bins(plan.names[column], edges) for column, edges in bins)

    reader = Reader(f"{kind} with {plan.describe()}", iter_jobs, get_warnings=plan.warnings.copy)
    reader.resolve_bins = resolve_bins
    if plan.layout == "categorical":
        reader.categorical_columns = [plan.names[column] for column in plan.item_columns]
    return reader


def _chain_jobs(jobs: CellJobs, function: Callable[[Cells], T]) -> Iterator[Callable[[], T]]:
    """Yield jobs that apply `function` to the result of each of `jobs`."""

    def run_job(job: Callable[[], Cells]) -> T:
        return function(job())

    for job in jobs:
        is_exclusive = isinstance(job, ExclusiveJob)
        yield make_completed_job(run_job(job)) if is_exclusive else partial(run_job, job)


def describe_repeated_headers(count: int) -> list[Message]:
    """Return the warning for `count` rows that were skipped as copies of the header, if any."""
    return skipped_rows.describe_counters(Counter({skipped_rows.REPEATED_HEADERS: count}))
