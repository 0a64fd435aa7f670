"""The keyword arguments as type checkers and editors see them. A test keeps them complete."""

import os
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, TypedDict

from closedsets_core.query import AlgorithmName, ContrastMeasure, Kind

type Number = float | str | Fraction
type Columns = str | int | Iterable[str | int]


class ReadKeywords(TypedDict, total=False):
    layout: str | None
    basket: Columns | None
    item: Columns | None
    weight: str | int | None
    ignore: Columns | None
    bins: int | str | Iterable[int | str] | Mapping[str, Iterable[float]] | None
    max_basket_length: int | None
    ignore_case: bool
    input_format: str | None
    separator: str | None
    item_separator: str | None
    header: bool | None
    skip_lines: int
    sheet: str | None
    encoding: str | None


class ResourceKeywords(TypedDict, total=False):
    memory: int | str | None
    threads: int | None
    work_dir: str | os.PathLike[str] | None
    quiet: bool


class InputKeywords(ReadKeywords, ResourceKeywords, total=False):
    """For a call that reads data in this process."""


class SessionKeywords(InputKeywords, total=False):
    """What `mine` and `contrast` share."""

    min_support: Number | None
    min_count: int | None
    top: int | None
    min_length: int | None
    max_length: int | None
    require: Any
    exclude: Any
    algorithm: AlgorithmName | None
    gcd_only: bool
    runner: str | None
    conf: str | os.PathLike[str] | None
    mappers: int | None
    reducers: int | None
    container_memory: int | str | None
    jvm_heap: int | str | None
    node_python: str | None
    node_platform: str | None
    cluster_id: str | None


class MineKeywords(SessionKeywords, total=False):
    """For `mine`, whose overloads declare `count`."""

    kind: Kind
    unsorted: bool


class ContrastKeywords(SessionKeywords, total=False):
    target: Any
    sort_by: ContrastMeasure | None
    alpha: Number | None
    min_improvement: Number | None


class RuleKeywords(TypedDict, total=False):
    """For `Result.rules`, which declares `min_confidence` and `quiet`."""

    min_lift: Number | None
    all: bool
    antecedent: Any
    consequent: Any
    require: Any
    max_antecedent: int | None
    max_consequent: int | None
    min_length: int | None
    max_length: int | None
    min_improvement: Number | None
    max_p_value: Number | None
    adjust: str
    top: int | None
    sort_by: str
    measures: str | Iterable[str]
    unsorted: bool
