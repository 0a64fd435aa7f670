"""A position in the input, for error messages."""

from typing import NamedTuple

from closedsets_core.errors import InputError, MessagePart


class Location(NamedTuple):
    """A `line` of a text file, or a `row` of any other table. `path` is None for Python data."""

    path: str | None
    line: int | None = None
    row: int | None = None

    def make_error(self, *parts: MessagePart) -> InputError:
        """Return an InputError at this location, whose message consists of `parts`."""
        prefix = [] if self.row is None else [f"Row {self.row:,}: "]
        return InputError(*prefix, *parts, path=self.path, line=self.line)

    def __str__(self) -> str:
        numbers = {"line": self.line, "row": self.row}
        parts = [f"{unit} {number:,}" for unit, number in numbers.items() if number is not None]
        return ", ".join(filter(None, [self.path, *parts]))
