"""Columns that Hive-style directories, such as `store=A/`, add to a table of any format."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from closedsets_core.errors import InputError
from closedsets_core.readers import strings
from closedsets_core.readers.files import InputFile
from closedsets_core.readers.inference import header
from closedsets_core.readers.inference.planner import infer_plan
from closedsets_core.readers.inference.sample import TableSample
from closedsets_core.readers.options import ReadOptions
from closedsets_core.readers.tables.cells import CellJobs, Cells, concatenate_cells, flatten_cells
from closedsets_core.readers.tables.plan import TablePlan, normalize_name
from closedsets_core.readers.text import ExclusiveJob


@dataclass(frozen=True)
class TableSchema:
    """A `plan` whose last `partition_count` columns come from directory names."""

    plan: TablePlan
    partition_count: int = 0
    header_index: int | None = None  # in the sample of the first file

    @cached_property
    def file_plan(self) -> TablePlan:
        """The plan of the columns that the files themselves contain."""
        if not self.partition_count:
            return self.plan
        plan, width = self.plan, len(self.plan.names) - self.partition_count
        has_weights = plan.weight_column is not None and plan.weight_column < width
        return replace(
            plan,
            names=plan.names[:width],
            key_columns=[column for column in plan.key_columns if column < width],
            weight_column=plan.weight_column if has_weights else None,
            item_fields=[field for field in plan.item_fields if field.column < width],
            ignored_columns=sorted(set(range(width)).difference(plan.used_columns)),
        )

    def build_split_plan(self, input_format: str, **parameters: Any) -> dict[str, Any] | None:
        """Return the plan for `splits`, with the `parameters` of the parser of `input_format`.

        Returns None if the bins depend on the quantiles of the whole input.
        """
        table = {"table": self.plan.to_json(), "partition_count": self.partition_count}
        return None if self.plan.quantile_count else {"format": input_format, **table, **parameters}

    def add_partition_cells(self, jobs: CellJobs, values: Mapping[str, str]) -> CellJobs:
        """Extend `jobs`, which parse a file by `file_plan`, with its partition `values`."""
        if not self.partition_count:
            return jobs
        return (
            (ExclusiveJob if isinstance(job, ExclusiveJob) else partial)(self._run_job, job, values)
            for job in jobs
        )

    def _run_job(self, job: Callable[[], Cells], values: Mapping[str, str]) -> Cells:
        cells, names, width = job(), self.plan.names, len(self.file_plan.names)
        used_columns = [column for column in self.plan.used_columns if column >= width]
        columns = [column for column in used_columns if values.get(names[column])]
        texts = strings.encode_strings([values[names[column]] for column in columns])
        indices = np.repeat(np.arange(len(columns)), cells.row_count)
        # A ragged row may be longer than the header, and its last cells are not partition values.
        file_columns = cells.columns + self.partition_count * (cells.columns >= width)
        partition_cells = cells._replace(
            rows=np.tile(np.arange(cells.row_count), len(columns)),
            columns=np.array(columns, np.int64)[indices],
            strings=strings.gather(texts, indices),
        )
        return concatenate_cells([cells._replace(columns=file_columns), partition_cells])


def infer_schema(
    sample: TableSample, options: ReadOptions, files: Sequence[InputFile]
) -> TableSchema:
    """Infer the schema of the table in `files`, from the `sample` of the first.

    A partition column is used if `options` name it, or if the table is categorical. In any other
    layout, its value would be mistaken for an item.
    """
    values: dict[str, str] = {}
    for file in files:
        for name, value in file.partition_values.items():
            values[name] = values.get(name) or value
    named = set(map(normalize_name, options.columns))
    used_values = {
        name: value
        for name, value in values.items()
        if options.layout == "categorical" or normalize_name(name) in named
    }
    try:
        return _infer_with_partitions(sample, options, used_values)
    except InputError:
        # These calls raise a better error, which lists or suggests the partition columns.
        if options.columns and used_values != values:
            _infer_with_partitions(sample, options, values)
        elif used_values != values:
            file_names = sample.names or flatten_cells(sample.rows[: header.MAX_TITLE_ROWS])
            names = [name for name in values if name not in file_names]
            infer_plan(replace(sample, partition_names=names), options)
        raise


def _infer_with_partitions(
    sample: TableSample, options: ReadOptions, values: dict[str, str]
) -> TableSchema:
    if not values:
        plan, header_index = infer_plan(sample, options)
        return TableSchema(plan, 0, header_index)
    header_index = None
    if sample.names is None:
        header_index = header.find_header(sample, _remove_columns(options, values))
    names, rows = header.split_header(sample, header_index)
    # Some writers also store the partition columns in the files.
    file_names = set(map(normalize_name, names))
    values = {name: text for name, text in values.items() if normalize_name(name) not in file_names}
    rows = [[*(row + [""] * len(names))[: len(names)], *values.values()] for row in rows]
    extended = replace(sample, names=[*names, *values], rows=rows, partition_names=list(values))
    plan = infer_plan(extended, options)[0]
    plan.has_header = sample.names is not None or header_index is not None
    return TableSchema(plan, len(values), header_index)


def _remove_columns(options: ReadOptions, names: Iterable[str]) -> ReadOptions:
    """Return `options` without any reference to the columns `names`."""
    removed = set(map(normalize_name, names))

    def filter_names(columns: Iterable[str]) -> list[str]:
        return [name for name in columns if normalize_name(name) not in removed]

    return replace(
        options,
        basket=filter_names(options.basket),
        item=filter_names(options.item),
        ignore=filter_names(options.ignore),
        weight=next(iter(filter_names(filter(None, [options.weight]))), None),
    )
