"""Container limits, and temporary directories that are in memory."""

import os
from pathlib import Path

import psutil
import pytest

from closedsets_core.runtime import system
from closedsets_core.runtime.memory_limit import allocate_resources, get_resident_bytes
from tests.support.recording import RecordingProgress
from tests.support.sessions import mine_with_session


def write_cgroup(root, membership, directory, files):
    texts = {f"sys/fs/cgroup/{directory}/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **texts}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def mount_tmpfs(monkeypatch, path):
    file_systems = {"/": "ext4", str(Path(path).resolve()): "tmpfs"}
    monkeypatch.setattr(system, "list_file_systems", lambda: file_systems)


@pytest.mark.parametrize(
    ("membership", "directory", "limit_name", "usage"),
    [
        ("0::/jobs/child", "jobs", "memory.max", "anon 100\nfile 500\nshmem 20"),
        ("3:cpu:/\n4:memory:/missing", "memory", "memory.limit_in_bytes", "total_rss 120"),
    ],
)
def test_container_memory_limit(tmp_path, membership, directory, limit_name, usage):
    write_cgroup(tmp_path, membership, directory, {limit_name: "1000\n", "memory.stat": usage})
    assert list(system.iter_cgroup_available_bytes(tmp_path)) == [880]


@pytest.mark.parametrize(
    ("membership", "directory", "files", "expected"),
    [
        ("0::/jobs/child", "jobs", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", "", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", "", {"cpu.max": "max 100000\n"}, 64),
        ("0::/", "", {"cpu.max": "9900000 100000\n"}, 64),
        ("2:cpu,cpuacct:/a", "cpu/a", {"cpu.cfs_quota_us": "200", "cpu.cfs_period_us": "50"}, 4),
        ("2:cpu,cpuacct:/a", "cpu/a", {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "50"}, 64),
    ],
)
def test_container_cpu_quota(monkeypatch, tmp_path, membership, directory, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    write_cgroup(tmp_path, membership, directory, files)
    assert system.count_usable_cores(tmp_path) == expected


def test_resident_and_available_memory_agree_with_psutil():
    assert get_resident_bytes() == pytest.approx(psutil.Process().memory_info().rss, rel=0.1)
    assert 0 < system.get_available_bytes() <= psutil.virtual_memory().total


def test_mount_points_are_unescaped(monkeypatch, tmp_path):
    (tmp_path / "self").mkdir()
    (tmp_path / "self/mounts").write_text("/dev/a / ext4 rw 0 0\nnone /ram\\040disk tmpfs rw 0 0\n")
    monkeypatch.setattr(system, "_PROC", tmp_path)
    assert system.is_in_memory(Path("/ram disk/spills"))
    assert not system.is_in_memory(Path("/ram"))


@pytest.mark.parametrize(("tmpfs", "expected"), [("/tmp", Path("/var/tmp")), ("/run", None)])
def test_spills_avoid_a_temporary_directory_in_memory(monkeypatch, tmpfs, expected):
    for name in "TMPDIR", "TEMP", "TMP":
        monkeypatch.delenv(name, raising=False)
    mount_tmpfs(monkeypatch, tmpfs)
    assert allocate_resources(None, None, None, 0).spill_directory == expected


def test_work_directory_in_memory_gets_a_warning(monkeypatch, tmp_path):
    mount_tmpfs(monkeypatch, tmp_path)
    progress = RecordingProgress()
    mine_with_session([["a"]], progress, min_count=1, memory="256M", work_dir=tmp_path / "work")
    assert "in-memory file system" in progress.warnings[0]
