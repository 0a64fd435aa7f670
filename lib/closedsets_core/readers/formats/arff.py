"""Weka's ARFF: attribute declarations, then dense or sparse rows with optional weights."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from closedsets_core.errors import InputError
from closedsets_core.readers import strings
from closedsets_core.readers.formats import arff_rows
from closedsets_core.readers.formats.partitions import infer_schema
from closedsets_core.readers.inference.sample import SAMPLE_CELLS, TableSample
from closedsets_core.readers.options import ReadOptions
from closedsets_core.readers.reader import Reader
from closedsets_core.readers.tables import delimited
from closedsets_core.readers.tables.cells import CellJobs
from closedsets_core.readers.tables.plan import TablePlan, normalize_name
from closedsets_core.readers.tables.reader import read_table
from closedsets_core.readers.text import Lines, TextFile, check_line_memory, make_parse_job
from closedsets_core.readers.values import BOOLEAN_VALUES, is_boolean
from closedsets_core.runtime.resources import MIB, Resources

MAX_HEADER_BYTES = 32 * MIB

_ATTRIBUTE = re.compile(rb"(?i)\s*@attribute\s+(%s|[^\s{]+)\s*(.*\S)" % arff_rows.QUOTED)
_DATA_LINE = re.compile(rb"(?im)(?:^|(?<=\r))[ \t]*@data\b[^\r\n]*")
_NON_BLANK_LINE = re.compile(rb"\S[^\r\n]*[\r\n]")
_QUOTED = re.compile(arff_rows.QUOTED)
_NUMERIC_TYPES = (b"numeric", b"real", b"integer")


class _Attribute(NamedTuple):
    name: str
    nominal_values: list[str]  # empty for other types
    default: str  # the value where a sparse row omits the attribute


class _Header(NamedTuple):
    attributes: list[_Attribute]
    data_line: int  # the number of the @data line
    first_rows: Lines  # without comments


def read_arff(files: list[TextFile], options: ReadOptions, resources: Resources) -> Reader:
    """Return a reader of `files`, whose attributes imply the layout unless `options` give one."""
    sample = _build_sample(_read_header(files[0]), options)
    schema = infer_schema(sample, options, [file.file for file in files])
    plan, file_plan = schema.plan, schema.file_plan
    plan.blank_is_false = True
    weight_column = None
    if plan.weight_column is None:
        # Any row may have an instance weight, which is parsed into an additional column.
        weight_column = len(file_plan.names)
        plan = replace(plan, names=[*plan.names, "weight"], weight_column=len(plan.names))

    def iter_jobs() -> CellJobs:
        for file in files:
            jobs = _iter_file_jobs(file, file_plan, weight_column, resources)
            yield from schema.add_partition_cells(jobs, file.file.partition_values)

    reader = read_table("ARFF", plan, iter_jobs, resources)
    reader.description = f"ARFF with {schema.plan.describe()}"
    return reader


def _read_header(file: TextFile) -> _Header:
    """Parse the declarations of `file`, one block at a time, and find its first rows."""
    attributes: list[_Attribute] = []
    size = 0
    blocks = file.peek_blocks()
    for lines in blocks:
        size += len(lines.text)
        if size > MAX_HEADER_BYTES:
            break
        lines = arff_rows.strip_comments(lines) if b"@" in lines.text else lines._replace(text=b"")
        data = _DATA_LINE.search(lines.text)
        for index, line in enumerate(lines.text[: data.start() if data else None].splitlines()):
            if match := _ATTRIBUTE.match(line):
                attributes.append(_parse_attribute(match[1], match[2], lines, index))
        if data and attributes:
            rows = lines.skip_bytes(data.end())
            following = next(blocks, None)
            rows = rows._replace(text=rows.text + (following.text if following else b""))
            return _Header(attributes, rows.first_line or 0, arff_rows.strip_comments(rows))
    raise InputError(
        f"An ARFF file needs @attribute lines and then @data, in its first "
        f"{MAX_HEADER_BYTES // MIB} MiB.",
        path=file.file.name,
    )


def _parse_attribute(name: bytes, type_text: bytes, lines: Lines, index: int) -> _Attribute:
    """Parse the `name` and `type_text` that are declared on line `index` of `lines`."""
    if type_text.lower() == b"relational":
        raise lines.locate_line(index).make_error("Relational attributes are not supported.")
    values = type_text[1:].rpartition(b"}")[0] if type_text.startswith(b"{") else b""
    has_space_separator = b"," not in _QUOTED.sub(b"", values)
    values = arff_rows.normalize_syntax(values.strip(), has_space_separator)
    cells = delimited.parse_text(
        b"%s,%s" % (name, values), arff_rows.DIALECT, lambda _: lines.locate_line(index)
    )[0]
    label, *nominal_values = next(iter(arff_rows.restore_values(cells).to_rows(1)), [""])
    default = "0" if type_text.lower().startswith(_NUMERIC_TYPES) else ""
    return _Attribute(label, nominal_values, nominal_values[0] if nominal_values else default)


def _build_row_format(
    header: _Header, targets: list[int], weight_column: int | None, omits_false: bool
) -> arff_rows.RowFormat:
    """With `omits_false`, sparse rows get no cell for an attribute whose default is false."""
    defaults = [
        "" if target < 0 or (omits_false and BOOLEAN_VALUES.get(value.lower()) is False) else value
        for target, (_, _, value) in zip(targets, header.attributes, strict=True)
    ]
    rows = _QUOTED.sub(b"x", header.first_rows.text).splitlines()
    dense_row = next((row for row in map(bytes.strip, rows) if row and row[:1] != b"{"), b"")
    has_space_separator = len(re.split(rb"[,\t]", dense_row)) < len(targets)
    return arff_rows.RowFormat(
        np.array(targets),
        strings.encode_strings(defaults),
        weight_column,
        has_space_separator and bool(dense_row),
    )


def _build_sample(header: _Header, options: ReadOptions) -> TableSample:
    names = [attribute.name for attribute in header.attributes]
    # Each sparse row expands to a cell for every attribute.
    row_count = min(20 + SAMPLE_CELLS // len(names), 2 + 10 * SAMPLE_CELLS // len(names))
    lines = header.first_rows
    ends = [match.end() for match in islice(_NON_BLANK_LINE.finditer(lines.text), row_count)]
    lines = lines._replace(text=lines.text[: max(ends, default=0)])
    _check_single_values(header.attributes, lines)
    row_format = _build_row_format(header, list(range(len(names))), len(names), omits_false=False)
    cells = arff_rows.parse_rows(row_format, lines)
    cells = cells.select_cells(cells.columns < len(names))
    sample = TableSample(lines.file, cells.to_rows(row_count), names)
    named = set(map(normalize_name, options.columns))
    domains = [values for name, values, _ in header.attributes if normalize_name(name) not in named]
    if all(domains):
        is_one_hot = all(is_boolean(value) for values in domains for value in values)
        sample.layout = "one-hot" if is_one_hot else "categorical"
    return sample


def _check_single_values(attributes: list[_Attribute], rows: Lines) -> None:
    """Reject sparse `rows` that list the only value of an attribute, and have no missing value.

    Their author means an omitted attribute to be absent, but in ARFF it has that value too.
    """
    if b"?" in rows.text:
        return
    for match in re.finditer(rb"[{,][ \t]*(\d{1,9})[ \t]+[^\s,}]", rows.text):
        index = int(match[1])
        if index < len(attributes) and len(attributes[index].nominal_values) == 1:
            name, _, value = attributes[index]
            raise rows.locate_byte(match.start()).make_error(
                f"Attribute {name!r} has the only value {value!r}, so a sparse row that omits it "
                f"has it too. If omitted means absent, declare such attributes as {{f, t}}."
            )


def _iter_file_jobs(
    file: TextFile, plan: TablePlan, weight_column: int | None, resources: Resources
) -> CellJobs:
    header = _read_header(file)
    targets = plan.map_columns([name for name, _, _ in header.attributes], file.file.name)
    row_format = _build_row_format(header, targets, weight_column, plan.layout == "one-hot")
    # A short sparse row expands to a cell for each attribute that has a default.
    default_bytes = 2 * np.count_nonzero(np.diff(row_format.defaults.offsets))
    default_bytes += len(row_format.defaults.text)
    max_sparse_rows = 1 + resources.block_bytes // (1 + int(default_bytes))
    blocks = file.iter_blocks(resources.block_bytes // 2, header.data_line)
    for block in check_line_memory(blocks, ",", resources):
        for lines in _split_block(block, max_sparse_rows):
            yield make_parse_job(partial(arff_rows.parse_rows, row_format), lines, resources)


def _split_block(lines: Lines, max_sparse_rows: int) -> Iterator[Lines]:
    """Yield `lines` in blocks that have at most `max_sparse_rows` sparse rows."""
    if lines.text.count(b"{") <= max_sparse_rows:
        yield lines
        return
    rows = lines.text.splitlines(keepends=True)
    for start in range(0, len(rows), max_sparse_rows):
        text = b"".join(rows[start : start + max_sparse_rows])
        yield lines._replace(text=text, first_line=(lines.first_line or 1) + start)
