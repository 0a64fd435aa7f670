"""The interface of a file system, and the syntax of URIs and globs."""

import io
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from closedsets_core.errors import RunError
from closedsets_core.runtime.resources import MIB

# The extensions for which Hadoop applies a codec, and the messages of its codecs for corrupt data.
CODEC_EXTENSIONS = (".gz", ".bz2", ".deflate", ".snappy", ".lz4", ".zst", ".lzo")
CODEC_ERROR = re.compile(
    r"\bjava\.[\w.]+: (unexpected end of (input )?stream|not (a|in) gzip|gzip stream"
    r"|stream is not BZip2|crc error|bad block header|incorrect (header|data|length) check"
    r"|invalid (distance|stored|code|block|literal))",
    re.IGNORECASE,
)


class TransferError(RunError):
    """A remote file could not be read, although it may be intact."""


class FileInfo(NamedTuple):
    uri: str  # or a local path
    size: int


@dataclass(frozen=True)
class FileSet:
    """Files, and the few `globs` that match exactly those files in Hadoop's glob syntax."""

    files: Sequence[FileInfo]
    globs: Sequence[str]

    @classmethod
    def from_files(cls, files: Sequence[FileInfo]) -> "FileSet":
        """Return a set with one glob for each of `files`."""
        return cls(files, [escape_glob(file.uri) for file in files])

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


class FileSystem(ABC):
    """File operations of the driver. A `uri` is literal; only a `glob` is expanded."""

    # Whether each call starts a JVM, so that callers should make few calls.
    starts_jvm = False
    # The bytes that the driver has read so far.
    bytes_read = 0

    @abstractmethod
    def supports(self, uri: str) -> bool:
        """Return whether `uri` is on this file system."""

    @abstractmethod
    def list_files(self, glob: str) -> list[FileInfo] | None:
        """Return all files at or below the matches of `glob`, or None if nothing matches."""

    @abstractmethod
    def get_versions(self, files: Sequence[FileInfo]) -> list[str]:
        """Return, for each of `files`, a string that changes whenever the file is written."""

    @abstractmethod
    def iter_chunks(self, uris: Sequence[str]) -> Generator[bytes, None, None]:
        """Yield the concatenated contents of `uris`."""

    @abstractmethod
    def make_private_directory(self, uri: str) -> None:
        """Create the directory `uri` and its parents. An existing directory keeps its mode."""

    @abstractmethod
    def upload(self, source: Path, uri: str) -> None:
        """Atomically create the file `uri` from `source`, which may be moved."""

    @abstractmethod
    def remove(self, uris: Sequence[str]) -> None:
        """Recursively delete those of `uris` that exist."""

    def open_seekable(self, file: FileInfo) -> IO[bytes] | None:
        """Open `file` for random access, or return None if this file system cannot seek."""
        return None

    def exists(self, uri: str) -> bool:
        """Return whether `uri` is a file or a directory."""
        return self.list_files(escape_glob(uri)) is not None

    @contextmanager
    def open_files(self, uris: Sequence[str]) -> Iterator[IO[bytes]]:
        """Open the concatenation of `uris`. The caller need not read it to its end."""
        with closing(self.iter_chunks(uris)) as chunks:
            yield open_chunks(chunks)

    def read_last_lines(self, files: Sequence[FileInfo]) -> Iterator[bytes]:
        """Yield the last line of each non-empty file in `files`."""
        for file in files:
            with self.open_files([file.uri]) as lines:
                yield from deque(lines, maxlen=1)

    def download(
        self, files: Sequence[FileInfo], paths: Sequence[Path], advance: Callable[[int], None]
    ) -> None:
        """Copy `files` to `paths` through one stream, and call `advance` with each byte count."""
        with self.open_files([file.uri for file in files]) as stream:
            for file, path in zip(files, paths, strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                with open(path, "wb") as copy:
                    while remaining := file.size - copy.tell():
                        if not (chunk := stream.read(min(MIB, remaining))):
                            raise make_changed_error(file.uri)
                        advance(copy.write(chunk))
            if stream.read(1):
                raise make_changed_error(files[-1].uri)


def make_changed_error(uri: str) -> RunError:
    """Return the error for a file that was modified while a run was reading it."""
    return RunError("The file changed during the run. Run again on a copy.", path=uri)


def is_remote_uri(value: object) -> bool:
    """Return whether `value` is a string that starts with a URI scheme."""
    return isinstance(value, str) and bool(re.match(r"[A-Za-z][\w+.-]*://", value))


def escape_glob(uri: str) -> str:
    """Return a glob that matches only `uri`. Hadoop expands every path as a glob."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", uri)


def unescape_glob(glob: str) -> str:
    """Invert `escape_glob`."""
    return re.sub(r"\\(.)", r"\1", glob)


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        return size


def open_chunks(chunks: Iterable[bytes]) -> IO[bytes]:
    """Return a buffered stream over the non-empty `chunks`."""
    return io.BufferedReader(_ChunkReader(chunks), MIB)


class RangeReader(io.RawIOBase):
    """A seekable file of `size` bytes, which `read_range(start, length)` fetches on demand."""

    def __init__(self, size: int, read_range: Callable[[int, int], bytes]) -> None:
        self._size = size
        self._read_range = read_range
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._size - self._position)
        content = self._read_range(self._position, length) if length > 0 else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
