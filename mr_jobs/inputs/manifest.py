"""Dividing files among mappers that open them directly, instead of reading lines from Hadoop."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from closedsets_core.pipeline.work_directory import compute_digest
from closedsets_core.runtime.resources import KIB
from mr_jobs.framework.chain import JobChain, JobData
from mr_jobs.framework.splits import FileRange

# Opening a file takes about as long as reading this many bytes.
OPEN_COST_BYTES = 256 * KIB


def estimate_cost(files: Iterable[FileRange]) -> int:
    """Return the cost of reading `files`, in bytes."""
    return sum(file.stop - file.start + OPEN_COST_BYTES for file in files)


def plan_splits(
    files: Sequence[FileRange], split_count: int, is_divisible: bool
) -> list[list[FileRange]]:
    """Divide the whole `files` into about `split_count` splits of equal cost.

    A file is cut into ranges only if it `is_divisible` and is larger than a split.
    """
    split_cost = -(-estimate_cost(files) // split_count)
    splits: list[list[FileRange]] = [[]]
    cost = 0
    for file in files:
        range_count = max(1, round(estimate_cost([file]) / split_cost)) if is_divisible else 1
        for index in range(range_count):
            if cost >= split_cost or index:
                splits.append([])
                cost = 0
            start, stop = (file.size * bound // range_count for bound in (index, index + 1))
            splits[-1].append(file._replace(start=start, stop=stop))
            cost += estimate_cost(splits[-1][-1:])
    return splits


def upload_manifest(
    chain: JobChain, splits: Sequence[Sequence[FileRange]], version: object, packages: Sequence[str]
) -> JobData:
    """Return a job input with one mapper for each of `splits`.

    `version` identifies the contents of the files, and tasks need `packages` to read them.
    """
    manifest = chain.upload_lines(f"{json.dumps(split)}\n".encode() for split in splits)
    return replace(
        manifest,
        identity=compute_digest(manifest.identity, version),
        format="manifest",
        split_count=len(splits),
        extra_packages=tuple(packages),
    )
