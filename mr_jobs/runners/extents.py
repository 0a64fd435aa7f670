"""Splitting and shuffling on one machine, with byte ranges of files instead of copies."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

from closedsets_core.runtime.resources import MIB
from mr_jobs.filesystems.base import FileInfo, make_changed_error
from mr_jobs.framework.records import get_key_text, hash_key


class Extent(NamedTuple):
    path: str
    start: int
    size: int


def split_files(files: Sequence[FileInfo], split_bytes: int, combine: bool) -> list[list[Extent]]:
    """Divide `files` into splits of whole lines, each of about `split_bytes`.

    With `combine`, a split may span several files.
    """
    splits: list[list[Extent]] = [[]]
    capacity = split_bytes
    for file in files:
        with open(file.uri, "rb") as lines:
            start = 0
            while start < file.size:
                if capacity <= 0 or (splits[-1] and not combine):
                    splits.append([])
                    capacity = split_bytes
                stop = min(file.size, _find_line_end(lines, start + capacity - 1))
                if stop == start:
                    raise make_changed_error(file.uri)
                splits[-1].append(Extent(file.uri, start, stop - start))
                capacity -= stop - start
                start = stop
    return splits


def check_sizes(files: Iterable[FileInfo]) -> None:
    """Raise `RunError` if one of `files` no longer has its recorded size."""
    for file in files:
        if os.path.getsize(file.uri) != file.size:
            raise make_changed_error(file.uri)


def shuffle_records(paths: Iterable[str], reducer_count: int) -> list[list[Extent]]:
    """Return each reducer's records from the files at `paths`, sorted by key as Hadoop does."""
    extents_by_key: dict[bytes, list[Extent]] = {}
    for path in paths:
        with open(path, "rb", buffering=MIB) as lines:
            start = 0
            for line in lines:
                extents = extents_by_key.setdefault(get_key_text(line), [])
                extents.append(Extent(path, start, len(line)))
                start += len(line)
    inputs: list[list[Extent]] = [[] for _ in range(reducer_count)]
    for key in sorted(extents_by_key):
        inputs[hash_key(key) % reducer_count] += extents_by_key[key]
    return inputs


def read_extents(extents: Iterable[Extent]) -> Iterator[bytes]:
    """Yield the contents of `extents` in chunks."""
    for path, start, size in extents:
        with open(path, "rb", buffering=0) as file:
            for position in range(start, start + size, MIB):
                expected_size = min(MIB, start + size - position)
                chunk = os.pread(file.fileno(), expected_size, position)
                if len(chunk) < expected_size:
                    raise make_changed_error(path)
                yield chunk


def _find_line_end(lines: IO[bytes], position: int) -> int:
    lines.seek(position)
    while (chunk := lines.readline(MIB)) and not chunk.endswith(b"\n"):
        pass
    return lines.tell()
