"""The interface between the reader of each format and `Dataset`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

from closedsets_core.blocks import LabelledBaskets, Labels
from closedsets_core.errors import Message
from closedsets_core.readers.label_types import LabelCodec

# Separates the cells of a key that has several columns. This byte never occurs in UTF-8.
KEY_SEPARATOR = b"\xff"


class KeyedBaskets(NamedTuple):
    """Baskets, whose weights may be 0, with the key of each if the input has keys."""

    block: LabelledBaskets
    keys: Labels | None = None


T = TypeVar("T")
# Reading is serial, but any thread may call the jobs that it yields, which do the parsing.
BasketJobs: TypeAlias = Iterator[Callable[[], KeyedBaskets]]


def decode_text_keys(keys: Labels) -> list[Any]:
    """Return each of `keys` as a string, or as a tuple of strings if it has several columns."""
    cells = [tuple(map(bytes.decode, key.split(KEY_SEPARATOR))) for key in keys.tolist()]
    return [key[0] if len(key) == 1 else key for key in cells]


def make_completed_job(result: T) -> Callable[[], T]:
    """Return a job that returns `result`."""
    return lambda: result


@dataclass
class Reader:
    """An input whose format and layout are known."""

    description: str
    iter_jobs: Callable[[], BasketJobs]  # starts a pass over the input
    label_codec: LabelCodec = field(default_factory=LabelCodec)
    decode_keys: Callable[[Labels], Sequence[Any]] = decode_text_keys
    row_keys: Sequence[Any] | None = None  # the key of each row, for blocks without keys
    get_warnings: Callable[[], list[Message]] = list
    has_sheets: bool = False
    is_plain_text: bool = False  # whitespace-separated UTF-8 with a basket on every line
    # Returns the `bins` option with explicit edges. It may read the whole input.
    resolve_bins: Callable[[], tuple[str, ...]] = tuple
    categorical_columns: Sequence[str] = ()  # those whose items are `name=value`
    split_plan: dict[str, Any] | None = None  # for `splits`, if any range of lines can be parsed

    def add_warnings(self, get_warnings: Callable[[], list[Message]]) -> None:
        """Append the result of `get_warnings` to this reader's warnings."""
        get_previous = self.get_warnings
        self.get_warnings = lambda: get_previous() + get_warnings()
