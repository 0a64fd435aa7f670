"""The inline and local runners and the job chain, with a job that mines nothing."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from closedsets_core.errors import InputError, RunError, format_flags
from mr_jobs.runners.local import InlineRunner, LocalRunner
from tests.support.echo_job import EchoJob, run_echo_job

both_runners = pytest.mark.parametrize("runner", [InlineRunner, LocalRunner])


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path, monkeypatch):
    directory = tmp_path / "tmp é [1]* #,'"
    directory.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(directory))
    return directory


def read_parts(chain, output):
    def read_payloads(file):
        with chain.open_records([file]) as records:
            return [int(record.payload) for record in records]

    return [read_payloads(file) for file in output.files.files]


@both_runners
def test_task_counts_are_honored_and_no_file_remains(runner, tmp_path, temporary_directory):
    with run_echo_job(tmp_path, "4 0 1 3 6 1 7 9 3", runner, 3, mappers=2) as (chain, output):
        assert read_parts(chain, output) == [[0, 3, 3, 6, 9], [1, 1, 4, 7], []]
        assert len(chain.reports[0][1].mapper_seconds) == 2
        assert all(not path.stat().st_mode & 0o077 for path in temporary_directory.iterdir())
    assert not list(temporary_directory.iterdir())


@pytest.mark.parametrize(("shuffle_bytes", "mapper_count"), [(0, 1), (300 << 20, 3)])
def test_on_a_cluster_the_mapper_count_follows_the_shuffle(shuffle_bytes, mapper_count, tmp_path):
    def create_runner(*arguments):
        runner = InlineRunner(*arguments)
        runner.slot_count = None
        return runner

    with run_echo_job(tmp_path, "1 " * 99, create_runner, shuffle_bytes=shuffle_bytes) as (
        chain,
        _,
    ):
        assert len(chain.reports[0][1].mapper_seconds) == mapper_count


@both_runners
def test_the_shuffle_uses_the_spill_directory(runner, tmp_path, temporary_directory):
    (spill_directory := tmp_path / "on disk").mkdir()
    with run_echo_job(tmp_path, "1", runner, 1, spill_directory):
        assert list(spill_directory.rglob("part-*"))
        assert not list(temporary_directory.iterdir())


@both_runners
def test_an_input_error_in_a_task_reaches_the_driver(runner, tmp_path, temporary_directory):
    with pytest.raises(InputError) as raised, run_echo_job(tmp_path, "1 reject 2", runner):
        pass
    expected = f"{tmp_path}/words [1].txt, line 2: Pass --layout long."
    assert raised.value.render(format_flags) == expected
    assert not list(temporary_directory.iterdir())


@pytest.mark.parametrize(
    ("word", "message"),
    [("crash", "ZeroDivisionError: on purpose"), ("kill", "killed by a signal")],
)
def test_a_failed_task_stops_the_others(word, message, tmp_path):
    children = psutil.Process().children()
    with (
        pytest.raises(RunError, match=message),
        run_echo_job(tmp_path, f"sleep {word}", LocalRunner, mappers=9),
    ):
        pass
    assert psutil.Process().children() == children


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_no_task_outlives_its_driver(signal_number, tmp_path, temporary_directory):
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from mr_jobs.runners.local import LocalRunner\n"
        "from tests.support.echo_job import run_echo_job\n"
        "run_echo_job('.', 'sleep', LocalRunner).__enter__()"
    )
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = os.environ | {"PYTHONPATH": path, "TMPDIR": str(temporary_directory)}
    command = [sys.executable, "-c", script]
    with psutil.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL) as driver:
        while not (
            tasks := [child for child in driver.children() if "--mapper" in child.cmdline()]
        ):
            assert driver.poll() is None
            time.sleep(0.02)
        driver.send_signal(signal_number)
    if signal_number == signal.SIGINT:
        assert not list(temporary_directory.iterdir())
    deadline = time.monotonic() + (0 if signal_number == signal.SIGINT else 30)
    while any(map(is_running, tasks)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_only_the_same_job_on_the_same_input_is_reused(tmp_path):
    def run_job(words, reducer_count=2):
        work_dir = str(tmp_path / "w*")
        with run_echo_job(tmp_path, words, InlineRunner, reducer_count, work_dir=work_dir) as run:
            return len(run[0].reports), read_parts(*run)

    assert run_job("1 2") == (1, [[2], [1]])
    assert run_job("1 2") == (0, [[2], [1]])
    assert run_job("1 4") == (1, [[4], [1]])
    assert run_job("1 2", reducer_count=1) == (1, [[1, 2]])
    for part in (tmp_path / "w*").rglob("part-00001"):
        part.write_bytes(b"")
    assert run_job("1 2") == (1, [[2], [1]])


def test_only_the_named_configuration_is_read(tmp_path, monkeypatch):
    conf = tmp_path / "mrjob.conf"
    conf.write_text(json.dumps({"runners": {"inline": {"local_tmp_dir": str(tmp_path / "t")}}}))
    monkeypatch.setenv("MRJOB_CONF", str(conf))
    with run_echo_job(tmp_path, "1", InlineRunner):
        assert not (tmp_path / "t").exists()
    with run_echo_job(tmp_path, "1", InlineRunner, conf=conf):
        assert list((tmp_path / "t").iterdir())


@pytest.mark.parametrize("text", [None, "runners: [", "[1]", "runners: {inline: 3}"])
def test_an_invalid_configuration_is_named(text, tmp_path):
    conf = tmp_path / "mrjob.conf"
    if text:
        conf.write_text(text)
    with (
        pytest.raises(InputError, match=r"mrjob\.conf is not"),
        run_echo_job(tmp_path, "1", InlineRunner, conf=conf),
    ):
        pass


def test_inline_tasks_do_not_modify_the_process(tmp_path, monkeypatch):
    states = []

    def record_state(job):
        states.append((os.getcwd(), sys.stdout, sys.stderr, dict(os.environ)))
        return iter(())

    record_state(None)
    monkeypatch.setattr(EchoJob, "map_blocks", record_state)
    with run_echo_job(tmp_path, "1", InlineRunner):
        assert states[1] == states[0]
