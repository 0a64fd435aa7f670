import io

import pytest

from closedsets_core.errors import RunError
from mr_jobs.framework import block_job
from mr_jobs.framework.records import parse_records
from tests.support.echo_job import EchoJob


def run_mapper(lines, environment=None):
    job = EchoJob(["--mapper"]).sandbox(io.BytesIO(lines))
    job.parameters = {"seconds": 0.2, "output_format": None}
    job.environment = environment or {}
    job.execute()
    return job


def test_a_silent_task_reports_its_status(monkeypatch):
    monkeypatch.setattr(block_job, "HEARTBEAT_SECONDS", 0.01)
    assert b"reporter:status:" in run_mapper(b"sleep\n").stderr.getvalue()


def test_a_task_that_rejects_its_input_still_reads_all_of_it():
    job = run_mapper(b"reject\n1\n")
    assert not job.stdin.read()
    assert job.stderr.getvalue() == b"reporter:counter:closedsets,errors,1\n"


def test_an_unexpected_error_is_retried_and_the_last_attempt_reports_it():
    def run_attempt(attempt):
        attempt_id = f"attempt_1_0001_m_000000_{attempt}"
        environment = {"mapreduce_task_attempt_id": attempt_id, "mapreduce_map_maxattempts": "3"}
        return run_mapper(b"crash\n", environment)

    with pytest.raises(ZeroDivisionError):
        run_attempt(1)
    with pytest.raises(RunError, match=r"echo job failed \(ZeroDivisionError: on purpose\)"):
        list(parse_records(io.BytesIO(run_attempt(2).stdout.getvalue())))
