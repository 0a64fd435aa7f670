"""The text of a file, as blocks of complete lines in UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from closedsets_core.errors import InputError, Option
from closedsets_core.kernels.parsing.tokens import count_terminators
from closedsets_core.readers.baskets import view_text
from closedsets_core.readers.files import InputFile
from closedsets_core.readers.location import Location
from closedsets_core.readers.options import ReadOptions
from closedsets_core.runtime.resources import KIB, MIB, Resources

MAX_LINE_BYTES = 32 * MIB
HEAD_CHUNK_BYTES = 64 * KIB

_MIN_HEAD_LINES, _HEAD_LINES, _HEAD_BYTES = 4, 100, MIB
# The UTF-32 marks come first, because the little-endian one starts with that of UTF-16.
_BYTE_ORDER_MARKS = {
    "\ufeff".encode(encoding): encoding
    for encoding in ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
}
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_INVALID_UTF8 = b"\xff"


class Lines(NamedTuple):
    """Complete lines of the file named `file`."""

    text: bytes
    file: str
    first_line: int | None = 1  # the 1-based number of the first line; unknown in a map task
    locator: Callable[[int], Location] | None = None  # `InputFile.locate_line`

    def locate_line(self, index: int = 0) -> Location:
        """Return the location of the line at the 0-based `index` in this block."""
        if self.first_line is None:
            return Location(self.file)
        return (self.locator or partial(Location, self.file))(self.first_line + index)

    def locate_byte(self, offset: int) -> Location:
        return self.locate_line(count_lines(self.text[:offset]))

    def locate_row(self, row: int) -> Location:
        """Return the location of the non-blank line at the 0-based index `row`."""
        indices = [index for index, line in enumerate(self.text.splitlines()) if line.strip()]
        return self.locate_line(indices[min(row, len(indices) - 1)])

    def skip_bytes(self, count: int) -> "Lines":
        first_line = self.first_line and self.first_line + count_lines(self.text[:count])
        return self._replace(text=self.text[count:], first_line=first_line)

    def skip_lines(self, count: int) -> "Lines":
        if count <= 0:
            return self
        return self.skip_bytes(sum(map(len, self.text.splitlines(keepends=True)[:count])))


class TextFile:
    """Decodes `file` as its byte-order mark or `options.encoding` names, or else as UTF-8."""

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        self.file = file
        self.options = options
        self.encoding = options.encoding or "utf-8"  # a byte-order mark replaces it

    def is_utf8(self) -> bool:
        self.peek_start()
        return _is_utf8(self.encoding)

    def read_head(self) -> Lines:
        """Return enough lines to infer the layout, from the first block that is not blank."""
        blocks: list[Lines] = []
        size = line_count = 0
        for lines in self.peek_blocks():
            if blocks or lines.text.strip():
                blocks.append(lines)
                size += len(lines.text)
                line_count += count_lines(lines.text)
            if line_count >= (_HEAD_LINES if size < _HEAD_BYTES else _MIN_HEAD_LINES):
                break
        first = blocks[0] if blocks else Lines(b"", self.file.name)
        return first._replace(text=b"".join(lines.text for lines in blocks))

    def peek_start(self) -> bytes:
        """Return the first bytes of the text, which may end within a line."""
        return next(self._convert_chunks(self.file.peek(HEAD_CHUNK_BYTES)), b"")

    def peek_blocks(self) -> Iterator[Lines]:
        """Yield the first blocks, without consuming a pipe."""
        return self._decode_blocks(self.file.peek(HEAD_CHUNK_BYTES), 0)

    def iter_blocks(self, size: int, skipped_line_count: int = 0) -> Iterator[Lines]:
        """Yield blocks of about `size` bytes, without the first `skipped_line_count` lines."""
        return self._decode_blocks(self.file.read(size), skipped_line_count)

    def _decode_blocks(self, chunks: Iterator[bytes], skipped_line_count: int) -> Iterator[Lines]:
        skipped_line_count = max(skipped_line_count, self.options.skip_lines)
        first_line = 1
        for text in align_to_lines(self._convert_chunks(chunks), self.file.name):
            lines = Lines(text, self.file.name, first_line, self._locate_line)
            lines = lines.skip_lines(skipped_line_count + 1 - first_line)
            yield check_utf8(lines, self.encoding)
            first_line += count_lines(text)

    def _convert_chunks(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Return `chunks` in UTF-8. Validation is left to `check_utf8`, which knows the line."""
        first_chunk = next(chunks, b"")
        mark = next(filter(first_chunk.startswith, _BYTE_ORDER_MARKS), b"")
        self.encoding = _BYTE_ORDER_MARKS.get(mark, self.encoding)
        chunks = chain([first_chunk.removeprefix(mark)], chunks)
        return chunks if _is_utf8(self.encoding) else _transcode(chunks, self.encoding)

    def _locate_line(self, line: int) -> Location:
        return self.file.locate_line(line)


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf-8")


