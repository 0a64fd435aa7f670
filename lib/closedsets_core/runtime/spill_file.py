"""An anonymous temporary file that threads append to and read concurrently."""

import os
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from closedsets_core.runtime.serialization import (
    Block,
    deserialize_block,
    make_corruption_error,
    serialize_to_buffers,
)


class FileExtent(NamedTuple):
    """The location of a serialized block."""

    start: int
    size: int


class SpillFile:
    """A wrapper of `file` for positional I/O. It closes `file` when it is garbage collected."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = 0
        self._lock = threading.Lock()
        weakref.finalize(self, file.close)

    @classmethod
    def create(cls, directory: Path | None) -> "SpillFile":
        """Create an empty file in `directory`. It has no name, so it cannot outlive the process."""
        import tempfile

        return cls(tempfile.TemporaryFile(dir=directory, buffering=0))

    def fileno(self) -> int:
        return self._file.fileno()

    def append(self, buffers: Sequence[bytes | memoryview]) -> int:
        """Write the byte `buffers` at the end of the file, and return the offset of the first."""
        size = sum(map(len, buffers))
        with self._lock:
            start = self._size
            self._size += size
        written = os.pwritev(self.fileno(), buffers, start)
        while written < size:
            written += os.pwrite(self.fileno(), b"".join(buffers)[written:], start + written)
        return start

    def write_block(self, block: tuple[Any, ...]) -> FileExtent:
        """Serialize and append `block`."""
        buffers = serialize_to_buffers(block)
        return FileExtent(self.append(buffers), sum(map(len, buffers)))

    def read_block(self, block_type: type[Block], start: int, size: int) -> Block:
        """Return the `block_type` whose `size` bytes are at the offset `start`."""
        buffer = np.empty(size, np.uint8).data
        if os.preadv(self.fileno(), [buffer], start) != size:
            raise make_corruption_error("A spill file")
        return deserialize_block(block_type, buffer)

    def close(self) -> None:
        self._file.close()
