"""After a node is lost, reducers mix two attempts of a map task, so attempts must be identical."""

import io
import os
import random
import subprocess

import pytest

from closedsets_core.errors import RunError
from closedsets_core.runtime.resources import MIB
from mr_jobs.framework import pipeline_job
from mr_jobs.framework.mrjob_adapter import LocalAdapter, create_adapter, make_job_arguments
from mr_jobs.runners import simulation
from mr_jobs.runners.extents import read_extents
from mr_jobs.runners.local import InlineRunner
from tests.support.remote_files import serve_remote_files
from tests.support.tuning import mine_tuned

OPTIONS = {"min_count": 1500, "runner": "inline", "mappers": 1, "reducers": 4}
# Each attempt's memory limit and resident size.
ATTEMPT_MEMORY = [
    (150 * MIB, 40 * MIB),
    (200 * MIB, 93 * MIB),
    (200 * MIB, 95 * MIB),
    (4096 * MIB, 0),
]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Inputs of many blocks: as baskets, and as a long table."""
    generator, directory = random.Random(1), tmp_path_factory.mktemp("input")
    baskets = [generator.sample(range(40), generator.randint(1, 12)) for _ in range(40_000)]
    lines = (" ".join(map(str, [*basket, 100 + index])) for index, basket in enumerate(baskets))
    (directory / "baskets.dat").write_text("\n".join(lines))
    rows = (f"{index},item{item}\n" for index, basket in enumerate(baskets) for item in basket)
    (directory / "long.csv").write_text("order,item\n" + "".join(rows))
    return directory


def rerun_in_process(task, memory_limit, resident_bytes, monkeypatch):
    arguments = [*task.adapter.get_task_arguments("mapper"), f"--task-memory={memory_limit}"]
    job = task.job.job_class(arguments).sandbox(io.BytesIO(b"".join(read_extents(task.inputs))))
    job.environment = task.get_variables()
    with monkeypatch.context() as patch:
        patch.setattr(pipeline_job, "get_resident_bytes", lambda: resident_bytes)
        job.execute()
    return job.stdout.getvalue()


def rerun_in_subprocess(task, options):
    adapter = create_adapter(LocalAdapter, options, **make_job_arguments(task.job, 300 * MIB))
    environment = adapter.get_task_environment() | {"PYTHONHASHSEED": str(os.getpid())}
    command, content = adapter.get_task_command("mapper", ""), b"".join(read_extents(task.inputs))
    return subprocess.run(command, input=content, env=environment, stdout=subprocess.PIPE).stdout


@pytest.mark.parametrize("task_memory", [150 * MIB, 200 * MIB])
@pytest.mark.parametrize(
    ("name", "options", "expected_jobs"),
    [
        ("baskets.dat", {}, ["count_flist", "partition_statistics", "partition"]),
        (
            "long.csv",
            {"algorithm": "clopn", "basket": "order", "item": "item"},
            ["group_baskets", "count_flist", "prime_encode", "gcd_reduce"],
        ),
    ],
)
def test_every_attempt_of_a_mapper_writes_the_same_bytes(
    name, options, expected_jobs, task_memory, directory, monkeypatch
):
    run_task, job_names = InlineRunner._run_task, []

    def run_several_attempts(runner, task, percent):
        report = run_task(runner, task, percent)
        if task.phase == "mapper":
            job_names.append(task.job.job_class.NAME)
            expected = task.output_path.read_bytes()
            for memory in ATTEMPT_MEMORY:
                assert rerun_in_process(task, *memory, monkeypatch) == expected
            if task_memory == 200 * MIB:
                assert rerun_in_subprocess(task, runner.options) == expected
        return report

    monkeypatch.setattr(InlineRunner, "_run_task", run_several_attempts)
    uri = serve_remote_files(directory, monkeypatch, task_memory)
    actual, _ = mine_tuned(f"{uri}/{name}", **OPTIONS, **options)
    assert job_names == expected_jobs
    assert actual == mine_tuned(directory / name, min_count=1500, **options)[0]


@pytest.mark.parametrize("job_index", range(3))
@pytest.mark.parametrize("copies", [0, 2])
def test_the_driver_detects_a_lost_or_repeated_record(job_index, copies, directory, monkeypatch):
    shuffle_records, calls = simulation.shuffle_records, []

    def shuffle_with_fault(paths, reducer_count):
        inputs = shuffle_records(paths, reducer_count)
        if len(calls) == job_index:
            extents = max(inputs, key=lambda extents: extents[-1].size if extents else 0)
            extents[-1:] *= copies
        calls.append(paths)
        return inputs

    monkeypatch.setattr(simulation, "shuffle_records", shuffle_with_fault)
    with pytest.raises(RunError, match="did not receive each record exactly once"):
        mine_tuned(directory / "baskets.dat", **OPTIONS)
