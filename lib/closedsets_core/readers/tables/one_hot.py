"""One-hot tables: each column is an item, and each cell says whether a basket contains it."""

from enum import IntEnum

import numpy as np

from closedsets_core.errors import Message, Option
from closedsets_core.readers import strings
from closedsets_core.readers.tables.cells import Cells, RowItems
from closedsets_core.readers.tables.keys import get_required_column
from closedsets_core.readers.tables.plan import TablePlan
from closedsets_core.readers.values import (
    ABSENT_MARKS,
    BOOLEAN_VALUES,
    MISSING_VALUES,
    NUMBER,
    PRESENT_MARKS,
)


class _Meaning(IntEnum):
    ABSENT = 0
    PRESENT = 1
    BLANK = 2
    INVALID = 3


def extract_one_hot_items(cells: Cells, plan: TablePlan) -> RowItems:
    """Return the column names of those `cells` that mark an item as present."""
    values, value_ids = strings.factorize(cells.strings)
    classes = [_classify(value.decode().strip(), plan.has_quantities) for value in values.tolist()]
    meanings = np.array(classes, np.uint8)[value_ids]
    if _Meaning.INVALID in classes:
        index = int(np.argmax(meanings == _Meaning.INVALID))
        value, name = strings.get_string(cells.strings, index), plan.names[cells.columns[index]]
        is_quantity = _classify(value, has_quantities=True) != _Meaning.INVALID
        hint = Message("If the cells are quantities, add ", Option("layout", "one-hot"), ". ")
        raise cells.locate_row(cells.rows[index]).make_error(
            f"The row has {value!r:.60} in column {name!r}, which is not a Boolean value such as "
            "1, 0, true, false, yes or no. ",
            hint if is_quantity else "",
            *("Correct the cell, or to leave the column out, add ", Option("ignore", [name]), "."),
        )
    if not plan.blank_is_false:
        has_blanks = _Meaning.BLANK in classes
        _check_blanks(cells.select_cells(meanings != _Meaning.BLANK) if has_blanks else cells, plan)
    present = np.flatnonzero(meanings == _Meaning.PRESENT)
    labels, label_ids = strings.factorize(strings.encode_strings(plan.names))
    return RowItems(cells.rows[present], labels, label_ids[cells.columns[present]])


def _classify(value: str, has_quantities: bool) -> _Meaning:
    if (is_true := BOOLEAN_VALUES.get(value.lower())) is not None:
        return _Meaning(is_true)
    if value.lower() in PRESENT_MARKS:
        return _Meaning.PRESENT
    if value in ABSENT_MARKS:
        return _Meaning.ABSENT if has_quantities else _Meaning.BLANK
    # Whether a comma separates decimals or thousands does not change the sign.
    if has_quantities and NUMBER.fullmatch(number := value.replace(",", "")):
        return _Meaning(float(number) > 0)
    return _Meaning.BLANK if value in MISSING_VALUES else _Meaning.INVALID


def _check_blanks(cells: Cells, plan: TablePlan) -> None:
    """Reject a blank cell, which means "unknown" in a table that writes its false values."""
    cell_counts = np.bincount(cells.columns, minlength=len(plan.names)).tolist()
    for column in plan.item_columns:
        if cell_counts[column] < cells.row_count and column not in cells.complete_columns:
            get_required_column(cells, column, plan, "Boolean value")
