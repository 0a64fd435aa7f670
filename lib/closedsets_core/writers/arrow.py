"""Conversion of result tables to Arrow."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from closedsets_core.blocks import Itemsets
from closedsets_core.errors import InputError
from closedsets_core.results.table import DictionaryColumn, ResultTable

# Creating the first array loads the rest of Arrow. At import time, the memory plan includes that.
_NO_LABELS = pa.array([], pa.string())


def build_label_array(labels: Sequence[object]) -> pa.Array:
    """Convert `labels` to an array whose type preserves them. Raises `InputError` if none does."""
    try:
        array = pa.array(labels) if len(labels) else _NO_LABELS
        if not pa.types.is_nested(array.type):
            return array
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    raise InputError(
        f"Arrow and Parquet cannot hold labels such as {labels[0]!r}. "
        "Use text, dates or numbers of up to 64 bits as labels."
    )


def build_list_array(
    itemsets: Itemsets, label_array: pa.Array, dictionary_encoded: bool = False
) -> pa.Array:
    """Convert `itemsets` to lists of the elements of `label_array`, which is by rank."""
    if dictionary_encoded:
        is_used = np.zeros(len(label_array), np.bool_)
        is_used[itemsets.items] = True
        indices = (np.cumsum(is_used, dtype=np.int32) - 1).take(itemsets.items)
        values = pa.DictionaryArray.from_arrays(indices, label_array.filter(is_used), safe=False)
    else:
        values = label_array.take(itemsets.items)
    return pa.ListArray.from_arrays(itemsets.offsets.astype(np.int32), values)


def build_arrow_table(
    table: ResultTable, label_array: pa.Array, dictionary_encoded: bool = False
) -> pa.Table:
    """Convert `table`, given the result of `build_label_array` for its labels."""
    columns = [
        *map(_build_scalar_array, table.scalars.values()),
        *(
            build_list_array(rows, label_array, dictionary_encoded)
            for rows in table.itemsets.values()
        ),
        *table.measures.values(),
    ]
    return pa.table(columns, table.column_names)


def _build_scalar_array(column: DictionaryColumn) -> pa.Array:
    return build_label_array(column.values).take(column.indices)
