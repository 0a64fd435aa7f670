"""Running a sequence of jobs, and verifying their outputs."""

import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from closedsets_core.errors import InputError, RunError
from closedsets_core.pipeline.work_directory import (
    PRIVATE_DIRECTORY_NAME,
    compute_digest,
)
from closedsets_core.runtime.memory_budget import MiningReducerShares
from closedsets_core.runtime.resources import MIB
from closedsets_core.runtime.serialization import make_corruption_error
from mr_jobs.filesystems.base import FileInfo, FileSet, escape_glob
from mr_jobs.framework.block_job import (
    ERRORS,
    OUTPUT_BYTES,
    RECEIVED_CHECKSUM,
    SENT_CHECKSUM,
    BlockJob,
)
from mr_jobs.framework.job_directory import JobDirectory, select_parts
from mr_jobs.framework.records import Record, parse_record, parse_records, raise_first_error
from mr_jobs.framework.runner import JobReport, JobSpec, Runner, log_warning

# A task on a cluster takes seconds to start, so it should have at least this much input.
SPLIT_BYTES = 128 * MIB
# The interpreter and its libraries, in every task.
_TASK_RUNTIME_BYTES = 128 * MIB
_MIN_DATA_BYTES = 32 * MIB


@dataclass(frozen=True)
class JobData:
    """A job's input or output. Two with the same `identity` are interchangeable."""

    files: FileSet
    identity: str
    format: str = "records"  # as `JobSpec.input_format`
    # For a manifest: the number of its lines, and the packages that read the files in it.
    split_count: int | None = None
    extra_packages: tuple[str, ...] = ()
    # Those of the job that wrote it. The counters are unknown if an earlier run did.
    parameters: Mapping[str, Any] = field(default_factory=dict)
    counters: Mapping[str, int] | None = None


