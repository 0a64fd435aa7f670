"""Mining results as a stream of blocks that are computed on demand."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from closedsets_core.blocks import Bytes, Itemsets, count_rows
from closedsets_core.encoding.flist import FList
from closedsets_core.query import Kind
from closedsets_core.search.config import BlockFunction

T = TypeVar("T")
# Yields the function's value for each block, or partial counts if the function is None.
SearchFunction: TypeAlias = Callable[[BlockFunction], Iterator[Any]]


@dataclass
class MiningStatistics:
    """Counters of a run, which are complete once its stream has been consumed."""

    partitions: int = 1
    merge_shards: int = 0
    spurious: int = 0  # itemsets that the merge dropped
    spilled_runs: int = 0


class CountBlock(NamedTuple):
    """A number of itemsets as a serializable block. The number may exceed 64 bits."""

    data: Bytes  # little-endian

    @classmethod
    def from_int(cls, count: int) -> "CountBlock":
        data = bytearray(count.to_bytes(count.bit_length() // 8 + 1, "little"))
        return cls(np.frombuffer(data, np.uint8))

    def to_int(self) -> int:
        return int.from_bytes(self.data.tobytes(), "little")


class ResultStream(ABC):
    """Blocks of itemsets over the ranks of `flist`. A stream can be consumed once.

    `kind`, `is_sorted` and `is_length_filtered` describe the itemsets, so that later stages skip
    what has been done. `reserved_bytes` is the memory that the producer retains beyond its share.
    """

    def __init__(
        self,
        flist: FList,
        statistics: MiningStatistics | None = None,
        *,
        kind: Kind = "closed",
        is_sorted: bool = False,
        is_length_filtered: bool = False,
        reserved_bytes: int = 0,
    ) -> None:
        self.flist = flist
        self.statistics = statistics or MiningStatistics()
        self.kind = kind
        self.is_sorted = is_sorted
        self.is_length_filtered = is_length_filtered
        self.reserved_bytes = reserved_bytes

    @abstractmethod
    def map_blocks(self, function: Callable[[Itemsets], T]) -> Generator[T, None, None]:
        """Yield `function(block)` for each block. `function` may run on several threads."""

    def iter_blocks(self) -> Generator[Itemsets, None, None]:
        """Yield each block."""
        return self.map_blocks(lambda block: block)

    def count(self) -> int:
        """Return the number of itemsets."""
        return sum(self.map_blocks(count_rows))


class BlockStream(ResultStream):
    """A stream over an iterable of `blocks`. `state` has the keywords of `ResultStream`."""

    def __init__(
        self,
        flist: FList,
        blocks: Iterable[Itemsets],
        statistics: MiningStatistics | None = None,
        **state: Any,
    ) -> None:
        super().__init__(flist, statistics, **state)
        self._blocks = blocks

    def map_blocks(self, function: Callable[[Itemsets], T]) -> Generator[T, None, None]:
        blocks = iter(self._blocks)
        try:
            yield from map(function, blocks)
        finally:
            if isinstance(blocks, Generator):
                blocks.close()


class SearchStream(ResultStream):
    """A stream over a `search`, which counts itemsets without constructing them."""

    def __init__(
        self,
        flist: FList,
        search: SearchFunction,
        statistics: MiningStatistics | None = None,
        **state: Any,
    ) -> None:
        super().__init__(flist, statistics, **state)
        self._search = search

    def map_blocks(self, function: Callable[[Itemsets], T]) -> Generator[T, None, None]:
        yield from self._search(function)

    def count(self) -> int:
        return sum(self._search(None))


class DerivedStream(ResultStream):
    """The base class of stages that consume `source`. They start with a copy of its state."""

    def __init__(self, source: ResultStream) -> None:
        super().__init__(
            source.flist,
            source.statistics,
            kind=source.kind,
            is_sorted=source.is_sorted,
            is_length_filtered=source.is_length_filtered,
            reserved_bytes=source.reserved_bytes,
        )
        self._source = source


class TransformedStream(DerivedStream):
    """The blocks of `source` after `transform`, which must be thread-safe and preserve order."""

    def __init__(self, source: ResultStream, transform: Callable[[Itemsets], Itemsets]) -> None:
        super().__init__(source)
        self._transform = transform

    def map_blocks(self, function: Callable[[Itemsets], T]) -> Generator[T, None, None]:
        return self._source.map_blocks(lambda block: function(self._transform(block)))
