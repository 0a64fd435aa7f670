"""A job for testing the runners. It sends each line to the reducer that the line names."""

import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

from closedsets_core.errors import InputError, Option
from closedsets_core.progress import Progress
from closedsets_core.runtime.resources import GIB, Resources
from mr_jobs.filesystems.base import FileInfo, FileSet
from mr_jobs.framework.block_job import INPUT_FILE_VARIABLE, BlockJob
from mr_jobs.framework.chain import JobData, open_chain
from mr_jobs.framework.records import RecordKey
from mr_jobs.framework.runner import RunnerOptions


class EchoJob(BlockJob):
    NAME = "echo"

    def map_blocks(self):
        for line in self.stdin:
            word = line.strip()
            if word == b"reject":
                path = self.environment.get(INPUT_FILE_VARIABLE)
                raise InputError("Pass ", Option("layout", "long"), ".", path=path, line=2)
            if word == b"crash":
                raise ZeroDivisionError("on purpose")
            if word == b"kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if word == b"sleep":
                time.sleep(self.parameters["seconds"])
            else:
                yield RecordKey("n", int(word), int(word)), word

    def reduce_blocks(self, records):
        for record in records:
            yield RecordKey("n", record.group), record.payload


@contextmanager
def run_echo_job(
    directory,
    words,
    create_runner,
    reducer_count=2,
    spill_directory=None,
    shuffle_bytes=0,
    **options,
):
    """Run the job on one line for each of `words`, and yield the chain and the job's output."""
    text = "".join(f"{word}\n" for word in words.split())
    path = Path(directory, "words [1].txt")
    source = JobData(FileSet([FileInfo(str(path), path.write_text(text))], []), text, "text")
    resources = Resources(GIB, 2, spill_directory)
    runner = create_runner(RunnerOptions("", **options), Progress(), resources)
    with open_chain(runner, spill_directory, "version 1") as chain:
        parameters = {"seconds": 60}
        output = chain.run_job(
            EchoJob, source, parameters, reducer_count, shuffle_bytes=shuffle_bytes
        )
        yield chain, output


if __name__ == "__main__":
    EchoJob.run()
