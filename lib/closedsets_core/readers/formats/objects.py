"""The text of cells that a library returns as Python objects: JSON values and workbook cells."""

import datetime
from contextlib import suppress
from typing import Any

import numpy as np

from closedsets_core.blocks import Labels
from closedsets_core.readers import strings

_CONSTANTS = {None: "", True: "true", False: "false"}


def format_value(value: Any) -> str:
    """Return `value` as a user would type it: 7 for 7.0, and a date without a time of 00:00."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(value)
    if value is None or isinstance(value, bool):
        return _CONSTANTS[value]
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def encode_values(values: list[Any], value_types: set[type]) -> Labels:
    """Return `format_value` of each of `values`, whose types are `value_types`."""
    if value_types == {int}:
        with suppress(OverflowError):
            return strings.format_integers(np.fromiter(values, np.int64, len(values)))
    if value_types <= {str}:
        return strings.encode_strings(values)
    if value_types <= {str, bool, type(None)}:
        return strings.encode_strings(list(map(_CONSTANTS.get, values, values)))
    return strings.encode_strings(list(map(format_value, values)))


def describe_nested_value(value: list[Any] | dict[str, Any]) -> str:
    """Return the error message for `value`, which is where a label is expected."""
    if isinstance(value, list):
        return "Expected a label, but got a list. A basket is a flat list of labels."
    return (
        f"Expected a label, but got an object with the fields {', '.join(map(repr, value)):.200}. "
        "Replace each object with the field that identifies the item."
    )
