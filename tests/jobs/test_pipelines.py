"""Both pipelines as chains of jobs, on the inline and local runners."""

import bz2
import gzip
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import closedsets
from closedsets.cli.main import run_command
from closedsets_core.errors import InputError, RunError
from closedsets_core.runtime.resources import MIB
from closedsets_core.search.config import Tuning
from mr_jobs.engine import Destination, MapReduceEngine
from mr_jobs.framework.chain import JobChain
from mr_jobs.merge import MergeJob
from mr_jobs.runners.local import InlineRunner
from tests.support import brute_force
from tests.support.job_data import (
    format_baskets,
    generate_correlated_baskets,
    is_ordered_partition,
    read_expected_rows,
    write_documents,
)
from tests.support.sessions import open_test_session
from tests.support.tuning import mine_tuned, tunings

both_algorithms = pytest.mark.parametrize("algorithm", ["dci", "clopn"])
task_counts = st.fixed_dictionaries({"mappers": st.integers(1, 3), "reducers": st.integers(1, 4)})
filters = st.fixed_dictionaries(
    {},
    optional={
        "min_length": st.integers(1, 2),
        "max_length": st.integers(2, 5),
        "require": st.lists(st.integers(0, 3), max_size=2),
        "exclude": st.lists(st.integers(4, 8), max_size=2),
    },
)
few_examples = settings(max_examples=max(2, settings().max_examples // 10))
BASKETS = generate_correlated_baskets()
EXPECTED = brute_force.compute_expected(BASKETS, 3)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "bäskets [1]*.dat"
    path.write_bytes(format_baskets(BASKETS))
    return path


@pytest.fixture
def inline_jobs(monkeypatch):
    """The jobs that the inline runner has run."""
    jobs, run_job = [], InlineRunner.run_job
    monkeypatch.setattr(
        InlineRunner, "run_job", lambda self, job: jobs.append(job) or run_job(self, job)
    )
    return jobs


@both_algorithms
@pytest.mark.parametrize("kind", ["closed", "maximal", "frequent"])
@few_examples
@given(brute_force.basket_lists(), st.integers(1, 4), filters, tunings, task_counts, st.booleans())
def test_kinds_and_filters(algorithm, kind, baskets, min_count, filters, tuning, tasks, count):
    options = {"min_count": min_count, "kind": kind, **filters}
    expected = brute_force.compute_expected(baskets, **options)
    options |= {"algorithm": algorithm, "runner": "inline", "count": count, **tasks}
    assert mine_tuned(baskets, tuning, **options)[0] == (len(expected) if count else expected)


@both_algorithms
@pytest.mark.parametrize("kind", ["closed", "frequent"])
@settings(few_examples, max_examples=max(2, few_examples.max_examples // 2))
@given(brute_force.basket_lists(max_rows=8), st.integers(1, 30), filters, tunings, task_counts)
def test_top(algorithm, kind, baskets, top, filters, tuning, tasks):
    options = {"top": top, "kind": kind, **filters}
    actual, _ = mine_tuned(
        baskets, tuning, algorithm=algorithm, runner="inline", **options, **tasks
    )
    assert actual == brute_force.compute_expected(baskets, **options)


@both_algorithms
@pytest.mark.parametrize("runner", ["inline", "local"])
def test_the_merge_spills_and_drops_spurious_itemsets(algorithm, runner, path):
    tuning = Tuning(min_partitions=4, run_bytes=100, block_size=20)
    options = {"algorithm": algorithm, "runner": runner, "mappers": 2, "reducers": 2}
    actual, statistics = mine_tuned(path, tuning, min_support="2.5%", **options)
    assert actual == EXPECTED
    assert statistics.partitions >= 4
    assert statistics.merge_shards >= 2
    assert statistics.spurious > 0
    assert statistics.spilled_runs > 0


@both_algorithms
def test_a_pipeline_is_four_jobs_whose_tasks_read_plain_text(algorithm, path, inline_jobs):
    mine_tuned(path, min_count=3, algorithm=algorithm, runner="inline")
    assert [job.input_format for job in inline_jobs] == ["text", "text", "records", "records"]


def test_later_queries_share_the_runner_and_the_count(path, inline_jobs):
    with open_test_session(path, reusable=True, min_count=3, runner="inline") as (session, query):
        for min_count in (3, 9, 2):
            result = closedsets.Result(session.mine(type(query)(min_count)))
            assert [row[:2] for row in result] == brute_force.compute_expected(BASKETS, min_count)
    assert [job.job_class.NAME for job in inline_jobs].count("count_flist") == 2
    assert len({Path(job.output_uri).parent for job in inline_jobs}) == 1


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("a.gz", lambda text: gzip.compress(text[:99]) + gzip.compress(text[99:])),
        ("a.bz2", lambda text: bz2.compress(text[:99]) + bz2.compress(text[99:])),
        ("a.dat", gzip.compress),
        ("a.dat", lambda text: text.decode().encode("utf-16")),
        ("a.dat", lambda text: text.decode().encode("utf-8-sig")),
        ("a.dat", lambda text: text.replace(b"\n", b"\r")),
        ("a.dat", lambda text: text.replace(b"\n", b"\r\n\r\n").rstrip()),
    ],
)
def test_files_are_read_as_without_a_runner(name, encode, tmp_path):
    (tmp_path / name).write_bytes(encode(format_baskets(BASKETS)))
    assert mine_tuned(tmp_path / name, min_count=3, runner="inline", mappers=3)[0] == EXPECTED


def test_parts_without_a_final_line_break_stay_separate(tmp_path):
    for name, text in {"a": "x y", "b": "z", "c": "", "_SUCCESS": "w"}.items():
        (tmp_path / name).write_text(text)
    actual, _ = mine_tuned(tmp_path, min_count=1, runner="inline", mappers=1)
    assert actual == [(("x", "y"), 1), (("z",), 1)]


def test_binary_data_after_the_head_is_rejected_with_its_path(tmp_path):
    (tmp_path / "a.dat").write_bytes(b"1 2\n" * MIB + b"\0\n")
    with pytest.raises(InputError, match="binary data") as raised:
        mine_tuned(tmp_path / "a.dat", min_count=1, runner="inline")
    assert raised.value.path == str(tmp_path / "a.dat")


@pytest.mark.parametrize("modify", [lambda text: text.replace(b"a", b"b"), lambda text: b""])
def test_input_that_changes_between_scans_is_an_error(modify, path, tmp_path, monkeypatch):
    mine_partitions = MapReduceEngine.mine_partitions

    def modify_and_mine(*arguments):
        path.write_bytes(modify(path.read_bytes()))
        return mine_partitions(*arguments)

    monkeypatch.setattr(MapReduceEngine, "mine_partitions", modify_and_mine)
    with pytest.raises(RunError, match="changed"):
        mine_tuned(path, min_count=3, runner="inline", mappers=2, work_dir=tmp_path / "work")
    assert not list((tmp_path / "work").rglob("partition_statistics-*"))


def test_a_run_resumes_after_its_last_completed_job(path, tmp_path, inline_jobs, monkeypatch):
    def interrupt(*_):
        signal.default_int_handler(signal.SIGINT, None)

    options = {"min_count": 3, "runner": "inline", "work_dir": tmp_path / "work"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(MergeJob, "reduce_blocks", interrupt)
        mine_tuned(path, **options)
    inline_jobs.clear()
    assert mine_tuned(path, **options)[0] == EXPECTED
    assert [job.job_class.NAME for job in inline_jobs] == ["merge"]
    path.write_bytes(format_baskets(other_baskets := generate_correlated_baskets(1)))
    assert mine_tuned(path, **options)[0] == brute_force.compute_expected(other_baskets, 3)


def test_the_work_directory_may_hold_the_input_and_our_files_are_private(path, tmp_path):
    for min_count in 3, 9:
        actual, _ = mine_tuned(tmp_path, min_count=min_count, runner="inline", work_dir=tmp_path)
        assert actual == brute_force.compute_expected(BASKETS, min_count)
    (private_directory,) = set(tmp_path.iterdir()) - {path}
    assert not private_directory.stat().st_mode & 0o077


def corrupt_last_payload(data):
    index = data.rfind(b"\n#") - 9
    return data[:index] + (b"A" if data[index : index + 1] != b"A" else b"B") + data[index + 1 :]


@pytest.mark.parametrize("job_name", ["count_flist", "partition_statistics", "partition", "merge"])
@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: b"",
        lambda data: b"".join(data.splitlines(True)[:-2] + data.splitlines(True)[-1:]),
        lambda data: data.replace(b"\nb", b"\nd").replace(b"i0", b"i1", 1).replace(b"\nc", b"\nA"),
        lambda data: data.replace(b"\n", b"*", 1),
        corrupt_last_payload,
    ],
    ids=["emptied", "record lost", "key", "line break", "payload"],
)
def test_corruption_between_jobs_is_an_error(job_name, corrupt, path, monkeypatch):
    run_job = JobChain.run_job

    def run_and_corrupt(chain, job_class, *arguments, **keywords):
        output = run_job(chain, job_class, *arguments, **keywords)
        if job_name == job_class.NAME:
            part = Path(output.files.files[0].uri)
            part.write_bytes(corrupt(part.read_bytes()))
        return output

    monkeypatch.setattr(JobChain, "run_job", run_and_corrupt)
    with pytest.raises(RunError, match=r"corrupt|changed"):
        mine_tuned(path, min_count=3, runner="inline", reducers=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hdfs:///a", "--runner"),
        ("hdfs:///a -r local", "cannot access hdfs:///a. Use --runner hadoop"),
        ("gs://a/b -r local", "cannot access gs://a/b"),
        ("hdfs:///a PATH -r inline", "Some inputs"),
        ("PATH -o hdfs:///a", "--runner"),
        ("PATH -r inline -o hdfs:///a", "cannot access"),
        ("PATH -r inline --work-dir s3://a/b", "cannot access"),
        ("PATH -r hadoop -o hdfs:///a --count", "one number"),
        ("PATH -r inline --reducers 0", "--reducers must"),
        ("PATH -r local --jvm-heap 1G", "is for a cluster"),
        ("PATH -r hadoop --node-python 2.7", "3.11"),
        ("PATH -r hadoop --node-platform arm", "manylinux"),
        ("PATH --reducers 2", "requires --runner"),
    ],
)
def test_invalid_options_are_rejected_before_any_job(arguments, message, path, capsys, inline_jobs):
    arguments = [str(path) if argument == "PATH" else argument for argument in arguments.split()]
    assert run_command(["mine", *arguments, "--min-count", "1"]) == 2
    assert message in capsys.readouterr().err
    assert not inline_jobs


