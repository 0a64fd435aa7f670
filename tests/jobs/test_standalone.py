"""Each job as a program of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mr_jobs.count_flist import CountFListJob
from mr_jobs.gcd_reduce import GcdReduceJob
from mr_jobs.merge import MergeJob
from mr_jobs.partition import PartitionJob
from mr_jobs.partition_statistics import PartitionStatisticsJob
from mr_jobs.prime_encode import PrimeEncodeJob
from tests.support import brute_force
from tests.support.job_data import format_baskets, generate_correlated_baskets

ROOT = Path(__file__).parents[2]
BASKETS = generate_correlated_baskets()


def run_alone(job_class, *arguments):
    job = job_class(list(map(str, arguments))).sandbox()
    try:
        job.execute()
    except SystemExit as error:
        return error.code, job.stderr.getvalue().decode()
    return 0, job.stdout.getvalue().decode()


@pytest.fixture
def flist_directory(tmp_path):
    (tmp_path / "a.dat").write_bytes(format_baskets(BASKETS))
    arguments = tmp_path / "a.dat", "--min-support", "2.5%", "-o", tmp_path / "flist"
    assert run_alone(CountFListJob, *arguments) == (0, "")
    return tmp_path / "flist"


def test_the_count_job_prints_the_flist():
    command = [sys.executable, "-m", "mr_jobs.count_flist", "examples/groceries.dat"]
    printed = subprocess.check_output(
        [*command, "--min-count", "5", "-r", "local"], cwd=ROOT, text=True
    )
    labels = (ROOT / "examples" / "groceries.dat").read_text().split()
    counts = sorted((-labels.count(label), label) for label in set(labels))
    expected = [
        f"{rank}\t{label}\t{-count}" for rank, (count, label) in enumerate(counts) if count <= -5
    ]
    assert printed.splitlines() == ["rank\titem\tcount", *expected]


def test_the_documented_commands_print_what_the_page_shows(tmp_path):
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs" / "jobs.md").read_text(), re.DOTALL)
    examples = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks), re.MULTILINE)
    assert len(examples) == 10
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    for command, expected in examples:
        printed = subprocess.check_output(
            command, shell=True, cwd=tmp_path, env=environment, stderr=subprocess.STDOUT, text=True
        )
        assert printed == expected


@pytest.mark.parametrize("kind", ["closed", "maximal"])
@pytest.mark.parametrize(
    ("encode_job", "mine_job", "switches"),
    [
        (PartitionStatisticsJob, PartitionJob, []),
        (PrimeEncodeJob, GcdReduceJob, []),
        (PrimeEncodeJob, GcdReduceJob, ["--gcd-only"]),
    ],
)
def test_each_job_takes_the_previous_output(
    encode_job, mine_job, switches, kind, flist_directory, tmp_path
):
    encoded, local = tmp_path / "encoded", tmp_path / "local"
    assert run_alone(encode_job, flist_directory, "--kind", kind, "-o", encoded) == (0, "")
    status, printed = run_alone(
        mine_job, encoded, "--partitions", 3, "-o", local, "--cat-output", *switches
    )
    assert status == 0
    status, merged = run_alone(MergeJob, local)
    rows = [line.split("\t") for line in merged.splitlines()[1:]]
    actual = [(tuple(sorted(items.split())), int(count)) for count, items in rows]
    expected = brute_force.compute_expected(BASKETS, 3, kind=kind)
    assert sorted(actual) == sorted((tuple(sorted(items)), count) for items, count in expected)
    assert set(merged.splitlines()) < set(printed.splitlines())


def test_a_long_table_is_read_with_the_input_options(tmp_path):
    (tmp_path / "a.csv").write_text("order,item\n1,tea\n2,tea\n1,jam\n")
    switches = "--basket", "order", "--item", "item", "--min-count", 1, "-o", tmp_path / "flist"
    assert run_alone(CountFListJob, tmp_path / "a.csv", *switches)[0] == 0
    lines = run_alone(PrimeEncodeJob, tmp_path / "flist")[1].splitlines()
    assert sorted(lines[1:]) == ["2\t1\ttea=2", "6\t1\ttea=2 jam=3"]


@pytest.mark.parametrize(
    ("job_class", "arguments", "message"),
    [
        (CountFListJob, "a.dat", "--min-count or --min-support"),
        (CountFListJob, "missing.dat --min-count 1", "no such file"),
        (CountFListJob, "a.dat --min-count 0", "--min-count must be"),
        (CountFListJob, "a.dat --min-count 1 -o flist", "already exists"),
        (CountFListJob, "a.dat --min-count 1 -r spark", "--runner must be"),
        (CountFListJob, "--mapper", "A task needs a driver"),
        (PrimeEncodeJob, "a.dat", "output directory of count_flist"),
        (MergeJob, "flist", "output directory of partition or gcd_reduce"),
    ],
)
def test_invalid_input_exits_with_status_2(
    job_class, arguments, message, flist_directory, monkeypatch
):
    monkeypatch.chdir(flist_directory.parent)
    status, stderr_text = run_alone(job_class, *arguments.split())
    assert status == 2
    assert message in stderr_text


def test_input_that_changed_after_the_count_is_rejected(flist_directory, tmp_path):
    (tmp_path / "a.dat").write_bytes(format_baskets(generate_correlated_baskets(1)))
    status, stderr_text = run_alone(PrimeEncodeJob, flist_directory)
    assert (status, "changed" in stderr_text) == (2, True)
