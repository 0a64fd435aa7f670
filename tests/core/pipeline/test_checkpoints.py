"""Checkpoints avoid repeated work, and never change a result."""

import os
import random
import stat
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from closedsets_core.errors import InputError, RunError
from closedsets_core.search.config import Tuning
from tests.support import brute_force
from tests.support.recording import (
    InterruptedRunError,
    RecordingProgress,
    mine_resumably,
    write_baskets,
)
from tests.support.tuning import tunings


def generate_baskets(seed):
    rng = random.Random(seed)
    return [rng.sample("abcdefghijkl", 5) for _ in range(60)]


def list_checkpoint_files(work_dir):
    return sorted(work_dir.glob("_closedsets/run-*/*"))


@pytest.fixture
def file(tmp_path):
    return write_baskets(tmp_path / "in.dat", generate_baskets(1))


QUERIES = st.sampled_from(
    [
        {"min_count": 2},
        {"min_count": 1, "kind": "maximal"},
        {"min_count": 2, "kind": "frequent", "max_length": 3},
        {"min_count": 1, "min_length": 2, "require": [1]},
        {"min_count": 2, "algorithm": "clopn"},
        {"min_count": 1, "gcd_only": True},
        {"top": 9},
        {"top": 9, "kind": "frequent", "max_length": 2},
    ]
)


@settings(max_examples=40)
@given(brute_force.basket_lists(), QUERIES, tunings, tunings, st.integers(0, 6), st.booleans())
def test_interrupted_run_resumes_under_any_tuning(
    tmp_path_factory, baskets, query, first_tuning, second_tuning, max_reports, count
):
    work_dir = tmp_path_factory.mktemp("work")
    filters = {name: query[name] for name in query.keys() - {"algorithm", "gcd_only"}}
    expected = brute_force.compute_expected(baskets, **filters)
    with suppress(InterruptedRunError):
        mine_resumably(
            baskets, work_dir, RecordingProgress(max_reports), first_tuning, count=count, **query
        )
    for _ in range(2):
        actual = mine_resumably(baskets, work_dir, tuning=second_tuning, count=count, **query)
        assert actual == (len(expected) if count else expected)


def test_completed_stages_and_steps_are_not_repeated(file, tmp_path):
    with pytest.raises(InterruptedRunError):
        mine_resumably(file, tmp_path, RecordingProgress(max_reports=5), min_count=2, threads=1)
    actual = mine_resumably(
        file, tmp_path, progress := RecordingProgress(), min_count=2, memory="300M", threads=2
    )
    assert actual == brute_force.compute_expected(generate_baskets(1), 2)
    assert progress.stages == ["Hashing", "Mining", "Writing"]
    assert progress.resume_messages == [
        "Resuming: the input has been read and encoded already.",
        "Resuming: 5 of 12 steps are mined already.",
    ]


def test_input_warnings_are_restored(command, tmp_path):
    path = write_baskets(tmp_path / "in.dat", [["milk", "tea"], ["Milk", "tea"]])
    for _ in range(2):
        process = command("mine", path, "--min-count", 1, "--work-dir", tmp_path / "work")
        assert "differ only in case" in process.stderr
    assert "Resuming" in process.stderr


