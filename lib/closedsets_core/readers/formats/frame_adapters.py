"""One interface to the columns of pandas, Polars and Arrow tables. It imports neither library."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from closedsets_core.errors import InputError
from closedsets_core.readers.options import ReadOptions

_CONVERSION_ERRORS = (pa.ArrowException, TypeError, OverflowError, UnicodeError)


class Frame(NamedTuple):
    """A table in memory. Its functions take a column index, and a start and a stop row."""

    names: list[Any]
    row_count: int
    slice_column: Callable[[int, int, int], Any]  # returns the library's own type of column
    to_arrow: Callable[[Any], Any]  # converts such a column

    def get_array(self, column: int, start: int, stop: int) -> pa.Array:
        """Return the rows of `column` from `start` to `stop`."""
        try:
            array = self.to_arrow(self.slice_column(column, start, stop))
        except _CONVERSION_ERRORS:
            raise InputError(
                f"Column {self.names[column]!r} mixes types, or has values that cannot be labels. "
                "Convert them all to one type, for example with astype(str)."
            ) from None
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array

    def get_sample_arrays(self, row_count: int) -> list[pa.Array]:
        """Return the first `row_count` rows of each column, as text if it cannot be converted."""
        arrays = []
        for column in range(len(self.names)):
            try:
                arrays.append(self.get_array(column, 0, row_count))
            except InputError:
                # This is an error only if the column is read.
                values = list(self.slice_column(column, 0, row_count))
                is_list = isinstance(values[0], list | tuple | set | frozenset)
                arrays.append(
                    pa.array([[text] if is_list else text for text in map(ascii, values)])
                )
        return arrays


def adapt_frame(data: Any, options: ReadOptions) -> Frame:
    """Return the `Frame` for `data`, a table or a single column."""
    if hasattr(type(data), "iloc"):
        frame = data.to_frame() if data.ndim == 1 else data
        index_names = set(map(str, frame.index.names)) - set(map(str, frame.columns))
        if not index_names.isdisjoint((*options.basket, *options.item)):
            frame = frame.reset_index()
        return Frame(
            frame.columns.tolist(), len(frame), partial(_slice_pandas, frame), _convert_pandas
        )
    data = data.collect() if hasattr(data, "collect") else data
    data = data.to_frame() if hasattr(data, "to_frame") else data
    if hasattr(data, "to_series"):
        return Frame(data.columns, len(data), partial(_slice_polars, data), _convert_polars)
    table = pa.table({"items": data} if isinstance(data, pa.Array | pa.ChunkedArray) else data)
    return Frame(table.column_names, len(table), partial(_slice_arrow, table), _convert_arrow)


def _slice_pandas(frame: Any, column: int, start: int, stop: int) -> Any:
    return frame.iloc[start:stop, column]


def _slice_polars(frame: Any, column: int, start: int, stop: int) -> Any:
    return frame.to_series(column)[start:stop]


def _slice_arrow(table: pa.Table, column: int, start: int, stop: int) -> pa.ChunkedArray:
    return table[column][start:stop]


def _convert_pandas(series: Any) -> Any:
    if hasattr(series, "sparse"):
        series = series.sparse.to_dense()
    if series.dtype == object and {set, frozenset} & set(map(type, series.array)):
        return pa.array(list(map(list, series.array)))
    with suppress(*_CONVERSION_ERRORS):
        return pa.array(series, from_pandas=True)
    # Arrow converts periods and intervals only from their own dtypes.
    return pa.array(series.infer_objects(), from_pandas=True)


def _convert_polars(series: Any) -> Any:
    if series.dtype.is_object():
        return pa.array(series.to_list())
    if str(series.dtype) in ("Int128", "UInt128"):
        # Arrow has no such integers.
        return series.cast(str).to_arrow()
    return series.to_arrow()


def _convert_arrow(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