OUTPUT_QUERIES = [
    {"min_count": 3, "max_length": 4},
    {"min_count": 3, "kind": "maximal"},
    {"min_count": 9, "kind": "frequent"},
    {"top": 7},
    {"top": 7, "kind": "frequent", "min_length": 2},
    {"min_count": 999},
]


def write_on_cluster(path, directory, format_name, **options):
    destination = Destination(str(directory), format_name)
    options |= {"runner": "inline", "reducers": 3, "destination": destination}
    with (
        open_test_session(path, **options) as (session, query),
        session.open_stream(query) as stream,
    ):
        result_count = session.write_on_cluster(stream, query)
    assert (directory / "_SUCCESS").exists()
    return result_count, sorted(directory.glob("part-*"))


@pytest.mark.parametrize("options", OUTPUT_QUERIES)
def test_reducers_write_a_directory_of_sorted_parts(options, path, tmp_path):
    result_count, parts = write_on_cluster(path, tmp_path / "out", "jsonl", **options)
    rows = [map(json.loads, part.read_text().splitlines()) for part in parts]
    itemsets = [[(tuple(row["items"]), row["count"]) for row in part] for part in rows]
    expected = brute_force.compute_expected(BASKETS, **options)
    assert result_count == len(expected)
    assert is_ordered_partition(itemsets, expected)