def test_other_bytes_of_the_same_size_and_time_are_not_resumed(file, tmp_path):
    mine_resumably(file, tmp_path, min_count=2)
    before = file.stat()
    os.utime(write_baskets(file, generate_baskets(2)), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    actual = mine_resumably(file, tmp_path, progress := RecordingProgress(), min_count=2)
    assert actual == brute_force.compute_expected(generate_baskets(2), 2)
    assert not progress.resume_messages


def test_python_data_is_resumed_only_if_it_is_the_same(tmp_path):
    for seed, is_resumed in (1, False), (1, True), (2, False):
        actual = mine_resumably(
            iter(generate_baskets(seed)), tmp_path, progress := RecordingProgress(), min_count=2
        )
        assert actual == brute_force.compute_expected(generate_baskets(seed), 2)
        assert bool(progress.resume_messages) == is_resumed


def test_standard_input_is_resumed_only_if_it_is_the_same(command, tmp_path):
    arguments = "mine", "-", "--min-count", 2, "--count", "--work-dir", tmp_path
    for seed, is_resumed in (1, False), (1, True), (2, False):
        process = command(
            *arguments, input="".join(" ".join(basket) + "\n" for basket in generate_baskets(seed))
        )
        assert int(process.stdout) == len(brute_force.compute_expected(generate_baskets(seed), 2))
        assert ("Resuming" in process.stderr) == is_resumed


@pytest.mark.parametrize(
    "change", [{"min_count": 3}, {"kind": "maximal"}, {"exclude": ["a"]}, {"max_length": 2}]
)
def test_other_options_are_not_resumed(file, tmp_path, change):
    mine_resumably(file, tmp_path, min_count=2)
    options = {"min_count": 2} | change
    assert mine_resumably(file, tmp_path, **options) == brute_force.compute_expected(
        generate_baskets(1), **options
    )


def test_other_read_options_are_not_resumed(tmp_path):
    path = write_baskets(tmp_path / "in.dat", ["A", "a"])
    assert mine_resumably(path, tmp_path, min_count=2) == []
    assert mine_resumably(path, tmp_path, min_count=2, ignore_case=True) == [(("a",), 2)]


def test_input_that_changes_after_it_was_hashed_is_not_saved(file, tmp_path):
    before = file.stat()

    def swap_input(stage):
        if stage == "Reading":
            os.utime(
                write_baskets(file, generate_baskets(2)),
                ns=(before.st_atime_ns, before.st_mtime_ns),
            )

    with pytest.raises(RunError, match="changed while it was read"):
        mine_resumably(file, tmp_path, RecordingProgress(on_stage=swap_input), min_count=2)
    write_baskets(file, generate_baskets(1))
    assert mine_resumably(file, tmp_path, min_count=2) == brute_force.compute_expected(
        generate_baskets(1), 2
    )


@pytest.mark.parametrize(
    "corrupt_bytes",
    [
        lambda data, other: data[:-1],
        lambda data, other: data[: len(data) // 2],
        lambda data, other: b"",
        lambda data, other: data[:20] + bytes([data[20] ^ 1]) + data[21:],
        lambda data, other: other,
    ],
    ids=["truncated", "halved", "emptied", "flipped", "swapped"],
)
def test_corrupt_checkpoint_is_recomputed(file, tmp_path, corrupt_bytes):
    expected, tuning = (
        brute_force.compute_expected(generate_baskets(1), 4),
        Tuning(min_partitions=3),
    )
    mine_resumably(file, tmp_path, tuning=tuning, min_count=4)
    paths = [path for path in list_checkpoint_files(tmp_path) if path.name != "finished"]
    assert len(paths) > 10
    for path, other in zip(paths, paths[1:] + paths[:1], strict=True):
        path.write_bytes(corrupt_bytes(path.read_bytes(), other.read_bytes()))
        assert mine_resumably(file, tmp_path, min_count=4) == expected


def test_two_runs_cannot_share_a_directory(command, file, tmp_path):
    competitors = []

    def start_competing_runs(stage):
        if stage == "Mining":
            competitors.append(command("mine", file, "--min-count", 3, "--work-dir", tmp_path))
            with pytest.raises(InputError, match="Another run is using"):
                mine_resumably(file, tmp_path, min_count=2)

    mine_resumably(file, tmp_path, RecordingProgress(on_stage=start_competing_runs), min_count=2)
    assert competitors[0].returncode == 2
    assert "Another run is using" in competitors[0].stderr


def test_only_completed_runs_are_deleted(file, tmp_path):
    with pytest.raises(InterruptedRunError):
        mine_resumably(file, tmp_path, RecordingProgress(max_reports=3), min_count=2)
    for min_count in 3, 4, 5:
        mine_resumably(file, tmp_path, progress := RecordingProgress(), min_count=min_count)
    assert len({path.parent for path in list_checkpoint_files(tmp_path)}) == 2
    assert "checkpoints of an incomplete run" in progress.warnings[0]
    mine_resumably(file, tmp_path, progress := RecordingProgress(), min_count=2)
    assert progress.resume_messages


def test_work_directory_may_contain_the_input_and_checkpoints_are_private(tmp_path):
    names = ["lock", "totals", "run-0123456789abcdef"]
    for name in names:
        write_baskets(tmp_path / name, generate_baskets(1))
    for min_count in 6, 9:
        actual = mine_resumably(tmp_path, tmp_path, min_count=min_count)
        assert actual == brute_force.compute_expected(3 * generate_baskets(1), min_count)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([*names, "_closedsets"])
    private_paths = [tmp_path / "_closedsets", *tmp_path.glob("_closedsets/**/*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in private_paths} == {0o600, 0o700}


def test_symbolic_link_as_private_directory_is_rejected(file, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "_closedsets").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="not a directory that you own"):
        mine_resumably(file, tmp_path, min_count=2)
