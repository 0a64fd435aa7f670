"""Opening the input on a MapReduce runner, or from S3."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from closedsets.options import SessionOptions, build_runner_required_error
from closedsets_core.errors import InputError
lazy from closedsets_core.progress import Progress
lazy from closedsets_core.runtime.resources import Resources
lazy from mr_jobs.engine import Destination, MapReduceEngine, open_mapreduce_engine
lazy from mr_jobs.framework.runner import RunnerOptions
lazy from mr_jobs.inputs.staging import download_s3_input


def find_uris(data: Any) -> list[str]:
    """Return the URIs that `data` consists of, or an empty list if it is local."""
    inputs = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(path, str | Path) for path in inputs):
        return []
    uris = [path for path in inputs if isinstance(path, str) and "://" in path]
    if 0 < len(uris) < len(inputs):
        raise InputError(
            "Some inputs are on a cluster and some are local. Copy them to one file system."
        )
    return uris


def is_s3_uri(path: object) -> bool:
    """Return whether `path` is on S3, which needs no runner."""
    return isinstance(path, str) and path.startswith(("s3://", "s3a://"))


def stage_input(
    data: Any, spill_directory: Path | None, progress: Progress
) -> AbstractContextManager[Any]:
    """Provide `data` for a run without a runner: S3 input is replaced by a temporary copy."""
    if not (uris := find_uris(data)):
        return nullcontext(data)
    if remote_uris := [uri for uri in uris if not is_s3_uri(uri)]:
        raise build_runner_required_error(remote_uris[0])
    return download_s3_input(uris, spill_directory, progress)


def open_cluster(
    data: Any,
    options: SessionOptions,
    destination: Destination | None,
    resources: Resources,
    progress: Progress,
) -> AbstractContextManager[MapReduceEngine]:
    """Open `data` on the runner in `options`. With `destination`, reducers write the results."""
    settings, work_dir = dict(vars(options.cluster)), options.resources.work_dir
    runner_options = RunnerOptions(
        settings.pop("runner"),
        work_dir=str(work_dir) if work_dir else None,
        memory=options.resources.memory,
        **settings,
    )
    return open_mapreduce_engine(
        data, find_uris(data), options.read, runner_options, destination, resources, progress
    )
