"""`-r inline` runs tasks in the driver's process, and `-r local` runs each in its own process."""

import os
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import IO

from closedsets_core.errors import RunError
from closedsets_core.progress import Progress
from closedsets_core.runtime.memory_budget import InlineRunnerShares
from closedsets_core.runtime.resources import Resources
from mr_jobs.filesystems.base import open_chunks
from mr_jobs.framework.block_job import DRIVER_PID_VARIABLE
from mr_jobs.framework.mrjob_adapter import InlineAdapter, LocalAdapter
from mr_jobs.framework.runner import RunnerOptions
from mr_jobs.runners.bundle import TASK_PRELUDE
from mr_jobs.runners.extents import Extent, read_extents
from mr_jobs.runners.simulation import SimulationRunner, TaskReport, TaskSpec


class InlineRunner(SimulationRunner):
    _adapter_class = InlineAdapter
    # Tasks run one at a time, so the process's CPU time measures each.
    _read_clock = staticmethod(time.process_time)

    def __init__(self, options: RunnerOptions, progress: Progress, resources: Resources) -> None:
        super().__init__(options, progress, resources)
        self._task_resources = resources.share(InlineRunnerShares.TASK)

    def _run_tasks(
        self, run_task: Callable[[TaskSpec], TaskReport], tasks: list[TaskSpec]
    ) -> list[TaskReport]:
        return [run_task(task) for task in tasks]

    def _execute_task(self, task: TaskSpec, output: IO[bytes], log: IO[bytes]) -> int:
        # mrjob would replace the whole process's streams, environment and working directory.
        job = task.job.job_class(task.adapter.get_task_arguments(task.phase))
        job.environment, job.inline_resources = task.get_variables(), self._task_resources
        with open_chunks(read_extents(task.inputs)) as inputs:
            job.sandbox(inputs, output, log).execute()
        return 0


class LocalRunner(SimulationRunner):
    _adapter_class = LocalAdapter

    def __init__(self, options: RunnerOptions, progress: Progress, resources: Resources) -> None:
        super().__init__(options, progress, resources)
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._is_stopping = False
        self._lock = threading.Lock()

    def _run_tasks(
        self, run_task: Callable[[TaskSpec], TaskReport], tasks: list[TaskSpec]
    ) -> list[TaskReport]:
        self._is_stopping = False
        pool = ThreadPoolExecutor(self.slot_count)
        try:
            futures = [pool.submit(run_task, task) for task in tasks]
            for future in as_completed(futures):
                future.result()
            return [future.result() for future in futures]
        except BaseException:
            with self._lock:
                self._is_stopping = True
                for process in self._processes:
                    process.kill()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _execute_task(self, task: TaskSpec, output: IO[bytes], log: IO[bytes]) -> int:
        assert isinstance(task.adapter, LocalAdapter)
        environment = task.adapter.get_task_environment() | task.get_variables()
        with self._lock:
            if self._is_stopping:
                raise RunError("The run was stopped.")
            process = subprocess.Popen(
                task.adapter.get_task_command(task.phase, TASK_PRELUDE),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=log,
                cwd=task.working_directory,
                env=environment | {DRIVER_PID_VARIABLE: str(os.getpid())},
                # Ctrl-C then reaches only the driver, which kills the tasks itself.
                start_new_session=True,
            )
            self._processes.add(process)
        try:
            _write_input(process, task.inputs)
        finally:
            with self._lock:
                self._processes.remove(process)
        return process.returncode


def _write_input(process: subprocess.Popen[bytes], inputs: list[Extent]) -> None:
    """Pipe `inputs` to `process` and wait for it. Its exit status explains a broken pipe."""
    assert process.stdin
    try:
        with suppress(BrokenPipeError), process.stdin:
            for chunk in read_extents(inputs):
                process.stdin.write(chunk)
    finally:
        process.wait()
