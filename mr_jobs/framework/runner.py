"""The interface of a runner, which executes one job at a time."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from closedsets_core.progress import Progress
from mr_jobs.filesystems.base import FileSet, FileSystem
from mr_jobs.framework.block_job import BlockJob

# The name of Hadoop's own counter.
SHUFFLED_BYTES = "Map output bytes"

# For what costs money or may outlive the run. A quiet run shows these warnings too.
log_warning = logging.getLogger("mr_jobs").warning


@dataclass(frozen=True)
class RunnerOptions:
    """The user's choice of a runner, and its options. Sizes are in bytes."""

    name: str
    conf: Path | None = None
    work_dir: str | None = None
    memory: int | None = None
    mappers: int | None = None
    reducers: int | None = None
    container_memory: int | None = None
    jvm_heap: int | None = None
    node_python: str | None = None
    node_platform: str | None = None
    cluster_id: str | None = None
    # mrjob options that override those in `conf`.
    mrjob_options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class JobSpec:
    """One execution of `job_class`. The directory `output_uri` does not exist yet."""

    job_class: type[BlockJob]
    parameter_file: Path
    inputs: FileSet
    output_uri: str
    mapper_count: int
    reducer_count: int
    # "records"; "text" for the user's lines; or "manifest" for one line of file ranges per mapper.
    input_format: str = "records"
    # The format of final results, or None for records.
    output_format: str | None = None
    # Packages that the tasks import, beyond those that every task does.
    extra_packages: tuple[str, ...] = ()


class JobReport(NamedTuple):
    """What a runner can tell about a finished job."""

    counters: dict[str, int] | None = None
    mapper_seconds: Sequence[float] = ()
    reducer_seconds: Sequence[float] = ()


class Runner(ABC):
    """Executes jobs. The driver and the tasks can both access its `file_system`."""

    file_system: FileSystem
    # The number of concurrent tasks, if it is known.
    slot_count: int | None = None
    # The memory limit of each task's Python process.
    task_memory: int
    # The parent of the runs' temporary directories.
    temporary_root: str

    def __init__(self, options: RunnerOptions, progress: Progress) -> None:
        self.options = options
        self.progress = progress

    @abstractmethod
    def run_job(self, job: JobSpec) -> JobReport:
        """Write the parts of `job` and `_SUCCESS`, or raise `RunError`. An interrupt kills the job.

        Raises `FileExistsError` if the output directory exists. Advances the current stage of
        `progress` toward 100, unless it starts a stage of its own.
        """

    def close(self) -> None:  # noqa: B027
        """Release the runner's resources, whether or not the run succeeded."""
