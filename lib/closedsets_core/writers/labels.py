"""Formatting of labels, so that they stay inert text in each output format."""

import json
import re

from closedsets_core.errors import InputError, Option

# Whitespace would split a label, and a terminal would interpret the control characters.
_INVALID_PLAIN_LABEL = re.compile(r"[\x00-\x20\x7f-\x9f]|^$|^#SUP:")
# JSON does not escape these, but terminals and line readers interpret them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# Where Excel's list separator is the semicolon, a cell starts after one, even within quotes.
_SEMICOLON_BEFORE_FORMULA = re.compile(r";(?=\s*[-+=@])")
_FORMULA_START = re.compile(r"(^|;)(?=\s*[-+=@])")


def format_json_label(label: object) -> str:
    """Format `label` as JSON: an integer as a number, and any other type as a string."""
    value = label if isinstance(label, str | int) else str(label)
    text = json.dumps(value, ensure_ascii=False)
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def format_csv_label(label: object) -> str:
    """Format `label` as an element of a JSON array within a quoted CSV cell."""
    return _SEMICOLON_BEFORE_FORMULA.sub(r"\\u003b", format_json_label(label)).replace('"', '""')


def format_csv_cell(label: object) -> str:
    """Format `label` as a whole CSV cell, with an apostrophe before anything like a formula."""
    if isinstance(label, int | float):
        return str(label)
    text = _FORMULA_START.sub(r"\1'", str(label))
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text


def format_plain_label(label: object) -> str:
    """Format `label` for a space-separated line. Raises `InputError` if that is impossible."""
    if _INVALID_PLAIN_LABEL.search(text := str(label)):
        raise InputError(
            f"The item {format_json_label(text)} cannot be written as fimi or spmf, which separate "
            "items by spaces. Use ",
            Option("output_format", "csv"),
            ", jsonl or parquet.",
        )
    return text


def format_terminal_label(label: object) -> str:
    """Format `label` for a comma-separated list, as a JSON string if it would be ambiguous."""
    text = str(label)
    return text if text.isprintable() and ", " not in text else format_json_label(text)