@pytest.mark.parametrize("options", OUTPUT_QUERIES)
def test_a_reducer_writes_parquet_that_loads(options, path, tmp_path):
    result_count, [_] = write_on_cluster(path, tmp_path / "out", "parquet", **options)
    expected = brute_force.compute_expected(BASKETS, **options)
    assert result_count == len(expected)
    assert [row[:2] for row in closedsets.load(tmp_path / "out")] == expected


def test_labels_that_differ_in_case_get_a_warning(tmp_path, capsys):
    (tmp_path / "a.dat").write_text("Tea\ntea milk\n")
    assert run_command(["mine", str(tmp_path / "a.dat"), "--min-count", "1", "-r", "inline"]) == 0
    assert "differ only in case" in capsys.readouterr().err


def check_public_data(shared, tmp_path, name, min_count, *arguments):
    """Check the number of closed sets and their digest."""
    rows = read_expected_rows(shared, "fimi")
    (row,) = (row for row in rows if (row["data"], row["min_count"]) == (name, str(min_count)))
    source, output = shared / "data" / "fimi" / f"{name}.dat.gz", tmp_path / "closed.dat"
    if name == "documents-200k":
        source = write_documents(shared, tmp_path)
    arguments = ["mine", source, "--min-count", min_count, "-o", output, "-q", *arguments]
    assert run_command(list(map(str, arguments))) == 0
    printed = subprocess.check_output([sys.executable, shared / "fingerprint", output], text=True)
    assert printed.split() == [row["closed"], row["digest"]]


FAST_DATA = [("chess", 2557), ("mushroom", 813), ("retail", 89)]
SLOW_DATA = [("chess", 1918), ("mushroom", 163), ("connect", 47290), ("retail", 18)]
SLOW_DATA += [("T10I4D100K", 100), ("BMS-WebView-1", 36), ("documents-200k", 40000)]


@both_algorithms
@pytest.mark.parametrize(
    ("runner", "name", "min_count"),
    [
        *(("inline", *row) for row in FAST_DATA),
        *(pytest.param("inline", *row, marks=pytest.mark.slow) for row in SLOW_DATA),
        *(pytest.param("local", *row, marks=pytest.mark.slow) for row in FAST_DATA + SLOW_DATA),
    ],
)
def test_public_data(algorithm, runner, name, min_count, shared, tmp_path):
    arguments = ["-r", runner, "--algorithm", algorithm, "--reducers", 4]
    check_public_data(shared, tmp_path, name, min_count, *arguments)


@pytest.mark.parametrize(
    ("runner", "name", "min_count"),
    [
        ("inline", *FAST_DATA[0]),
        *(pytest.param("inline", *row, marks=pytest.mark.slow) for row in FAST_DATA[1:]),
        *(pytest.param("local", *row, marks=pytest.mark.slow) for row in FAST_DATA),
    ],
)
def test_public_data_by_gcds_alone(runner, name, min_count, shared, tmp_path):
    check_public_data(
        shared, tmp_path, name, min_count, "-r", runner, "--gcd-only", "--reducers", 4
    )
