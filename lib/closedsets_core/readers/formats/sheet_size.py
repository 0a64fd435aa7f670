"""An estimate of the memory that calamine needs for an xlsx sheet, which it loads whole."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from closedsets_core.runtime.resources import MIB

# It lists the cells that have a value, and then fills the rectangle that encloses them.
_BYTES_PER_VALUE, _BYTES_PER_POSITION = 56, 32
# The table of shared strings, and a sheet in another format, take this multiple of their size.
_EXPANSION = 3
# A cell with a value. The `dimension` element is optional, and includes cells with only a style.
_CELL = rb' r="([A-Z]{1,3})%s"[^>]*+(?<!/)>(?!</)'
_COLUMN = re.compile(_CELL % rb"\d+")
_LAST_ROW = re.compile(rb"(?s).*" + _CELL % rb"(\d{1,9})")
_STRING_INDEX = re.compile(rb't="s"[^>]*+>\s*+<(?:\w+:)?v>(\d{1,9})<')
_STRING_END = re.compile(rb"</(?:\w+:)?si>")


class SheetSize(NamedTuple):
    memory: int  # in bytes
    stray_extent: str | None = None  # the last row and column, if the sheet is nearly all blank


def estimate_sheet_size(archive: zipfile.ZipFile, name: str, limit: int) -> SheetSize:
    """Return the size of the sheet `name`. It may stop counting once the size exceeds `limit`."""
    if (member := _find_sheet_member(archive, name)) is None:
        return SheetSize(_EXPANSION * sum(info.file_size for info in archive.infolist()))
    string_tables = [info for info in archive.infolist() if "sharedStrings" in info.filename]
    memory = member.file_size + _EXPANSION * sum(info.file_size for info in string_tables)
    if memory > limit:
        return SheetSize(_EXPANSION * memory)
    string_table = archive.read(string_tables[0]) if string_tables else b""
    string_ends = np.fromiter((match.end() for match in _STRING_END.finditer(string_table)), int)
    string_lengths = np.diff(string_ends, prepend=string_table.find(b"si>"))
    del string_table
    value_count, row_count, columns = 0, 0, {b"A"}
    for text in _iter_xml_chunks(archive, member):
        value_count += text.count(b"c>") - text.count(b"<c>")
        columns.update(_COLUMN.findall(text))
        if match := _LAST_ROW.match(text):
            row_count = max(row_count, int(match[2]))
        if len(string_lengths):
            # Each cell gets its own copy of a shared string.
            indices = np.fromiter(map(int, _STRING_INDEX.findall(text)), int)
            memory += int(string_lengths.take(indices, mode="clip").sum())
    column = max(columns, key=lambda letters: (len(letters), letters)).decode()
    width = sum((ord(letter) - ord("@")) * 26**power for power, letter in enumerate(column[::-1]))
    position_count = max(value_count, row_count * width)
    memory += _BYTES_PER_VALUE * value_count + _BYTES_PER_POSITION * position_count
    is_blank = position_count > 100 * value_count
    return SheetSize(memory, f"row {row_count:,} and column {column}" if is_blank else None)


def _find_sheet_member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo | None:
    """Return the member of `archive` that stores the sheet `name`, or None if it is not xlsx."""
    with suppress(KeyError, StopIteration, ElementTree.ParseError):
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        sheet = next(sheet for sheet in sheets if sheet.get("name") == name)
        relation_id = next(value for key, value in sheet.items() if key.endswith("}id"))
        relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(item.attrib["Target"] for item in relations if item.get("Id") == relation_id)
        return archive.getinfo(target[1:] if target.startswith("/") else f"xl/{target}")
    return None


def _iter_xml_chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield the XML of the sheet `member`, in chunks that do not divide a cell."""
    pending = b""
    with archive.open(member) as stream:
        while chunk := stream.read(MIB):
            text = pending + chunk
            end = len(text) if (index := text.rfind(b"</c>")) < 0 else index + len(b"</c>")
            text, pending = text[:end], text[end:]
            yield text
    yield pending
