"""Complete results, in memory or spilled, with everything needed to interpret their ranks."""

__lazy_modules__ = ["closedsets_core.kernels.results.index", "closedsets_core.results.index"]

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from closedsets_core.blocks import Itemsets, count_rows, from_lists, get_byte_size
from closedsets_core.encoding.flist import FList
from closedsets_core.encoding.labels import LabelTable
from closedsets_core.errors import InputError, Message, Option
from closedsets_core.kernels.results.index import ClosureIndex
from closedsets_core.query import Query
from closedsets_core.readers.label_types import LabelCodec, get_label_type
from closedsets_core.readers.label_variants import fold_case
from closedsets_core.readers.options import ReadOptions
from closedsets_core.results.index import build_index, build_trie_index
from closedsets_core.results.table import Block, ResultTable
from closedsets_core.runtime.resources import MIB, Resources
from closedsets_core.runtime.spool import Spool

QueryType = TypeVar("QueryType")

# With less memory for each thread, blocks are so small that threads mostly wait for the GIL.
_MIN_BYTES_PER_THREAD, _MIN_THREAD_LIMIT = 32 * MIB, 4


class InputMetadata(NamedTuple):
    """The options that the input was read with, and the warnings about it."""

    options: ReadOptions = ReadOptions()
    warnings: tuple[str | Message, ...] = ()
    has_weights: bool = False  # whether reading found any; saved results only have a warning

    @property
    def is_weighted(self) -> bool:
        """Whether counts are sums of weights."""
        return self.has_weights or self.options.weight is not None


NO_INPUT_METADATA = InputMetadata()


@dataclass
class BlockSet(ABC, Generic[Block, QueryType]):
    """The blocks that answer `query`. A subclass defines their columns, as a `TableSource`."""

    content: ClassVar[str]  # what the rows are, as a plural noun
    query_type: ClassVar[type]  # a dataclass

    blocks: Spool[Block]
    flist: FList  # its `min_count` is the effective threshold, also with `top`
    query: QueryType
    labels: list[object]  # by rank
    resources: Resources
    input_metadata: InputMetadata = NO_INPUT_METADATA
    is_slice: bool = False  # whether the user selected or reordered the rows by position

    @staticmethod
    @abstractmethod
    def create_empty_block() -> Block:
        """Return a block with no rows."""

    @abstractmethod
    def to_table(self, block: Block) -> ResultTable:
        """Return the columns of `block`."""

    def to_stored_table(self, block: Block) -> ResultTable:
        """Return the columns of `block` in a Parquet file, which `parse_stored_table` inverts."""
        return self.to_table(block)

    @abstractmethod
    def parse_stored_table(self, table: ResultTable) -> Block:
        """Return the block that `table` stores. Raises `ValueError` if its counts are invalid."""

    def to_terminal_table(self, block: Block) -> ResultTable:
        """Return the columns of `block` that a terminal shows."""
        return self.to_table(block)

    @cached_property
    def row_count(self) -> int:
        return sum(map(count_rows, self.blocks))

    @property
    def available_resources(self) -> Resources:
        """The resources that remain beside this object."""
        resources = self.resources.subtract(self.blocks.resident_bytes)
        max_threads = max(_MIN_THREAD_LIMIT, resources.memory // _MIN_BYTES_PER_THREAD)
        return replace(resources, threads=min(resources.threads, max_threads))

    @cached_property
    def ranks(self) -> dict[bytes, int]:
        """The rank of each encoded label."""
        return {text: rank for rank, text in enumerate(self.flist.labels.tolist())}

    @cached_property
    def rank_table(self) -> LabelTable:
        """Like `ranks`, for blocks of labels."""
        table = LabelTable()
        table.add(self.flist.labels)
        return table

    @cached_property
    def _encoded_labels(self) -> Mapping[object, bytes]:
        return dict(zip(self.labels, self.ranks, strict=True))

    def encode_label(self, label: object) -> bytes:
        """Encode a Python `label`, which must have the type of the result's labels."""
        if isinstance(label, Hashable) and label in self._encoded_labels:
            return self._encoded_labels[label]
        label_type = get_label_type(self.labels[0] if self.labels else label)
        text = LabelCodec(label_type).encode(label)
        ignores_case = self.input_metadata.options.ignore_case and label_type is str
        return fold_case(text) if ignores_case else text

    def encode_argument(self, argument: str) -> bytes:
        """Encode a command-line `argument`, which is the text of a label of any type."""
        has_string_labels = not self.labels or isinstance(self.labels[0], str)
        return self.encode_label(argument) if has_string_labels else LabelCodec().encode(argument)


@dataclass
class ResultSet(BlockSet[Itemsets, Query]):
    """Mined itemsets."""

    content = "itemsets"
    query_type = Query

    @staticmethod
    def create_empty_block() -> Itemsets:
        return from_lists(Itemsets, [], [])

    def to_table(self, block: Itemsets) -> ResultTable:
        supports = block.counts / self.flist.basket_count
        return ResultTable({"items": block}, {"count": block.counts, "support": supports})

    def parse_stored_table(self, table: ResultTable) -> Itemsets:
        counts = table.measures["count"].astype(np.int64)
        if (counts < self.flist.min_count).any() or (counts > self.flist.basket_count).any():
            raise ValueError("count out of range")
        return table.itemsets["items"]._replace(counts=counts)

    @property
    def filters(self) -> list[Option]:
        """The options of the query that removed closed sets."""
        query = self.query
        candidates = [
            (Option("kind", "maximal"), query.kind == "maximal"),
            (Option("min_length", query.min_length), query.min_length > 1),
            (Option("max_length", query.max_length), query.max_length is not None),
            (Option("require"), bool(query.require)),
        ]
        return [option for option, is_set in candidates if is_set]

    @property
    def index(self) -> ClosureIndex:
        """The index for itemsets of any length."""
        return self.get_index()

    def get_index(self, max_length: int | None = None) -> ClosureIndex:
        """Return an index with the count of each frequent itemset of at most `max_length` items.

        The first call builds it. Raises `InputError` if filters removed itemsets that it needs.
        """
        if self.is_slice:
            raise InputError(
                "This result is a slice, so it lacks closed sets that exact counts and rules need. "
                "Use the whole result, and slice the rules instead."
            )
        filters, mined_length = self.filters, self.query.max_length
        if self._is_truncated and max_length and mined_length and max_length <= mined_length:
            filters.remove(Option("max_length", mined_length))
        if filters:
            raise InputError(
                "This result was mined with ",
                *filters,
                ", so it lacks closed sets that exact counts and rules need. "
                "Mine without filters, and filter the rules instead.",
            )
        return self._index

    @property
    def available_resources(self) -> Resources:
        index_bytes = get_byte_size(self._index) if "_index" in vars(self) else 0
        return super().available_resources.subtract(index_bytes)

    @property
    def _is_truncated(self) -> bool:
        """Whether the result is the frequent itemsets up to a maximum length."""
        return self.query.kind == "frequent" and self.query.max_length is not None

    @cached_property
    def _index(self) -> ClosureIndex:
        build = build_trie_index if self._is_truncated else build_index
        return build(self.blocks, len(self.labels), self.flist.basket_count, self.resources)
