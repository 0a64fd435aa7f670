"""Decompression of gzip, bzip2, xz and Zstandard streams."""

import re
from typing import IO

from closedsets_core.errors import InputError

# The file name suffix of each format, and the signature at the start of its data.
COMPRESSION_SIGNATURES = {
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh[1-9]",
    ".xz": rb"\xfd7zXZ\x00",
    ".zst": rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18",
}
SIGNATURE_BYTES = 6

_SUFFIXES = ["", *COMPRESSION_SIGNATURES]
_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern in COMPRESSION_SIGNATURES.values()))


def detect_compression(head: bytes) -> str | None:
    """Return the suffix of the compression format of the data that starts with `head`, or None."""
    match = _SIGNATURE.match(head)
    return _SUFFIXES[match.lastindex or 0] if match else None


def make_corrupt_error(path: str) -> InputError:
    return InputError("The file is truncated or corrupt. Copy or download it again.", path=path)


class Decompressor:
    """Reads `stream`, which is compressed as `suffix` names. `path` locates errors."""

    def __init__(self, stream: IO[bytes], suffix: str, path: str) -> None:
        from xopen import xopen

        self._path = path
        self._stream = xopen(stream, "rb", threads=0, format=suffix.removeprefix("."))
        if suffix in (".bz2", ".xz"):
            # By default these modules treat a corrupt member as trailing data, and stop silently.
            self._stream._buffer.raw._trailing_error = ()  # type: ignore[attr-defined]

    def read(self, size: int) -> bytes:
        """Return the next `size` decompressed bytes, or fewer at the end of the stream."""
        try:
            return self._stream.read(size)
        except Exception as error:
            # Each of xopen's back ends has its own exception class. System errors have an errno.
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise make_corrupt_error(self._path) from error
