"""A file that is one JSON array, presented as JSON Lines so that it need not fit in memory."""

import re
from collections.abc import Iterator

import numpy as np

from closedsets_core.errors import InputError
from closedsets_core.readers.location import Location
from closedsets_core.readers.text import TextFile

# An array of arrays or objects, or one whose bracket is alone on its line.
JSON_ARRAY_START = re.compile(
    rb'\s*\[(?:[ \t]*[\r\n]|\s*[\[{]\s*(?:["\]}]|(?:-?\d[\d.]*|true|false)\s*[,\]]))'
)

_IS_TOKEN = bytes(code in b'"[]{},' for code in range(256))
_DEPTH_CHANGES = np.array([(code in b"[{") - (code in b"]}") for code in range(256)], np.int8)
_LINE_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n", b"  ")


class JsonArrayFile(TextFile):
    """Has one line for each element of the array. Errors name the element as a row."""

    def _convert_chunks(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        depth = quote_count = array_count = 0
        pending = b""
        for chunk in super()._convert_chunks(chunks):
            text = pending + chunk
            masked = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
            # A final backslash escapes the first byte of the next chunk.
            pending = b"\\" if masked.endswith(b"\\") else b""
            positions = np.flatnonzero(np.frombuffer(masked.translate(_IS_TOKEN), bool))
            tokens = np.frombuffer(masked, np.uint8)[positions]
            is_quote = tokens == ord('"')
            is_outside_string = (quote_count + np.cumsum(is_quote)) % 2 == 0
            changes = _DEPTH_CHANGES[tokens] * is_outside_string
            depths = depth + np.cumsum(changes)
            is_delimiter = is_outside_string & (tokens == ord(",")) & (depths == 1)
            is_start, is_end = (changes > 0) & (depths == 1), (changes < 0) & (depths == 0)
            codes = np.frombuffer(bytearray(text.translate(_LINE_BREAKS_TO_SPACES)), np.uint8)
            codes[positions[is_start]] = ord(" ")
            codes[positions[is_delimiter | is_end]] = ord("\n")
            depth += int(changes.sum())
            quote_count += int(is_quote.sum())
            array_count += int(is_start.sum())
            if array_count > 1:
                raise InputError(
                    "The file has several nested JSON arrays. A basket is a flat array of labels.",
                    path=self.file.name,
                )
            yield codes[: len(text) - len(pending)].tobytes()
        if depth:
            raise InputError("The JSON array is not closed: it is truncated.", path=self.file.name)

    def _locate_line(self, line: int) -> Location:
        return Location(self.file.name, row=line)
