"""Declaring an option once, as a dataclass field, for both the command line and Python.

A dataclass whose fields come from `option` is an option group. `parse_options` builds it from
keyword arguments or command-line strings. Checks across fields belong in its `__post_init__`.
"""

import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from closedsets_core.errors import InputError, Option, OptionFormatter

Group = TypeVar("Group")
# Converts a raw value, or raises `InputError`. The second argument is the option's name.
Parser: TypeAlias = Callable[[Any, str], Any]

_SIZE_PATTERN = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", re.IGNORECASE)
# A smaller size without a unit is almost certainly meant as megabytes or gigabytes.
_MIN_SIZE_WITHOUT_UNIT = 10**5
# A float with a longer repr is taken to be the result of a division, not a decimal literal.
_MAX_LITERAL_LENGTH = 15


@dataclass(frozen=True)
class OptionSpec:
    """How one option is parsed and documented.

    An option with neither `metavar` nor `choices` is a Boolean flag.
    """

    help: str  # shown by --help and in docstrings; `{name}` refers to another option
    section: str  # the heading in --help
    metavar: str | None = None
    parse: Parser | None = None  # is not called for None, which selects the default
    choices: Sequence[str] | None = None
    repeatable: bool = False  # the command line passes a list of all occurrences
    negatable: bool = False  # the flag also has a --no-NAME form
    short_flag: str | None = None

    @property
    def is_flag(self) -> bool:
        return self.metavar is None and self.choices is None

    def render_help(self, format_options: OptionFormatter) -> str:
        """Return `help`, with its references to options formatted by `format_options`."""
        return re.sub(r"\{(\w+)\}", lambda match: format_options([Option(match[1])]), self.help)


def option(default: Any, help: str, section: str, **spec: Any) -> Any:
    """Return a dataclass field with `default`. The other arguments form its `OptionSpec`."""
    return field(default=default, metadata={OptionSpec: OptionSpec(help, section, **spec)})


def get_option_specs(group: Any) -> dict[str, OptionSpec]:
    """Return the options that the dataclass `group` declares, by name."""
    return {
        declared.name: declared.metadata[OptionSpec]
        for declared in fields(group)
        if OptionSpec in declared.metadata
    }


def parse_options(group: type[Group], raw_options: Mapping[str, Any]) -> Group:
    """Build `group` from its keys in `raw_options`. A missing or None value selects the default."""
    values = {}
    for name, spec in get_option_specs(group).items():
        if (value := raw_options.get(name)) is None:
            continue
        if spec.choices is not None and value not in spec.choices:
            raise build_value_error(name, f"one of {', '.join(spec.choices)}", value)
        parse = spec.parse or (parse_boolean if spec.is_flag else None)
        values[name] = parse(value, name) if parse else value
    return group(**values)


def build_value_error(name: str, expected: str, value: object) -> InputError:
    """Return the error for option `name`, whose `value` is not what `expected` describes."""
    return InputError(Option(name), f" must be {expected}; got {value!r}.")


def parse_boolean(value: Any, name: str) -> bool:
    """Parse a flag. A string is rejected, because "false" would be true."""
    if value not in (True, False):
        raise build_value_error(name, "True or False", value)
    return bool(value)


def parse_fraction(value: float | str | Fraction, name: str) -> Fraction:
    """Parse a number exactly: 0.07 and "7%" are 7/100, and the float 5 / 6 is 5/6."""
    text = str(value).strip()
    if isinstance(value, float) and len(text) > _MAX_LITERAL_LENGTH:
        candidates = (Fraction(value).limit_denominator(10**digits) for digits in range(11))
        return next((exact for exact in candidates if float(exact) == value), Fraction(text))
    try:
        if re.search(r"[eE][-+]?\d{4}", text):  # Fraction would compute the whole power of ten.
            raise ValueError(text)
        return Fraction(text.removesuffix("%").strip()) / (100 if text.endswith("%") else 1)
    except (ValueError, ZeroDivisionError):
        raise build_value_error(name, "a number such as 0.05 or 5%", value) from None


def parse_support(value: float | str | Fraction, name: str) -> Fraction:
    """Parse a fraction of the baskets, which is above 0 and at most 1."""
    support = parse_fraction(value, name)
    if support > 1 and not str(value).strip().endswith("%"):
        raise InputError(
            Option(name, value),
            " is above 1. For a number of baskets, pass ",
            Option("min_count", value),
            "; for a percentage, pass ",
            Option(name, f"{value}%"),
            ".",
        )
    if not 0 < support <= 1:
        raise build_value_error(name, "above 0 and at most 100%", value)
    return support


def parse_integer(value: int | str, name: str, minimum: int = 0) -> int:
    """Parse an integer of at least `minimum`."""
    try:
        number = int(value) if isinstance(value, str) else operator.index(value)
    except (TypeError, ValueError):
        number = None
    if number is None or number < minimum or isinstance(value, bool):
        raise build_value_error(name, f"an integer of at least {minimum}", value)
    return number


def parse_positive_integer(value: int | str, name: str) -> int:
    """Parse an integer of at least 1."""
    return parse_integer(value, name, minimum=1)


def parse_size(value: int | str, name: str) -> int:
    """Parse a number of bytes, or a size such as 512M or 1.5GiB. Units are powers of 1024."""
    if not (match := _SIZE_PATTERN.fullmatch(str(value).strip())):
        raise build_value_error(name, "a size such as 512M or 2G", value)
    number, unit = match.groups()
    if not unit and 0 < float(number) < _MIN_SIZE_WITHOUT_UNIT:
        raise InputError(Option(name, value), " is in bytes. Add a unit, as in 512M or 2G.")
    return int(Fraction(number) * 1024 ** " kmgt".index((unit or " ").lower()))


def parse_path(value: str | os.PathLike[str], name: str) -> Path:
    """Parse one local path into an absolute one, with `~` expanded."""
    if not isinstance(value, str | os.PathLike) or value == "":
        raise build_value_error(name, "a path", value)
    return Path(value).expanduser().absolute()


def parse_labels(value: Any, name: str = "") -> tuple[Any, ...]:
    """Parse one label or an iterable of labels into a tuple."""
    if value is None:
        return ()
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return tuple(value) if is_collection else (value,)
