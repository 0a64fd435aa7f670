"""NumPy and SciPy matrices: a row is a basket, and its true cells are its items."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from closedsets_core.blocks import Baskets, Int64s, LabelledBaskets, Labels
from closedsets_core.errors import InputError, Option
from closedsets_core.readers import strings
from closedsets_core.readers.label_types import LabelCodec, get_label_type
from closedsets_core.readers.location import Location
from closedsets_core.readers.reader import BasketJobs, KeyedBaskets, Reader
from closedsets_core.runtime.resources import Resources


def read_matrix(matrix: Any, resources: Resources, has_quantities: bool = False) -> Reader:
    """Return a reader for a dense or sparse `matrix`, whose items are column indices."""
    if matrix.ndim != 2:
        raise InputError(f"A matrix must have 2 dimensions, baskets and items; got {matrix.ndim}.")
    is_dense = isinstance(matrix, np.ndarray)
    matrix = np.asarray(matrix) if is_dense else matrix.tocsr()
    size = matrix.size if is_dense else 8 * matrix.nnz
    row_count = matrix.shape[0]
    return read_matrix_rows(matrix.__getitem__, row_count, size, None, resources, has_quantities)


def read_matrix_rows(
    get_rows: Callable[[slice], Any],
    row_count: int,
    size: int,
    names: Sequence[Any] | None,
    resources: Resources,
    has_quantities: bool = False,
) -> Reader:
    """Return a reader for a matrix of about `size` bytes, whose slices `get_rows` returns.

    `names` are the labels of the columns. With `has_quantities`, any value above 0 is present;
    otherwise a value other than 0 and 1 is an error.
    """
    codec = LabelCodec(get_label_type(names[0]) if names else int)
    name_labels = Labels.from_bytes(codec.register(names)) if names else None
    step = max(1, row_count * resources.block_bytes // (size + 8 * row_count + 1))

    def build_block(start: int, rows: Any) -> KeyedBaskets:
        offsets, columns, values = _find_nonzero_cells(rows)
        is_invalid = values != values if has_quantities else values != 1
        for index in np.flatnonzero(is_invalid)[:1].tolist():
            row, column = int(np.searchsorted(offsets, index, "right")) - 1, int(columns[index])
            raise Location(None, row=start + row).make_error(
                f"Column {names[column] if names else column!r} holds {values[index]}, which is "
                "not a Boolean value. For quantities without NaN, add ",
                Option("layout", "one-hot"),
                ". If the rows list items, pass them as lists.",
            )
        if has_quantities and len(absent := np.flatnonzero(values < 0)):
            offsets, columns = (
                offsets - np.searchsorted(absent, offsets),
                np.delete(columns, absent),
            )
        used, items = strings.factorize_integers(columns.astype(np.uint32))
        if name_labels is None:
            labels = strings.format_integers(used)
        else:
            labels = strings.gather(name_labels, used)
        weights = np.ones(len(offsets) - 1, np.int64)
        return KeyedBaskets(LabelledBaskets(labels, Baskets(offsets, items, weights)))

    def iter_jobs() -> BasketJobs:
        for start in range(0, row_count, step):
            yield partial(build_block, start, get_rows(slice(start, start + step)))

    return Reader("a one-hot matrix", iter_jobs, codec)


def _find_nonzero_cells(rows: Any) -> tuple[Int64s, np.ndarray, np.ndarray]:
    """Return the CSR form of `rows`: row offsets, and the column and value of each cell."""
    if isinstance(rows, np.ndarray):
        row_count, width = rows.shape
        values = rows.ravel()
        indices = np.flatnonzero(values)
        offsets = np.searchsorted(indices, np.arange(row_count + 1) * width)
        return offsets, indices % width, values[indices]
    rows = rows.copy()
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows.indptr.astype(np.int64), rows.indices, rows.data