class JobChain:
    """Runs jobs on `runner`, with the driver's temporary files in `local_directory`.

    A job's output directory is named by a hash of its input, its parameters and `code_version`, so
    only an identical job reuses it.
    """

    def __init__(self, runner: Runner, local_directory: Path, code_version: str) -> None:
        self.runner = runner
        self.file_system = runner.file_system
        self.local_directory = local_directory
        self.reports: list[tuple[str, JobReport]] = []
        # The memory for a task's data, estimated so that it is the same on every node.
        self.data_memory = max(_MIN_DATA_BYTES, runner.task_memory - _TASK_RUNTIME_BYTES)
        # A power of two, so that a resumed run makes the same plan whatever memory is free.
        search_memory = int(self.data_memory * MiningReducerShares.SEARCH)
        self.planning_memory = 1 << search_memory.bit_length() - 1
        self._code_version = code_version
        self.directory = JobDirectory(runner, local_directory)

    def upload_lines(self, lines: Iterable[bytes]) -> JobData:
        """Store `lines` in a temporary file that tasks can read."""
        path, content_hash = self.local_directory / "input", hashlib.sha256()
        with open(path, "wb") as local_file:
            for line in lines:
                content_hash.update(line)
                local_file.write(line)
        file = FileInfo(self.directory.allocate_uri("input"), path.stat().st_size)
        self.file_system.upload(path, file.uri)
        path.unlink(missing_ok=True)
        return JobData(FileSet.from_files([file]), content_hash.hexdigest())

    def run_job(
        self,
        job_class: type[BlockJob],
        source: JobData,
        parameters: Mapping[str, Any],
        reducer_count: int,
        *,
        output_uri: str | None = None,
        output_format: str | None = None,
        shuffle_bytes: int = 0,
    ) -> JobData:
        """Run `job_class` on `source`, unless an identical job has completed. Return its output.

        `parameters` holds JSON values. The output goes to the new directory `output_uri`, or to a
        temporary one, as records or in `output_format`. `shuffle_bytes` estimates the mappers'
        output, where that exceeds their input.
        """
        name = job_class.NAME
        parameters = {
            **parameters,
            "reducer_count": reducer_count,
            "input_format": source.format,
            "output_format": output_format,
        }
        serialized = json.dumps(parameters, sort_keys=True)
        identity = compute_digest(self._code_version, name, source.identity, serialized)[:20]
        directory_name = f"{name}-{identity}"
        if not output_uri and (parts := self._find_output(directory_name, name)):
            return JobData(parts, identity, parameters=parameters)

        # The memory changes the sizes of blocks but no result, so the identity omits it.
        parameter_file = self.local_directory / "parameters.json"
        parameter_file.write_text(json.dumps(parameters | {"mapper_memory": self.data_memory}))
        if output_uri:
            self.directory.transient_uris.append(directory := output_uri.rstrip("/"))
        else:
            directory = self.directory.allocate_uri(directory_name)
        packages = {*source.extra_packages, *(("pyarrow", "py4j") * (output_format == "parquet"))}
        job = JobSpec(
            job_class,
            parameter_file,
            source.files,
            directory,
            source.split_count or self.choose_mapper_count(max(source.files.size, shuffle_bytes)),
            reducer_count,
            source.format,
            output_format,
            tuple(sorted(packages)),
        )
        with self.directory.persist_on_failure():
            parts, counters = self._execute_job(job)
        if not output_uri:
            self.directory.add_completed(directory, parts)
        self.directory.transient_uris.remove(directory)
        return JobData(parts, identity, parameters=parameters, counters=counters)

    def write_directory(self, uri: str, files: Mapping[str, bytes]) -> None:
        """Create the output directory `uri` as a job would: with `files`, then `_SUCCESS`."""
        self.directory.transient_uris.append(uri)
        for name, content in {**files, "_SUCCESS": b""}.items():
            self.directory.write_file(f"{uri.rstrip('/')}/{name}", content)
        self.directory.transient_uris.remove(uri)

    def choose_mapper_count(self, byte_count: int) -> int:
        """Return the number of mappers for a job that reads or sends `byte_count` bytes."""
        return self._choose_task_count(self.runner.options.mappers, byte_count)

    def choose_reducer_count(self, byte_count: int) -> int:
        """Return the number of reducers for a job that shuffles about `byte_count` bytes."""
        return self._choose_task_count(self.runner.options.reducers, byte_count)

    @contextmanager
    def open_records(self, files: Sequence[FileInfo]) -> Iterator[Iterator[Record]]:
        """Read the records in `files`. If the transfer fails, keep the outputs of all jobs."""
        uris = [file.uri for file in files]
        with self.directory.persist_on_failure(), self.file_system.open_files(uris) as lines:
            yield parse_records(_check_size(lines, sum(file.size for file in files)))

    def _find_output(self, directory_name: str, job_name: str) -> FileSet | None:
        if parts := self.directory.get_completed(directory_name):
            return parts
        if parts := self.directory.find_reusable(directory_name):
            self.runner.progress.warn(f"Reusing the {job_name} job of an earlier run.")
        return parts

    def _choose_task_count(self, requested: int | None, byte_count: int) -> int:
        return requested or self.runner.slot_count or byte_count // SPLIT_BYTES + 1

    def _execute_job(self, job: JobSpec) -> tuple[FileSet, Mapping[str, int] | None]:
        """Run `job` and verify its output. Return its parts and its counters."""
        name = job.job_class.NAME
        self.runner.progress.start_stage(f"Job {len(self.reports) + 1}: {name}", 100, "%")
        try:
            report = self.runner.run_job(job)
        except FileExistsError:
            self.directory.transient_uris.remove(job.output_uri)
            raise make_output_exists_error(job.output_uri) from None
        self.reports.append((name, report))
        counters, parts = report.counters, self._list_parts(job, report)
        if job.output_format:
            return parts, counters
        if counters is None:
            counters = Counter()
            for line in self.file_system.read_last_lines(parts.files):
                counters.update(parse_record(line).load_counters())
        if counters.get(ERRORS):
            with self.file_system.open_files([part.uri for part in parts.files]) as lines:
                raise_first_error(lines)
        is_intact = counters.get(SENT_CHECKSUM, 0) == counters.get(RECEIVED_CHECKSUM, 0)
        if not (is_intact or job.job_class.HAS_IDENTITY_MAPPER):
            raise RunError(
                f"The reducers of the {name} job did not receive each record exactly once. "
                "Check that the input is not being modified, and run again."
            )
        return parts, counters

    def _list_parts(self, job: JobSpec, report: JobReport) -> FileSet:
        size = (report.counters or {}).get(OUTPUT_BYTES)
        if self.file_system.starts_jvm and job.reducer_count == 1 and size is not None:
            files = [FileInfo(f"{job.output_uri}/part-00000", size)]
        else:
            files = self.file_system.list_files(escape_glob(job.output_uri)) or []
        parts = select_parts(job.output_uri, files)
        if len(parts.files) != job.reducer_count:
            raise RunError(
                f"Expected {job.reducer_count} parts, and found {len(parts.files)}. Run again.",
                path=job.output_uri,
            )
        return parts


def make_output_exists_error(uri: str) -> InputError:
    """Return the error for an output directory that exists."""
    return InputError(f"{uri} already exists. Remove it, or name a new directory.")


def _check_size(lines: Iterable[bytes], size: int) -> Iterator[bytes]:
    """Yield `lines`, and verify their total `size`: no checksum detects a missing record."""
    for line in lines:
        size -= len(line)
        yield line
    if size:
        raise make_corruption_error()


@contextmanager
def open_chain(
    runner: Runner, spill_directory: Path | None, code_version: str
) -> Iterator[JobChain]:
    """Create a `JobChain` with a local directory in `spill_directory`, and clean up on exit."""
    with tempfile.TemporaryDirectory(
        prefix=f"{PRIVATE_DIRECTORY_NAME}-", dir=spill_directory
    ) as directory:
        chain = JobChain(runner, Path(directory).absolute(), code_version)
        try:
            yield chain
        finally:
            try:
                chain.directory.clean_up()
            except (RunError, OSError) as error:
                log_warning(f"Could not remove the temporary files: {error}")
