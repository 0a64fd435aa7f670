"""The options that say how to read the input."""

import codecs
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from closedsets_core.errors import InputError, Option
from closedsets_core.options import (
    build_value_error,
    option,
    parse_integer,
    parse_labels,
    parse_positive_integer,
)
from closedsets_core.readers.values import format_number, parse_number

LAYOUTS = ("baskets", "long", "one-hot", "categorical")
FORMATS = ("fimi", "spmf", "csv", "jsonl", "parquet", "arff", "xlsx")
MAX_BIN_COUNT = 1000

_SECTION = "input"
_COLUMNS: dict[str, Any] = {"metavar": "COL", "repeatable": True}
_SEPARATORS_BY_NAME = {"tab": "\t", "\\t": "\t", "space": " "}


def _parse_header(value: Any, name: str) -> bool:
    # In pandas, header=0 means that the first row is a header.
    if not isinstance(value, bool):
        raise InputError(
            *(Option(name), f" must be True or False; got {value!r}. To skip the lines above "),
            *("the header, use ", Option("skip_lines"), "."),
        )
    return value


@dataclass(frozen=True)
class ReadOptions:
    """An option that is None is inferred from the input. Repeatable options become tuples."""

    layout: str | None = option(
        None, "how the table holds baskets, if that is ambiguous", _SECTION, choices=LAYOUTS
    )
    basket: Any = option((), "column of the basket key; repeatable", _SECTION, **_COLUMNS)
    item: Any = option(
        (),
        "column of items: one in each row with {basket}, otherwise a list; repeatable",
        _SECTION,
        **_COLUMNS,
    )
    weight: str | None = option(
        None, "column with the number of times that a basket counts", _SECTION, metavar="COL"
    )
    ignore: Any = option((), "column to leave out; repeatable", _SECTION, **_COLUMNS)
    bins: Any = option(
        (),
        "cut numeric columns into N quantile bins, or one column at the given edges; repeatable",
        _SECTION,
        metavar="N|COL=A,B",
        repeatable=True,
    )
    max_basket_length: int | None = option(
        None,
        "leave out baskets with more items",
        _SECTION,
        metavar="N",
        parse=parse_positive_integer,
    )
    ignore_case: bool = option(False, "case-fold every label", _SECTION)
    input_format: str | None = option(
        None, "the format; by default, inferred from name and content", _SECTION, choices=FORMATS
    )
    separator: str | None = option(
        None, "separator between cells: any string, tab or space", _SECTION, metavar="TEXT"
    )
    item_separator: str | None = option(
        None, "separator between the items of a list in one cell", _SECTION, metavar="TEXT"
    )
    header: bool | None = option(
        None,
        "whether the first row names the columns; without a header they are 1, 2, 3 and so on",
        _SECTION,
        parse=_parse_header,
        negatable=True,
    )
    skip_lines: int = option(
        0, "skip the first lines of each file", _SECTION, metavar="N", parse=parse_integer
    )
    sheet: str | None = option(None, "sheet of a workbook", _SECTION, metavar="NAME")
    encoding: str | None = option(
        None, "encoding of text that is not UTF-8, such as cp1252", _SECTION, metavar="NAME"
    )

    def __post_init__(self) -> None:
        normalized: dict[str, Any] = {"bins": _normalize_bins(self.bins)}
        for name in ("basket", "item", "ignore"):
            normalized[name] = tuple(map(str, parse_labels(getattr(self, name))))
        for name in ("weight", "sheet"):
            if len(values := parse_labels(getattr(self, name))) > 1:
                raise build_value_error(name, "one name", values)
            normalized[name] = str(values[0]) if values else None
        for name in ("separator", "item_separator"):
            normalized[name] = _normalize_separator(getattr(self, name), name)
        if normalized["bins"] and self.layout is None:
            normalized["layout"] = "categorical"
        for name, value in normalized.items():
            object.__setattr__(self, name, value)
        self._validate()

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that are given a role."""
        return (*self.basket, *self.item, *parse_labels(self.weight), *self.ignore)

    @property
    def has_attributes(self) -> bool:
        """Whether the layout is one whose column names are part of the labels."""
        return self.layout in ("one-hot", "categorical")

    def _validate(self) -> None:
        for name, choices in ("layout", LAYOUTS), ("input_format", FORMATS):
            if getattr(self, name) not in (None, *choices):
                raise build_value_error(name, f"one of {', '.join(choices)}", getattr(self, name))
        if self.bins and self.layout != "categorical":
            raise InputError(Option("bins"), " needs ", Option("layout", "categorical"), ".")
        if self.item and self.has_attributes:
            raise InputError(
                f"A {self.layout} table has no item column. Omit ", Option("item"), "."
            )
        if self.header is not None:
            _parse_header(self.header, "header")
        try:
            if self.encoding is not None:
                "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            expected = "a text encoding, such as utf-8, utf-16 or cp1252"
            raise build_value_error("encoding", expected, self.encoding) from None


def _normalize_separator(value: Any, name: str) -> str | None:
    if value is None:
        return None
    separator = _SEPARATORS_BY_NAME.get(value, value) if isinstance(value, str) else ""
    if not separator or re.search('["\r\n\0\ud800-\udfff]', separator):
        raise build_value_error(name, "tab, space, or text without quotes or line breaks", value)
    return separator


def format_bins(column: object, edges: Iterable[float]) -> str:
    """Return the value of `bins` that cuts `column` at `edges`."""
    return f"{column}={','.join(map(format_number, edges))}"


def _normalize_bins(value: Any) -> tuple[str, ...]:
    """Return a count, a mapping from columns to edges, or a list of these, as CLI values."""
    entries = []
    for entry in [value] if isinstance(value, Mapping) else parse_labels(value):
        if isinstance(entry, Mapping):
            entries += [
                f"{column}={','.join(map(str, parse_labels(edges)))}"
                for column, edges in entry.items()
            ]
        else:
            entries.append(str(entry))
    parse_bins(entries)
    return tuple(entries)


def parse_bins(entries: Sequence[str]) -> tuple[int | None, dict[str, list[float]]]:
    """Return the number of quantile bins, if given, and the edges for each named column."""
    count = None
    edges_by_column: dict[str, list[float]] = {}
    for entry in entries:
        column, equals, text = entry.rpartition("=")
        if column in edges_by_column or (not equals and count is not None):
            raise build_value_error("bins", "given once for each column, and once for all", entry)
        if not equals:
            count = int(text) if text.isdecimal() and len(text) < 10 else 0
            if not 2 <= count <= MAX_BIN_COUNT:
                expected = f"a count from 2 to {MAX_BIN_COUNT:,}, or edges such as age=30,40"
                raise build_value_error("bins", expected, entry)
            continue
        edges = list(map(parse_number, text.split(","))) if text else []
        if any(map(math.isnan, edges)) or any(left >= right for left, right in pairwise(edges)):
            raise build_value_error("bins", "finite, ascending edges, such as age=30,40", entry)
        edges_by_column[column] = edges
    return count, edges_by_column
