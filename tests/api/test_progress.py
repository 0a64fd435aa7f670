"""What standard error shows: in a log, on a terminal and in a notebook."""

import io
from contextlib import closing
from itertools import count

import pytest

import closedsets
from closedsets import progress
from mr_jobs.framework.runner import log_warning


class Terminal(io.StringIO):
    def isatty(self):
        return True


class NotebookStream(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    return now


def test_log_lines_come_at_doubling_intervals(clock, capsys):
    with closing(progress.ProgressBar()) as bar:
        bar.start_stage("Reading", 1000, "B")
        clock[0] += 4
        bar.advance(250)
        bar.start_stage("Mining", unit=" itemsets")
        for _ in range(200):
            clock[0] += 1
            bar.advance(2_000_000)
    reading, *mining = capsys.readouterr().err.splitlines()
    assert reading == "Reading:  25% 250/1.00k [00:04<00:12, 62.5B/s]"
    assert mining[0] == "Mining: 6.00M itemsets [00:03, 2.00M itemsets/s]"
    times = [line.partition("[")[2][:5] for line in mining]
    assert times == ["00:03", "00:06", "00:12", "00:24", "00:48", "01:36", "02:36"]


def test_job_is_logged_by_its_percentage(clock, capsys):
    with closing(progress.ProgressBar()) as bar:
        bar.start_stage("Job 1: count", 100, "%")
        clock[0] += 4
        bar.advance(25)
    assert capsys.readouterr().err == "Job 1: count: 25% [00:04]\n"


def test_runner_warning_erases_the_bar_first(clock, monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    with closing(progress.ProgressBar()) as bar:
        clock[0] += 1
        bar.start_stage("Job 1: count", 100, "%")
        log_warning("The cluster is still running.")
    assert "Job 1: count" in terminal.getvalue()
    assert " \rThe cluster is still running.\n" in terminal.getvalue()


def test_control_characters_in_a_warning_are_escaped(capsys):
    progress.ProgressBar().warn("é \x1b[2J")
    assert capsys.readouterr().err == "é \\x1b[2J\n"


@pytest.mark.parametrize("stream_type", [Terminal, NotebookStream])
def test_only_a_long_python_call_draws_a_bar(stream_type, monkeypatch):
    def get_output(seconds_per_tick, **options):
        monkeypatch.setattr(progress, "monotonic", count(0, seconds_per_tick).__next__)
        monkeypatch.setattr("sys.stderr", stream := stream_type())
        closedsets.mine([["a", "b"], ["a"]], min_count=1, **options).rules(**options)
        return stream.getvalue()

    output = get_output(1)
    assert "\rMining: " in output and "\rFinding rules: " in output and output.endswith(" \r")
    assert get_output(1, quiet=True) == get_output(0) == ""
