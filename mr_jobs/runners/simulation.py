"""The base class of the runners that simulate MapReduce on this machine."""

import os
import re
import shutil
import signal
import tempfile
import threading
import time
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from mrjob.parse import parse_mr_job_stderr

from closedsets_core.errors import Option, RunError
from closedsets_core.progress import Progress
from closedsets_core.runtime.resource_errors import to_resource_error
from closedsets_core.runtime.resources import KIB, Resources
from mr_jobs.filesystems.local import LocalFileSystem
from mr_jobs.filesystems.task import OUTPUT_DIRECTORY_VARIABLE
from mr_jobs.framework.block_job import (
    COUNTER_GROUP,
    ERRORS,
    INPUT_FILE_VARIABLE,
    parse_itemset_count,
)
from mr_jobs.framework.mrjob_adapter import (
    SimulationAdapter,
    create_adapter,
    get_setting,
    make_job_arguments,
)
from mr_jobs.framework.records import raise_first_error
from mr_jobs.framework.runner import SHUFFLED_BYTES, JobReport, JobSpec, Runner, RunnerOptions
from mr_jobs.runners.extents import Extent, check_sizes, shuffle_records, split_files

_LOG_POLL_SECONDS = 0.5


class TaskSpec(NamedTuple):
    job: JobSpec
    adapter: SimulationAdapter
    phase: str  # "mapper" or "reducer"
    inputs: list[Extent]
    output_path: Path
    working_directory: Path

    def get_variables(self) -> dict[str, str]:
        """Return the environment variables that Hadoop Streaming would set."""
        return {
            INPUT_FILE_VARIABLE: self.inputs[0].path if self.inputs else "",
            OUTPUT_DIRECTORY_VARIABLE: self.job.output_uri,
        }


class TaskReport(NamedTuple):
    seconds: float
    counters: Counter[str]


