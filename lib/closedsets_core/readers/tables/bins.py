"""Bins for the numeric columns of a categorical table."""

from collections.abc import Callable

import numpy as np

from closedsets_core.blocks import Int64s, Labels
from closedsets_core.errors import InputError, Option
from closedsets_core.readers.location import Location
from closedsets_core.readers.tables.plan import TablePlan
from closedsets_core.readers.values import format_number, has_digit, parse_number


def replace_with_bins(
    columns: Int64s, values: Labels, plan: TablePlan, locate_value: Callable[[int], Location]
) -> Labels:
    """Return `values`, with each number of a column in `plan.bins` replaced by its interval.

    `columns` has the column of each value. A value without digits, such as `?`, stays as it is.
    """
    replaced = values.tolist()
    for column, edges in plan.bins:
        indices = np.flatnonzero(columns == column).tolist() if edges else []
        numbers = [parse_number(replaced[index].decode()) for index in indices]
        bin_ids = np.searchsorted(edges, numbers, "right").tolist()
        intervals = _format_intervals(edges)
        for index, number, bin_id in zip(indices, numbers, bin_ids, strict=True):
            if number == number:
                replaced[index] = intervals[bin_id]
            elif has_digit(value := replaced[index].decode()):
                raise make_number_error(value, plan.names[column], locate_value(index))
    return Labels.from_bytes(replaced)


def make_number_error(value: str, name: str, location: Location) -> InputError:
    """Return the error for a `value` in the column `name` that has digits but is no number."""
    return location.make_error(
        f"Cannot bin {value!r:.60} in column {name!r}. Write it as a plain number, "
        "or to keep the column's values as they are, add ",
        Option("bins", [f"{name}="]),
        ".",
    )


def _format_intervals(edges: list[float]) -> list[bytes]:
    """Return the label of each bin, such as `(-inf, 30)`, `[30, 40)` and `[40, inf)`."""
    starts = ["(-inf", *(f"[{format_number(edge)}" for edge in edges)]
    stops = [*map(format_number, edges), "inf"]
    return [f"{start}, {stop})".encode() for start, stop in zip(starts, stops, strict=True)]
