"""A sequence of blocks that spills to disk, and can be read many times."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Generic, Self, TypeVar

from closedsets_core.blocks import get_byte_size
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.serialization import Block
from closedsets_core.runtime.spill_file import FileExtent, SpillFile
from closedsets_core.runtime.threads import map_ordered

T = TypeVar("T")

# Serialization narrows an element to at least one byte.
_MAX_WIDENING = 8


class Spool(Generic[Block]):
    """Blocks of `block_type`: up to `memory` bytes in memory, and the rest in a spill file.

    The file is created in `directory`. Any thread may append or read.
    """

    def __init__(self, block_type: type[Block], memory: int, directory: Path | None = None) -> None:
        self.resident_bytes = 0
        self.total_bytes = 0  # of all appended blocks, before serialization
        self._block_type = block_type
        self._capacity = memory
        self._directory = directory
        self._entries: list[Block | FileExtent] = []
        self._file: SpillFile | None = None
        self._lock = threading.Lock()

    @classmethod
    def from_share(
        cls, block_type: type[Block], resources: Resources, fraction: float
    ) -> "Spool[Block]":
        """Create a spool that may use `fraction` of the memory of `resources`."""
        return cls(block_type, resources.get_bytes(fraction), resources.spill_directory)

    @classmethod
    def from_file(
        cls, block_type: type[Block], file: IO[bytes], extents: Sequence[FileExtent]
    ) -> "Spool[Block]":
        """Create a read-only spool of the blocks at `extents` in `file`, which it then owns."""
        spool = cls(block_type, 0)
        spool._file, spool._entries = SpillFile(file), [*extents]
        spool.total_bytes = _MAX_WIDENING * sum(extent.size for extent in extents)
        return spool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> Block:
        entry = self._entries[index]
        if not isinstance(entry, FileExtent):
            return entry
        assert self._file is not None
        return self._file.read_block(self._block_type, *entry)

    def __iter__(self) -> Iterator[Block]:
        return map(self.__getitem__, range(len(self)))

    @property
    def has_spilled(self) -> bool:
        return self._file is not None

    def append(self, block: Block) -> int:
        """Add `block` and return its index. Its arrays should not be views of larger ones."""
        entry = self._store_block(block)
        with self._lock:
            self._entries.append(entry)
            return len(self._entries) - 1

    def extend(self, blocks: Iterable[Block]) -> None:
        """Append each of `blocks`."""
        for block in blocks:
            self.append(block)

    def extend_in_parallel(
        self, function: Callable[[T], Iterable[Block]], inputs: Iterable[T], threads: int
    ) -> Iterator[T]:
        """Append the blocks of `function(value)` for each of `inputs`, in order, on `threads`.

        Yields each value once its blocks are appended.
        """

        def store_blocks(value: T) -> tuple[T, list[Block | FileExtent]]:
            return value, [*map(self._store_block, function(value))]

        for value, entries in map_ordered(store_blocks, inputs, threads):
            self._entries += entries
            yield value

    def select(self, indices: Iterable[int]) -> "Spool[Block]":
        """Return a read-only view of the blocks at `indices`. Closing either spool closes both."""
        view = Spool(self._block_type, 0)
        view._file, view._entries = self._file, [self._entries[index] for index in indices]
        return view

    def split_indices(self, batch_bytes: int) -> Iterator[range]:
        """Yield consecutive ranges of indices whose blocks have about `batch_bytes` on average."""
        step = max(1, batch_bytes * len(self) // max(1, self.total_bytes))
        return (range(len(self))[start : start + step] for start in range(0, len(self), step))

    def discard(self, index: int) -> None:
        """Free the memory of the block at `index`, which must not be read again."""
        self._entries[index] = FileExtent(0, 0)

    def spill(self) -> None:
        """Move all blocks to the file, including those that are appended later."""
        self._capacity = self.resident_bytes = 0
        for index, entry in enumerate(self._entries):
            if not isinstance(entry, FileExtent):
                self._entries[index] = self._write_block(entry)

    def close(self) -> None:
        """Release the memory and the file."""
        self._entries.clear()
        self.resident_bytes = 0
        if self._file:
            self._file.close()

    def _store_block(self, block: Block) -> Block | FileExtent:
        size = get_byte_size(block)
        with self._lock:
            self.total_bytes += size
            if self.resident_bytes + size <= self._capacity:
                self.resident_bytes += size
                return block
        return self._write_block(block)

    def _write_block(self, block: Block) -> FileExtent:
        with self._lock:
            self._file = self._file or SpillFile.create(self._directory)
        return self._file.write_block(block)