class SimulationRunner(Runner):
    """Runs `resources.threads` tasks at a time, each with `resources.memory`."""

    slot_count: int
    _adapter_class: type[SimulationAdapter]
    _read_clock = staticmethod(time.perf_counter)

    def __init__(self, options: RunnerOptions, progress: Progress, resources: Resources) -> None:
        super().__init__(options, progress)
        self.file_system = LocalFileSystem()
        self.slot_count = resources.threads
        self.task_memory = resources.memory
        configured = get_setting(create_adapter(self._adapter_class, options), "local_tmp_dir")
        root = configured or resources.spill_directory or tempfile.gettempdir()
        self.temporary_root = os.path.abspath(root)

    def run_job(self, job: JobSpec) -> JobReport:
        reports = []
        arguments = make_job_arguments(job, self.task_memory)
        adapter = create_adapter(self._adapter_class, self.options, **arguments)
        adapter.run_step = lambda: reports.append(self._run_step(job, adapter))
        adapter.run()
        return reports[0]

    @abstractmethod
    def _run_tasks(
        self, run_task: Callable[[TaskSpec], TaskReport], tasks: list[TaskSpec]
    ) -> list[TaskReport]:
        """Return `run_task(task)` for each of `tasks`."""

    @abstractmethod
    def _execute_task(self, task: TaskSpec, output: IO[bytes], log: IO[bytes]) -> int:
        """Run `task` with the streams `output` and `log`, and return its exit status."""

    def _run_step(self, job: JobSpec, adapter: SimulationAdapter) -> JobReport:
        check_sizes(job.inputs.files)
        output_directory = Path(job.output_uri)
        output_directory.mkdir(parents=True)
        (temporary := output_directory / "_temporary").mkdir()

        def run_phase(phase: str, inputs: list[list[Extent]], directory: Path) -> list[TaskReport]:
            tasks = [
                TaskSpec(job, adapter, phase, extents, directory / f"part-{index:05d}", temporary)
                for index, extents in enumerate(inputs)
            ]
            percent = (100 if job.job_class.HAS_IDENTITY_MAPPER else 50) / len(tasks)
            if job.job_class.REPORTS_ITEMSETS and phase == "reducer":
                # The count and the rate of itemsets show the user that a threshold is too low.
                self.progress.start_stage("Mining", unit=" itemsets")
                percent = 0
            return self._run_tasks(lambda task: self._run_task(task, percent), tasks)

        if job.job_class.HAS_IDENTITY_MAPPER:
            mappers, map_outputs = [], [file.uri for file in job.inputs.files]
        else:
            is_manifest = job.input_format == "manifest"
            split_bytes = 1 if is_manifest else job.inputs.size // job.mapper_count + 1
            splits = split_files(job.inputs.files, split_bytes, job.input_format == "records")
            mappers = run_phase("mapper", splits, temporary)
            map_outputs = sorted(map(str, temporary.glob("part-*")))
        counters = Counter({SHUFFLED_BYTES: sum(map(os.path.getsize, map_outputs))})
        # A reducer creates a Parquet part itself, and writes no lines.
        part_directory = temporary / "lines" if job.output_format == "parquet" else output_directory
        part_directory.mkdir(exist_ok=True)
        reducers = run_phase(
            "reducer", shuffle_records(map_outputs, job.reducer_count), part_directory
        )
        shutil.rmtree(temporary)
        (output_directory / "_SUCCESS").touch()
        for task in reducers:
            counters.update(task.counters)
        seconds = ([task.seconds for task in phase] for phase in (mappers, reducers))
        return JobReport(counters, *seconds)

    def _run_task(self, task: TaskSpec, percent: float) -> TaskReport:
        """Run `task`, raise its error if it has one, and advance the progress by `percent`."""
        start_time = self._read_clock()
        with open(task.output_path, "wb") as output, self._open_log(task.working_directory) as log:
            status = self._execute_task(task, output, log)
            log.seek(0)
            stderr_text = log.read()
        if status:
            task_name = f"A {task.phase} of the {task.job.job_class.NAME} job"
            raise _diagnose_failure(task_name, status, stderr_text)
        counters = Counter(parse_mr_job_stderr(stderr_text)["counters"].get(COUNTER_GROUP, {}))
        if counters[ERRORS]:
            with open(task.output_path, "rb") as lines:
                raise_first_error(lines)
        self.progress.advance(percent)
        return TaskReport(self._read_clock() - start_time, counters)

    @contextmanager
    def _open_log(self, directory: Path) -> Iterator[IO[bytes]]:
        """Open a file for a task's standard error. Its status lines advance the progress."""
        finished = threading.Event()

        def poll_log(log: IO[bytes]) -> None:
            itemset_count = 0
            while not finished.wait(_LOG_POLL_SECONDS):
                size = os.fstat(log.fileno()).st_size
                tail = os.pread(log.fileno(), KIB, max(0, size - KIB))
                increment = max(0, parse_itemset_count(tail) - itemset_count)
                self.progress.advance(increment)
                itemset_count += increment

        with tempfile.TemporaryFile(dir=directory, buffering=0) as log:
            thread = threading.Thread(target=poll_log, args=[log], daemon=True)
            thread.start()
            try:
                yield log
            finally:
                finished.set()
                thread.join()


def _diagnose_failure(task_name: str, status: int, stderr_text: bytes) -> RunError:
    if status < 0:
        return RunError(
            f"{task_name} was killed by a signal ({signal.strsignal(-status)}). "
            "If the system ran out of memory, run again with a lower ",
            Option("memory"),
            ".",
        )
    lines = [line for line in stderr_text.splitlines() if not line.startswith(b"reporter:")]
    reason = lines[-1].decode(errors="replace") if lines else f"exit status {status}"
    if match := re.match(r"OSError: \[Errno (\d+)\]", reason):
        code = int(match[1])
        if resource_error := to_resource_error(OSError(code, os.strerror(code))):
            return resource_error
    return RunError(f"{task_name} failed ({reason}). Remove the cause and run again.")