def _transcode(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Yield `chunks` in UTF-8. A decoding error becomes an invalid byte in the same line."""
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError as error:
        valid = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        yield valid.decode(encoding, "ignore").encode() + _INVALID_UTF8


def check_utf8(lines: Lines, encoding: str = "utf-8") -> Lines:
    """Return `lines` without byte-order marks. Raises InputError unless they are valid UTF-8.

    `encoding` is the encoding of the file, for the message.
    """
    text = lines.text
    # Exported tables have occasional zero bytes, so only a high density marks binary data.
    if b"\0" in text and (b"\0\0" in text or text.count(b"\0") > len(text) // 200 + 1):
        raise make_binary_error(lines)
    if text.isascii():
        return lines
    try:
        text.decode()
    except UnicodeDecodeError as error:
        check_control_bytes(lines)
        raise lines.locate_byte(error.start).make_error(
            f"The text is not valid {encoding.upper()}. Name its encoding: ",
            Option("encoding", "cp1252"),
            " reads most files from Excel on Windows. If the file mixes encodings, save it again "
            "as UTF-8.",
        ) from None
    # Concatenated files have byte-order marks at the start of later lines too.
    text = text.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    return lines._replace(text=text)


def check_control_bytes(lines: Lines) -> None:
    """Raise InputError if the start of `lines` has too many control characters to be text."""
    head = lines.text[: 4 * KIB]
    if len(_CONTROL_BYTE.findall(head)) > max(2, len(head) // 20):
        raise make_binary_error(lines)


def make_binary_error(lines: Lines) -> InputError:
    """Return the error for `lines` that contain zero bytes or other binary data."""
    location = lines.locate_byte(max(0, lines.text.find(b"\0")))
    for encoding, pattern in ("utf-16-le", rb"([^\0]\0){3}"), ("utf-16-be", rb"(\0[^\0]){3}"):
        if re.match(pattern, lines.text):
            text = "The text seems to be UTF-16 without a byte-order mark. Add "
            return location.make_error(text, Option("encoding", encoding), ".")
    return location.make_error("The file contains binary data, in no supported format.")


def count_lines(text: bytes) -> int:
    """Count the line terminators in `text`: LF, CRLF or CR."""
    return count_terminators(view_text(text))


def align_to_lines(chunks: Iterable[bytes], path: str) -> Iterator[bytes]:
    """Yield the bytes of `chunks` in blocks that end with a line terminator."""
    pending: list[bytes] = []
    pending_size = 0
    for chunk in chunks:
        # A carriage return at the end of the chunk may be the first half of a CRLF.
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if end:
            text = b"".join([*pending, memoryview(chunk)[:end]])
            pending, pending_size = [], 0
            yield text
        pending.append(chunk[end:])
        pending_size += len(chunk) - end
        if pending_size > MAX_LINE_BYTES:
            if b"\0" in chunk:
                raise make_binary_error(Lines(chunk, path, None))
            raise make_line_limit_error(path)
    if pending_size:
        # DOS programs end a file with Ctrl-Z.
        yield b"".join(pending).removesuffix(b"\x1a") + b"\n"


def make_line_limit_error(path: str) -> InputError:
    return InputError(
        f"A line exceeds the limit of {MAX_LINE_BYTES // MIB} MiB. "
        "Check that each basket is on its own line.",
        path=path,
    )


def check_line_memory(
    blocks: Iterable[Lines], separator: str, resources: Resources
) -> Iterator[Lines]:
    """Yield `blocks`. Raises InputError for a line with too many cells to parse in `resources`."""
    for lines in blocks:
        if len(lines.text) > max(MIB, 4 * resources.block_bytes):
            cell_count = sum(map(lines.text.count, {separator.encode(), b"\t"}))
            parse_bytes = 4 * len(lines.text) + (48 if separator == " " else 96) * cell_count
            if (missing_bytes := 3 * parse_bytes - resources.memory) > 0:
                raise lines.locate_line().make_error(
                    f"The line has about {cell_count:,} items. Add {missing_bytes // MIB + 8}M to ",
                    Option("memory"),
                    ", or check that each basket is on its own line.",
                )
        yield lines


class ExclusiveJob(partial[Any]):
    """A job that parses a very long line. It needs so much memory that it must run alone."""


def make_parse_job(
    parse: Callable[[Lines], Any], lines: Lines, resources: Resources
) -> Callable[[], Any]:
    """Return a job that calls `parse(lines)`."""
    is_large = len(lines.text) > 4 * resources.block_bytes
    return (ExclusiveJob if is_large else partial)(parse, lines)
