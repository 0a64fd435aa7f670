"""The base class of all jobs: bulk input and output, heartbeats, counters and error reporting."""

import json
import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NoReturn, TypeAlias

import psutil
from mrjob.job import MRJob
from mrjob.step import MRStep
from zlib_ng.zlib_ng import crc32

from closedsets_core.errors import ClosedSetsError, RunError
from closedsets_core.runtime.resources import MIB, Resources
from closedsets_core.runtime.serialization import serialize_block
from mr_jobs.framework.records import (
    COUNTERS_TAG,
    Record,
    RecordKey,
    format_counters,
    format_error,
    format_record,
    parse_record,
    parse_records,
)

# Keyed blocks or payloads, or lines of the final text output.
TaskOutput: TypeAlias = Iterator[tuple[RecordKey, Any] | bytes]

COUNTER_GROUP = "closedsets"
ERRORS = "errors"
# The total size of the reducers' output.
OUTPUT_BYTES = "output bytes"
# The sum of 1 + CRC-32 over the records that mappers sent, and that reducers received.
SENT_CHECKSUM, RECEIVED_CHECKSUM = "sent checksum", "received checksum"

HEARTBEAT_SECONDS = 2
# The driver's process id, for tasks on its machine.
DRIVER_PID_VARIABLE = "CLOSEDSETS_DRIVER"
# Hadoop Streaming sets this to the file of a mapper's split.
INPUT_FILE_VARIABLE = "mapreduce_map_input_file"


def parse_itemset_count(log: bytes) -> int:
    """Return the number of itemsets that a task last reported in its standard error, `log`."""
    return max(map(int, re.findall(rb"reporter:status:(\d+) itemsets", log)), default=0)


