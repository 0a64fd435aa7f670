"""Selection and loading of a workbook's sheet, within the memory limit."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from closedsets_core.errors import InputError, Option
from closedsets_core.readers.files import InputFile
from closedsets_core.readers.formats.objects import format_value
from closedsets_core.readers.formats.sheet_size import estimate_sheet_size
from closedsets_core.readers.inference import header
from closedsets_core.readers.inference.sample import SAMPLE_ROWS
from closedsets_core.readers.options import ReadOptions
from closedsets_core.readers.tables.plan import normalize_name
from closedsets_core.runtime.resources import MIB, Resources

_MIN_SHEET_MEMORY = 16 * MIB


class Sheet:
    """The sheet of the workbook `file` that `options` select. It may use `share` of the memory.

    Rows are numbered from the sheet's first row, and columns from the first that has a value.
    """

    def __init__(
        self, file: InputFile, options: ReadOptions, resources: Resources, share: float
    ) -> None:
        self.path = file.name
        with file.open_seekable(resources.spill_directory) as stream:
            try:
                workbook = CalamineWorkbook.from_filelike(stream)
                check = partial(_check_memory, stream, file.name, resources.memory, share)
                self._sheet = _select_sheet(workbook, file.name, options, check)
            except (CalamineError, zipfile.BadZipFile) as error:
                raise InputError(
                    f"Cannot read the workbook ({error}). Save it again as xlsx.", path=file.name
                ) from None
        self.width = self._sheet.width
        self._merged_ranges = []
        with suppress(MergedCellsNotSupported):
            self._merged_ranges = self._sheet.merged_cell_ranges
        self.description = "a workbook"
        if len(workbook.sheet_names) > 1:
            self.description = f"the sheet {self._sheet.name!r} of a workbook"

    def iter_rows(self, start: int, fills_across: bool) -> Iterator[tuple[int, list[Any]]]:
        """Yield each non-blank row from the 0-based index `start`, with its index.

        A merged cell has its value in each of its rows, and with `fills_across` in each column.
        """
        first_column, blank_row = (self._sheet.start or (0, 0))[1], [""] * self.width
        pending = sorted(self._merged_ranges, reverse=True)
        active: list[tuple[int, range, Any]] = []  # the last row, the columns and the value
        for index, row in enumerate(self._sheet.iter_rows()):
            while pending and pending[-1][0][0] <= index:
                (_, left), (bottom, right) = pending.pop()
                columns = range(left - first_column, min(right - first_column + 1, self.width))
                if columns and columns.start >= 0:
                    active.append((bottom, columns[: None if fills_across else 1], row[columns[0]]))
            if active:
                active = [merged for merged in active if merged[0] >= index]
                for _, columns, value in active:
                    row[columns.start : columns.stop] = [value] * len(columns)
            if index >= start and row != blank_row:
                yield index, row


def _select_sheet(
    workbook: CalamineWorkbook,
    path: str,
    options: ReadOptions,
    check_memory: Callable[[str], None],
) -> CalamineSheet:
    """Return the only sheet that is not empty and matches `options`."""

    def load_sheet(name: str) -> CalamineSheet:
        check_memory(name)
        with suppress(MergedCellsNotSupported):
            return workbook.get_sheet_by_name(name, load_merged_cells=True)
        return workbook.get_sheet_by_name(name, load_merged_cells=False)

    names = workbook.sheet_names
    if options.sheet is not None:
        names = [name for name in names if normalize_name(name) == normalize_name(options.sheet)]
    # A sheet of notes lacks the columns that the options name.
    is_filtered = len(names) > 1 and not all(map(header.is_position, options.item))
    # Each candidate is released before the next is loaded.
    matches = (
        name
        for name in names
        if len(names) == 1 or _is_candidate(load_sheet(name), options.columns * is_filtered)
    )
    if len(matching_names := list(islice(matches, 2))) != 1:
        listed = ", ".join(map(repr, workbook.sheet_names))
        text = f"The workbook has the sheets {listed}. Choose one with "
        raise InputError(text, Option("sheet"), ".", path=path)
    if not (sheet := load_sheet(matching_names[0])).height:
        raise InputError("The sheet is empty.", path=path)
    return sheet


def _is_candidate(sheet: CalamineSheet, column_names: tuple[str, ...]) -> bool:
    """Return whether `sheet` has values and, if there are any `column_names`, one of them."""
    if not sheet.height or not column_names:
        return bool(sheet.height)
    rows = [list(map(format_value, row)) for row in islice(sheet.iter_rows(), SAMPLE_ROWS)]
    rows = list(filter(any, rows))
    return any(header.find_row_with_names(rows, [name]) is not None for name in column_names)


def _check_memory(stream: IO[bytes], path: str, memory: int, share: float, name: str) -> None:
    """Raise InputError if the sheet `name` in `stream` needs more than `share` of `memory`."""
    if not zipfile.is_zipfile(stream):
        return
    limit = max(int(share * memory), _MIN_SHEET_MEMORY)
    with zipfile.ZipFile(stream) as archive:
        required, extent = estimate_sheet_size(archive, name, limit)
    if required > limit:
        missing_mebibytes = int(required / share - memory) // MIB + 8
        raise InputError(
            f"The sheet {name!r} is loaded whole. Add {missing_mebibytes}M to ",
            Option("memory"),
            f", or delete stray cells: it reaches {extent}." if extent else ", or save it as CSV.",
            path=path,
        )
