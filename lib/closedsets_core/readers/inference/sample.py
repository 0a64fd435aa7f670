"""The first rows of a table, from which its layout is inferred."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from closedsets_core.readers.tables.cells import Rows

SAMPLE_ROWS, SAMPLE_CELLS, MAX_SAMPLE_COLUMNS = 1000, 20_000, 20_000


@dataclass
class TableSample:
    """The first non-blank `rows` of `source`."""

    source: str | None  # None for Python data
    rows: Rows
    names: list[str] | None = None  # the column names, if the format declares them
    list_columns: list[int] = field(default_factory=list)  # columns whose type is a list
    layout: str | None = None  # the layout, if the format implies one
    is_words: bool = False  # whitespace-separated text, which is usually a benchmark file
    line_offsets: Sequence[int] = ()  # for each row, the number of lines before it
    partition_names: Sequence[str] = ()  # the columns that directory names provide


def is_sample_full(row_count: int, cell_count: int) -> bool:
    """Return whether a sample is large enough. However wide, it has a header and some data."""
    return cell_count > (SAMPLE_CELLS if row_count >= 30 else 4 * SAMPLE_CELLS) and row_count >= 4
