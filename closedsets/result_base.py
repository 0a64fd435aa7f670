"""The sequence, table and pickle interfaces that all kinds of results share."""

import operator
import os
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, ClassVar, Self, overload

import numpy as np
lazy import polars as pl
lazy import pyarrow as pa

from closedsets.result_rows import (
    build_named_tuples,
    format_html_table,
    iter_chunks,
    iter_label_tuples,
)
from closedsets_core.blocks import count_rows, slice_rows, take_rows
from closedsets_core.errors import InputError
from closedsets_core.options import parse_labels
from closedsets_core.results.result_set import BlockSet
from closedsets_core.runtime.memory_budget import SessionShares
from closedsets_core.runtime.spool import Spool
lazy from closedsets.output import open_output, resolve_output_format
lazy from closedsets.result_pickling import pack_block_set, unpack_block_set
lazy from closedsets_core.results.row_index import RowIndex
lazy from closedsets_core.writers.arrow import build_arrow_table, build_label_array
lazy from closedsets_core.writers.files import write_result


class ResultSequence[Row: tuple[Any, ...]](Sequence[Row]):
    """An immutable sequence of rows. What does not fit in memory is in a temporary file.

    A subclass sets `_row_type`, a named tuple whose fields are columns of `BlockSet.to_table`,
    with the itemset columns first.
    """

    _row_type: ClassVar[Any]
    _block_set: BlockSet[Any, Any]

    def __init__(self, block_set: BlockSet[Any, Any]) -> None:
        self._block_set = block_set
        self._cached_block: tuple[int, Any] = -1, None  # its index, and the block

    @abstractmethod
    def _describe(self) -> str:
        """Return a noun phrase for all rows, such as "4 closed itemsets"."""

    def __len__(self) -> int:
        return self._block_starts[-1]

    def __iter__(self) -> Iterator[Row]:
        return chain.from_iterable(map(self._build_rows, iter_chunks(self._block_set.blocks)))

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Row | Self:
        """Return one row, or for a slice a result of the same type with only those rows."""
        if isinstance(index, slice):
            return self._select_rows(range(len(self))[index])
        if not -len(self) <= (position := operator.index(index)) < len(self):
            raise IndexError(f"{type(self).__name__} index out of range")
        position %= len(self)
        block_index = bisect_right(self._block_starts, position) - 1
        if (cached := self._cached_block)[0] != block_index:
            cached = self._cached_block = block_index, self._block_set.blocks[block_index]
        offset = position - self._block_starts[block_index]
        return self._build_rows(slice_rows(cached[1], offset, offset + 1))[0]

    def __contains__(self, value: object) -> bool:
        """Return whether `value` is a row, or the items of a row in any order.

        The items of a rule are a pair of its antecedent and its consequent.
        """
        column_count = self._row_index.column_count
        if isinstance(value, tuple) and value in self._find_rows(value[:column_count]):
            return True
        itemsets = [value] if column_count == 1 else parse_labels(value)
        return not isinstance(value, self._row_type) and bool(self._find_rows(itemsets))

    def __reversed__(self) -> Iterator[Row]:
        return iter(self[::-1])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._describe()}>"

    def _repr_html_(self) -> str:
        columns = self._block_set.to_table(self._block_set.create_empty_block()).column_names
        return format_html_table(self._describe(), columns, self, len(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_result, (type(self), pack_block_set(self._block_set))

    def __copy__(self) -> Self:
        return type(self)(self._block_set)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()  # The rows are immutable.

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Export the columns of `to_arrow` one block at a time, as DuckDB and Polars read them."""
        return self._open_batch_reader().__arrow_c_stream__(requested_schema)

    def to_arrow(self) -> pa.Table:
        """Return an Arrow table of all rows. Itemsets are lists."""
        return self._open_batch_reader().read_all()

    def to_polars(self) -> pl.DataFrame:
        """Return a Polars frame with the columns of `to_arrow`."""
        return pl.DataFrame(self.to_arrow())

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write all rows to `path`, in the format of its extension unless `format` is given.

        The formats are `csv`, `jsonl`, `parquet` and `xlsx`, and for itemsets also `fimi` and
        `spmf`. `closedsets.load` opens Parquet.
        """
        format_name = resolve_output_format(path, format, format_option="format")
        with open_output(path) as file:
            write_result(file, format_name, self._block_set)

    @cached_property
    def _block_starts(self) -> list[int]:
        """The index of each block's first row, and then the number of rows."""
        return list(accumulate(map(count_rows, self._block_set.blocks), initial=0))

    @cached_property
    def _row_index(self) -> RowIndex:
        return RowIndex(map(self._block_set.to_table, self._iter_blocks()))

    def _iter_blocks(self) -> Iterator[Any]:
        """Yield an empty block, which gives an empty table its columns, and then all others."""
        return chain([self._block_set.create_empty_block()], self._block_set.blocks)

    def _build_rows(self, block: Any) -> list[Row]:
        table, labels = self._block_set.to_table(block), self._block_set.labels
        columns: Iterable[Iterable[object]] = (
            iter_label_tuples(table.itemsets[name], labels)
            if name in table.itemsets
            else table.measures[name].tolist()
            for name in self._row_type._fields
        )
        return build_named_tuples(self._row_type, *columns)

    def _select_rows(self, positions: range) -> Self:
        """Return a result with the rows at `positions`."""
        source, starts = self._block_set, self._block_starts
        block_type = type(source.create_empty_block())
        blocks = Spool.from_share(block_type, source.resources, SessionShares.RESULT)
        remaining = positions
        while remaining:
            block_index = bisect_right(starts, remaining[0]) - 1
            start, stop = starts[block_index : block_index + 2]
            bound = (
                min(stop, remaining.stop) if remaining.step > 0 else max(start - 1, remaining.stop)
            )
            offsets = np.arange(remaining[0], bound, remaining.step) - start
            blocks.append(take_rows(source.blocks[block_index], offsets))
            remaining = remaining[len(offsets) :]
        is_slice = source.is_slice or positions != range(len(self))
        return type(self)(replace(source, blocks=blocks, is_slice=is_slice))

    def _find_rows(self, itemsets: Sequence[Any]) -> list[Row]:
        """Return the rows whose itemset columns have the labels in `itemsets`."""
        source = self._block_set
        try:
            ranks = [
                {source.ranks[source.encode_label(label)] for label in parse_labels(labels)}
                for labels in itemsets
            ]
        except KeyError, InputError:  # an unknown label, or one of another type
            return []
        expected = [{source.labels[rank] for rank in column} for column in ranks]
        rows = map(self.__getitem__, self._row_index.find_candidates(ranks))
        return [row for row in rows if list(map(set, row[: len(expected)])) == expected]

    def _open_batch_reader(self) -> pa.RecordBatchReader:
        source = self._block_set
        label_array = build_label_array(source.labels)
        tables = (
            build_arrow_table(source.to_table(block), label_array) for block in self._iter_blocks()
        )
        schema = next(tables).schema
        batches = chain.from_iterable(table.to_batches() for table in tables)
        return pa.RecordBatchReader.from_batches(schema, batches)


def _unpickle_result[Result: ResultSequence[Any]](result_type: type[Result], state: Any) -> Result:
    return result_type(unpack_block_set(state))
