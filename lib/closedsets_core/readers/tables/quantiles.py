"""Exact quantiles of the numeric columns of a table, in bounded memory.

The edges depend only on the values and their weights, not on the block size or the row order.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Int64s, Labels, UInt32s, Words
from closedsets_core.errors import InputError
from closedsets_core.readers import strings
from closedsets_core.readers.location import Location
from closedsets_core.readers.tables import keys
from closedsets_core.readers.tables.bins import make_number_error
from closedsets_core.readers.tables.cells import CellJobs, Cells
from closedsets_core.readers.tables.plan import ColumnBins, TablePlan
from closedsets_core.readers.values import PLACEHOLDERS, has_digit, is_amount, parse_number
from closedsets_core.runtime.memory_budget import InputShares
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool

_SIGN_BIT = np.uint64(1 << 63)


class _StoredCells(NamedTuple):
    """A compact form of `Cells`."""

    row_count: Int64s  # one element
    rows: UInt32s
    columns: UInt32s
    value_ids: UInt32s
    values: Labels


class _Histogram(NamedTuple):
    """The numbers in one column of one block."""

    sort_keys: Words  # distinct and ascending
    cumulative_weights: Int64s  # element i is the total weight of sort_keys[:i]


@dataclass
class _ColumnSummary:
    """The cells of one column, in one or more blocks. Missing values are not counted."""

    number_weight: int = 0
    text_weight: int = 0
    amount_weight: int = 0  # of cells such as `$12`, which make a column numeric but are errors
    amounts: set[str] = field(default_factory=set)  # enough of those to exceed the bin count
    smallest: np.ndarray = field(default_factory=partial(np.empty, 0))  # distinct, ascending
    histogram_indices: list[int] = field(default_factory=list)
    error: InputError | None = None  # for the first cell that has digits but is not a number


class QuantileScan:
    """Reads a table once, and keeps its cells, so that a pipe can be cut at its quantiles too."""

    def __init__(self, plan: TablePlan, resources: Resources) -> None:
        assert plan.quantile_count
        self._plan, self._bin_count = plan, plan.quantile_count
        self._columns = sorted(set(plan.item_columns) - dict(plan.bins).keys())
        memory = resources.get_bytes(InputShares.TEXT_SPOOL) // 2
        self._cells = Spool(_StoredCells, memory, resources.spill_directory)
        self._histograms = Spool(_Histogram, memory, resources.spill_directory)
        self._cell_indices: list[int] = []

    def summarize_block(self, cells: Cells) -> tuple[int, list[_ColumnSummary]]:
        """Store and validate `cells`. Return their index, and a summary of each column."""
        plan = self._plan
        weights = keys.extract_weights(cells, plan)
        weights = np.ones(cells.row_count, np.int64) if weights is None else weights
        if plan.key_columns:
            keys.extract_keys(cells, plan)
        values, value_ids = strings.factorize(cells.strings)
        texts = list(map(bytes.decode, values.tolist()))
        numbers = np.array(list(map(parse_number, texts)), float)
        is_text, is_malformed, is_unparsed_amount = np.zeros((3, len(texts)), bool)
        for index in np.flatnonzero(np.isnan(numbers)).tolist():
            is_malformed[index] = has_digit(text := texts[index])
            is_unparsed_amount[index] = is_amount(text)
            is_text[index] = not is_unparsed_amount[index] and text not in PLACEHOLDERS
        order, offsets = strings.argsort_by_group(cells.columns, len(plan.names))

        def summarize_column(column: int) -> _ColumnSummary:
            indices = order[offsets[column] : offsets[column + 1]]
            ids, cell_weights = value_ids[indices], weights[cells.rows[indices]]
            is_number = ~np.isnan(numbers[ids]) & (cell_weights > 0)
            summary = self._summarize_numbers(numbers[ids][is_number], cell_weights[is_number])
            summary.text_weight = int(cell_weights[is_text[ids]].sum())
            summary.amounts = set(
                map(
                    texts.__getitem__,
                    np.unique(ids[is_unparsed_amount[ids]])[: self._bin_count + 1],
                )
            )
            summary.amount_weight = int(cell_weights[is_unparsed_amount[ids]].sum())
            for index in indices[is_malformed[ids]][:1]:
                location = cells.locate_row(cells.rows[index])
                summary.error = make_number_error(
                    texts[value_ids[index]], plan.names[column], location
                )
            return summary

        for column, edges in plan.bins:
            if edges and (error := summarize_column(column).error):
                raise error
        rows, columns = cells.rows.astype(np.uint32), cells.columns.astype(np.uint32)
        stored = _StoredCells(np.array([cells.row_count]), rows, columns, value_ids, values)
        return self._cells.append(stored), list(map(summarize_column, self._columns))

    def compute_bins(self, blocks: Iterable[tuple[int, list[_ColumnSummary]]]) -> list[ColumnBins]:
        """Return the bins of each numeric column, from all results of `summarize_block`."""
        totals = [_ColumnSummary() for _ in self._columns]
        for cell_index, summaries in blocks:
            self._cell_indices.append(cell_index)
            for total, summary in zip(totals, summaries, strict=True):
                total.number_weight += summary.number_weight
                total.text_weight += summary.text_weight
                total.amount_weight += summary.amount_weight
                total.amounts |= summary.amounts if len(total.amounts) <= self._bin_count else set()
                total.smallest = np.union1d(total.smallest, summary.smallest)[: self._bin_count + 1]
                total.histogram_indices += summary.histogram_indices
                total.error = total.error or summary.error
        bins = []
        for column, total in zip(self._columns, totals, strict=True):
            is_numeric = total.number_weight + total.amount_weight > total.text_weight
            if is_numeric and len(total.smallest) + len(total.amounts) > self._bin_count:
                if total.error:
                    raise total.error
                bins.append(ColumnBins(column, self._select_edges(total)))
        self._histograms.close()
        return bins

    def iter_cell_jobs(self) -> CellJobs:
        """Yield a job for each stored block, in input order."""
        return (partial(self._load_cells, index) for index in self._cell_indices)

    def _load_cells(self, index: int) -> Cells:
        row_count, rows, columns, value_ids, values = self._cells[index]
        return Cells(
            int(row_count[0]),
            rows.astype(np.int64),
            columns.astype(np.int64),
            strings.gather(values, value_ids),
            lambda _: Location(None),  # `summarize_block` has raised any error about a row
        )

    def _summarize_numbers(self, numbers: np.ndarray, weights: Int64s) -> _ColumnSummary:
        if not len(numbers):
            return _ColumnSummary()
        distinct, inverse = np.unique(numbers, return_inverse=True)
        cumulative_weights = np.append(0, np.bincount(inverse, weights).astype(np.int64).cumsum())
        bits = distinct.view(np.uint64)
        # These unsigned integers have the same order as the floats.
        sort_keys = np.where(bits & _SIGN_BIT, ~bits, bits | _SIGN_BIT)
        index = self._histograms.append(_Histogram(sort_keys, cumulative_weights))
        smallest = distinct[: self._bin_count + 1].copy()
        return _ColumnSummary(
            int(cumulative_weights[-1]), smallest=smallest, histogram_indices=[index]
        )

    def _select_edges(self, column: _ColumnSummary) -> list[float]:
        """Return the values at the quantile positions, by a radix selection of one byte a pass."""
        steps = range(1, self._bin_count)
        positions = np.array([step * column.number_weight // self._bin_count for step in steps])
        sort_keys = np.zeros(len(positions), np.uint64)
        for shift in map(np.uint64, range(56, -1, -8)):
            probes = sort_keys[:, None] | np.arange(256, dtype=np.uint64) << shift
            weights_below = np.zeros(probes.shape, np.int64)
            for histogram in map(self._histograms.__getitem__, column.histogram_indices):
                weights_below += histogram.cumulative_weights[
                    histogram.sort_keys.searchsorted(probes)
                ]
            digits = (weights_below <= positions[:, None]).sum(axis=1) - 1
            sort_keys |= digits.astype(np.uint64) << shift
        edges = np.where(sort_keys & _SIGN_BIT, sort_keys ^ _SIGN_BIT, ~sort_keys).view(np.float64)
        # An edge at the minimum would start the first bin empty. The minimum gets that bin instead.
        return np.unique(np.maximum(edges, column.smallest[1])).tolist()