class BlockJob(MRJob):
    """A job of one step, whose mapper and reducer each iterate over all their input.

    A mapper's output must depend only on its input and `parameters`. After a node is lost, some
    reducers keep the output of one attempt and the others fetch that of the next.
    """

    NAME: ClassVar[str]
    # Whether mappers pass on the previous job's records unchanged, without starting Python.
    HAS_IDENTITY_MAPPER: ClassVar[bool] = False
    # Whether reducers update `itemset_count`, which the progress bar then shows.
    REPORTS_ITEMSETS: ClassVar[bool] = False

    def __init__(self, args: list[str] | None = None) -> None:
        super().__init__(args)
        self.counters: Counter[str] = Counter()
        self.itemset_count = 0
        # The inline runner replaces these two, because its tasks share the driver's process.
        self.environment: Mapping[str, str] = os.environ
        self.inline_resources: Resources | None = None

    @classmethod
    def run(cls) -> NoReturn:
        """Run as the main program, and exit without the cost of finalizing the interpreter."""
        super().run()
        sys.stderr.flush()
        os._exit(0)

    def map_blocks(self) -> TaskOutput:
        """Yield the records for this mapper's split, which is on `stdin`."""
        raise NotImplementedError

    def reduce_blocks(self, records: Iterator[Record]) -> TaskOutput:
        """Yield the output for this reducer's `records`, which are sorted by tag and group."""
        raise NotImplementedError

    def configure_args(self) -> None:
        super().configure_args()
        self.add_file_arg("--parameter-file", help="set by the driver for each task")
        self.add_passthru_arg("--task-memory", type=int, help="set by the driver for each task")

    def steps(self) -> list[MRStep]:
        if self.HAS_IDENTITY_MAPPER:
            return [MRStep(mapper_cmd="cat", reducer=self.reduce_blocks)]
        return [MRStep(mapper=self.map_blocks, reducer=self.reduce_blocks)]

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The job parameters, which are the same for all tasks and attempts."""
        return json.loads(Path(self.options.parameter_file).read_bytes())

    def iter_input_records(self) -> Iterator[Record]:
        """Yield the records of this mapper's split."""
        return parse_records(self.stdin)

    def run_mapper(self, step_num: int = 0) -> None:
        with self._send_heartbeats():
            self._write_output(self._iter_mapper_output)
            self.stdout.write(format_counters(self.counters))
            self.stdout.flush()
        # Reducer 0 reports the mappers' counters. This one lets a local runner stop early.
        if self.counters[ERRORS]:
            self.increment_counter(COUNTER_GROUP, ERRORS)

    def run_reducer(self, step_num: int = 0) -> None:
        with self._send_heartbeats():
            output_bytes = self._write_output(self._iter_reducer_output)
            if not self.parameters["output_format"]:
                # For runners that cannot read Hadoop's counters.
                output_bytes += self.stdout.write(format_counters(self.counters))
            self.stdout.flush()
        for name, amount in {**self.counters, OUTPUT_BYTES: output_bytes}.items():
            self.increment_counter(COUNTER_GROUP, name, amount)

    def _iter_mapper_output(self) -> TaskOutput:
        self.counters[SENT_CHECKSUM] = 0
        for output in self.map_blocks():
            assert not isinstance(output, bytes)
            key, content = output
            payload = content if isinstance(content, bytes) else serialize_block(content)
            self.counters[SENT_CHECKSUM] += 1 + crc32(payload, key.group)
            yield key, payload

    def _iter_reducer_output(self) -> TaskOutput:
        def iter_records() -> Iterator[Record]:
            for record in map(parse_record, self.stdin):
                if record.tag != COUNTERS_TAG:
                    self.counters[RECEIVED_CHECKSUM] += 1 + crc32(record.payload, record.group)
                    yield record
                elif not self.HAS_IDENTITY_MAPPER:
                    self.counters.update(record.load_counters())

        records = iter_records()
        yield from self.reduce_blocks(records)
        for _ in records:
            pass

    def _write_output(self, iter_output: Callable[[], TaskOutput]) -> int:
        """Write the task's output, or an error record if it fails. Return the byte count.

        Hadoop retries a task that exits with an error, and shows the driver only its exit status.
        So an error that a retry cannot fix becomes a record, and the task succeeds.
        """
        byte_count = 0
        try:
            for output in iter_output():
                line = output if isinstance(output, bytes) else format_record(*output)
                byte_count += self.stdout.write(line)
        except Exception as error:
            is_expected = isinstance(error, ClosedSetsError)
            if self.parameters["output_format"] or not (is_expected or self._is_last_attempt()):
                raise
            byte_count += self.stdout.write(format_error(self._convert_error(error)))
            self.counters[ERRORS] += 1
        # Hadoop fails a task that does not read all its input.
        while self.stdin.read(MIB):
            pass
        return byte_count

    def _convert_error(self, error: Exception) -> ClosedSetsError:
        if isinstance(error, ClosedSetsError):
            return error
        reason = " ".join(line.strip() for line in str(error).splitlines()[:2])
        return RunError(
            f"Every attempt of a task of the {self.NAME} job failed ({type(error).__name__}: "
            f"{reason}). Remove the cause and run again."
        )

    def _is_last_attempt(self) -> bool:
        """Return whether the task runs on Hadoop, and would not be retried after a failure."""
        attempt_id = self.environment.get("mapreduce_task_attempt_id")
        phase = "map" if self.options.run_mapper else "reduce"
        max_attempts = int(self.environment.get(f"mapreduce_{phase}_maxattempts", 4))
        return attempt_id is not None and int(attempt_id.rpartition("_")[2]) + 1 >= max_attempts

    @contextmanager
    def _send_heartbeats(self) -> Iterator[None]:
        """Report a status, since Hadoop kills a silent task. Exit if a local driver has died."""
        driver_pid = self.environment.get(DRIVER_PID_VARIABLE)
        finished = threading.Event()

        def report_status() -> None:
            while not finished.wait(HEARTBEAT_SECONDS):
                if driver_pid and not psutil.pid_exists(int(driver_pid)):
                    os._exit(1)
                self.set_status(
                    f"{self.itemset_count} itemsets" if self.itemset_count else self.NAME
                )

        thread = threading.Thread(target=report_status, daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()
