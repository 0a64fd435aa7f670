"""The columns of a block of any kind of result, as the writers consume them."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from closedsets_core.blocks import Itemsets
from closedsets_core.encoding.flist import FList
from closedsets_core.runtime.resources import Resources

Block = TypeVar("Block", bound=tuple[Any, ...])


class DictionaryColumn(NamedTuple):
    """A column of labels or basket keys. Row `i` is `values[indices[i]]`."""

    values: Sequence[object]
    indices: np.ndarray


class ResultTable(NamedTuple):
    """Named columns of equal length. They are written in the order scalars, itemsets, measures."""

    itemsets: Mapping[str, Itemsets]
    measures: Mapping[str, np.ndarray]  # int64 or float64; there is at least one
    scalars: Mapping[str, DictionaryColumn] = MappingProxyType({})

    @property
    def column_names(self) -> list[str]:
        return [*self.scalars, *self.itemsets, *self.measures]

    @property
    def row_count(self) -> int:
        return len(next(iter(self.measures.values())))


class TableSource(Protocol[Block]):
    """Converts the ragged blocks of one result to tables."""

    @property
    def content(self) -> str:
        """What the rows are, as a plural noun."""

    @property
    def labels(self) -> Sequence[object]:
        """The labels of the itemset columns, by rank."""

    @property
    def available_resources(self) -> Resources:
        """The resources for writing."""

    @property
    def flist(self) -> FList:
        """The F-list that defines the ranks."""

    def create_empty_block(self) -> Block:
        """Return a block with no rows, which defines the columns."""

    def to_table(self, block: Block) -> ResultTable:
        """Return the columns of `block`. Any thread may call this."""

    def to_terminal_table(self, block: Block) -> ResultTable:
        """Return the columns of `block` that a terminal shows."""


def concatenate_measures(tables: Sequence[ResultTable]) -> dict[str, np.ndarray]:
    """Return each measure column over all `tables`, of which there is at least one."""
    return {
        name: np.concatenate([table.measures[name] for table in tables])
        for name in tables[0].measures
    }
