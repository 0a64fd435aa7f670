"""Arrow arrays as the cells of a table. Parquet files and data frames are both read this way.

Arrow's conversions to NumPy, and Python values that are passed to Arrow, would import pandas. So
arrays are converted with DLPack.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from closedsets_core.blocks import Labels
from closedsets_core.readers.formats import arrow_values
from closedsets_core.readers.formats.objects import describe_nested_value, format_value
from closedsets_core.readers.inference.sample import SAMPLE_CELLS, SAMPLE_ROWS, TableSample
from closedsets_core.readers.label_types import LabelCodec
from closedsets_core.readers.location import Location
from closedsets_core.readers.tables.cells import (
    CellJobs,
    Cells,
    Column,
    build_cells,
    drop_empty_cells,
)
from closedsets_core.readers.tables.plan import TablePlan

_LIST_TYPES = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)
_MAX_SAMPLE_CELL_LENGTH = 4096


def is_list(data_type: pa.DataType) -> bool:
    return isinstance(data_type, _LIST_TYPES) and not isinstance(data_type, pa.MapType)


def get_sample_row_count(column_count: int) -> int:
    return min(SAMPLE_ROWS, 20 + SAMPLE_CELLS // (column_count + 1))


def build_sample(source: str | None, names: list[str], arrays: Sequence[pa.Array]) -> TableSample:
    """Return the sample of `source` whose columns `names` start with `arrays`."""
    rows = [list(row) for row in zip(*map(_format_sample_column, arrays), strict=True)]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    list_columns = [column for column, array in enumerate(arrays) if is_list(array.type)]
    return TableSample(source, rows, names, list_columns)


def _format_sample_column(array: pa.Array) -> list[str]:
    try:
        values = arrow_values.to_python_values(array)
    except (pa.ArrowException, ValueError, OverflowError, KeyError):
        # This is an error only if the column is read.
        return [str(array.type)] * len(array)
    if is_list(array.type):
        return [format_value(value)[:_MAX_SAMPLE_CELL_LENGTH] for value in values]
    return ["" if value != value else format_value(value) for value in values]


def get_batch_row_count(plan: TablePlan, block_bytes: int, row_bytes: float) -> int:
    """Return the rows in a batch. Each column has a fixed cost, so wide batches have more cells."""
    cell_bytes = 1 if plan.layout == "one-hot" else 8
    return max(1, int(2 * block_bytes // max(1, row_bytes, cell_bytes * len(plan.used_columns))))


def select_columns(targets: list[int], plan: TablePlan) -> dict[int, int]:
    """Return the column in `plan` of each used column of a part, given its `targets`."""
    # Columns that the first part lacks share one target, but need distinct ones here.
    return {
        index: target + index * (target >= len(plan.names))
        for index, target in enumerate(targets)
        if target >= 0
    }


def iter_cell_jobs(
    arrays: Mapping[int, pa.Array],
    row_count: int,
    plan: TablePlan,
    codec: LabelCodec | None,
    start: Location,
    block_bytes: int,
) -> CellJobs:
    """Yield jobs that convert a batch, whose `arrays` are keyed by column and begin at `start`.

    The batch is divided if its text is much larger than `block_bytes`, as with a dictionary of long
    labels. `codec` is given if the items retain their Python type.
    """
    if row_count <= 1 or sum(map(_measure_text, arrays.values())) <= 3 * block_bytes:
        yield partial(_convert_batch, arrays, row_count, plan, codec, start)
        return
    for offset, stop in (0, row_count // 2), (row_count // 2, row_count):
        slices = {column: array[offset:stop] for column, array in arrays.items()}
        location = _advance_row(start, offset)
        yield from iter_cell_jobs(slices, stop - offset, plan, codec, location, block_bytes)


def _advance_row(location: Location, offset: int) -> Location:
    return location._replace(row=(location.row or 0) + int(offset))


def _measure_text(array: pa.Array) -> int:
    """Return the approximate size of the strings and list elements in `array`, once decoded."""
    if is_list(array.type):
        return _measure_text(items := array.flatten()) + 8 * len(items)
    is_dictionary = pa.types.is_dictionary(array.type)
    values = array.dictionary if is_dictionary else array
    if not arrow_values.is_text(values.type):
        return 0
    lengths = pc.binary_length(values)
    return pc.sum(lengths.take(array.indices) if is_dictionary else lengths).as_py() or 0


def _convert_batch(
    arrays: Mapping[int, pa.Array],
    row_count: int,
    plan: TablePlan,
    codec: LabelCodec | None,
    start: Location,
) -> Cells:
    locate_row = partial(_advance_row, start)
    encoders: dict[int, Callable[[pa.Array], Labels]]
    encoders = dict.fromkeys(plan.key_columns, arrow_values.encode_keys)
    if codec and plan.layout in ("baskets", "long", "lists"):
        encoders |= dict.fromkeys(plan.item_columns, partial(arrow_values.encode_labels, codec))
    indicators = plan.item_columns if plan.layout == "one-hot" else []
    complete_columns = frozenset(column for column in indicators if _is_complete(arrays[column]))
    columns = {}
    for column, array in arrays.items():
        encode = encoders.get(column, arrow_values.encode_text)
        try:
            if is_list(array.type):
                columns[column] = _convert_lists(array, encode, locate_row)
            else:
                columns[column] = _convert_scalars(array, column in complete_columns, encode)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            name = plan.names[column] if column < len(plan.names) else str(column + 1)
            raise Location(start.path).make_error(
                f"Column {name!r} has the type {array.type}, which cannot be read as labels. "
                "Convert it, or leave it out."
            ) from None
    return build_cells(row_count, columns, locate_row)._replace(complete_columns=complete_columns)


def _is_complete(array: pa.Array) -> bool:
    """Return whether `array` has a number or a Boolean in every row."""
    if pa.types.is_floating(array.type):
        return not pc.any(pc.is_null(array, nan_is_null=True)).as_py()
    return not array.null_count and (array.type == pa.bool_() or pa.types.is_integer(array.type))


def _convert_lists(
    array: pa.Array, encode: Callable[[pa.Array], Labels], locate_row: Callable[[int], Location]
) -> Column:
    if array.null_count:
        raise locate_row(_find_true(array.is_null())[0]).make_error(
            "The list of items is missing. Give an empty list, or remove the row."
        )
    rows, items = np.array(np.from_dlpack(pc.list_parent_indices(array))), array.flatten()
    if len(missing := _find_true(pc.is_null(items, nan_is_null=True))):
        raise locate_row(rows[missing[0]]).make_error("The list has a missing value. Remove it.")
    if len(items) and pa.types.is_nested(items.type):
        value: Any = items[0].as_py()
        raise locate_row(rows[0]).make_error(describe_nested_value(value))
    return rows, encode(items)


def _convert_scalars(
    array: pa.Array, omits_false: bool, encode: Callable[[pa.Array], Labels]
) -> Column:
    """Return the cells of `array` that are not missing, and with `omits_false` not zero."""
    if omits_false and array.type == pa.bool_():
        rows = _find_true(array)
        return rows, Labels(np.arange(len(rows) + 1), np.full(len(rows), ord("1"), np.uint8))
    if pa.types.is_dictionary(array.type) and not arrow_values.is_opaque(array.type.value_type):
        array = array.dictionary_decode()
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    rows = np.arange(len(array))
    if omits_false or array.null_count or pa.types.is_floating(array.type):
        is_missing = pc.is_null(array, nan_is_null=True)
        mask = array.cast(pa.bool_()) if omits_false else pc.invert(is_missing)
        rows, array = _find_true(mask), array.filter(mask)
    return drop_empty_cells(rows, encode(array))


def _find_true(mask: pa.Array) -> np.ndarray:
    return np.flatnonzero(np.from_dlpack(mask.cast(pa.uint8())).view(bool))
