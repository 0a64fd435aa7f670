"""The benchmarks' measuring and checking functions."""

import sys

import pytest

from scripts.bench import generators
from scripts.bench.measure import (
    MIB,
    BenchmarkError,
    LimitExceededError,
    Measurement,
    measure_alternately,
    run_command,
)
from scripts.bench.workloads import Bench, Workload, count_itemsets

ALLOCATE_AND_SLEEP = "import time; buffer = b'x' * (100 << 20); time.sleep({})"


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "data", tmp_path, None, False, tmp_path)


def test_memory_cap_applies_to_the_sum_of_child_processes():
    script = 'for i in 1 2 3; do "$0" -c "$1" & done; wait'
    with pytest.raises(LimitExceededError, match="250 MiB"):
        run_command(
            ["sh", "-c", script, sys.executable, ALLOCATE_AND_SLEEP.format(30)],
            memory_cap=250 * MIB,
        )


def test_peak_excludes_the_measuring_process():
    buffer = b"x" * (300 * MIB)
    assert (
        100 * MIB
        < run_command([sys.executable, "-c", ALLOCATE_AND_SLEEP.format(0.3)]).peak_bytes
        < len(buffer)
    )


def test_timeout_kills_the_command():
    with pytest.raises(LimitExceededError, match=r"0\.1 s"):
        run_command(["sleep", 30], timeout=0.1)


def test_failed_command_raises_with_its_stderr():
    with pytest.raises(BenchmarkError, match="simulated failure"):
        run_command([sys.executable, "-c", "raise SystemExit('simulated failure')"])


def test_wrong_result_count_raises(bench):
    output = bench.scratch_directory / "out.dat"
    output.write_text(" (5)\n1 (4)\n1 2 (3)\n")
    assert count_itemsets(output) == 2
    with pytest.raises(BenchmarkError, match="expected 3, got 2"):
        bench.check_output(Workload("small", output, 3, 3, ""), output)


def test_generated_baskets_are_seeded_sets(bench):
    short, long = (
        generators.generate_dataset(bench, "clicks", rows).read_text() for rows in (50, 500)
    )
    assert long.startswith(short)
    baskets = [line.split() for line in long.splitlines()]
    assert len(baskets) == 500
    assert all(0 < len(basket) == len(set(basket)) for basket in baskets)


def test_alternating_measurement_interleaves_and_keeps_each_fastest_run():
    calls, durations = [], iter([3, 1, 2, 5])

    def measure(name):
        calls.append(name)
        return Measurement(next(durations), 0, len(calls), "", "")

    runs = measure_alternately(lambda: measure("a"), lambda: measure("b"), max_runs=2)
    assert calls == ["a", "b", "a", "b"]
    assert [(run.seconds, run.peak_bytes) for run in runs] == [(2, 3), (1, 4)]
