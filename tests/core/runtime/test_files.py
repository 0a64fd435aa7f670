"""Atomic replacement and locks."""

import stat

import pytest

from closedsets_core.runtime.files import try_lock, write_atomically


def test_file_is_replaced_at_the_end_and_retains_its_permissions(tmp_path):
    path = tmp_path / "result"
    path.write_bytes(b"old")
    path.chmod(0o640)
    with write_atomically(path) as file:
        file.write(b"new")
        assert path.read_bytes() == b"old"
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o640)
    assert list(tmp_path.iterdir()) == [path]


def test_failure_leaves_no_file(tmp_path):
    with pytest.raises(KeyError), write_atomically(tmp_path / "result"):
        raise KeyError
    assert not list(tmp_path.iterdir())


def test_only_abandoned_partial_files_are_deleted(tmp_path):
    (tmp_path / ".killed.0123abcd.closedsets-partial").touch()
    with write_atomically(tmp_path / "first"), write_atomically(tmp_path / "second"):
        pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "second"]


def test_lock_is_exclusive_until_closed(tmp_path):
    with open(tmp_path / "lock", "ab") as second:
        with open(tmp_path / "lock", "ab") as first:
            assert try_lock(first)
            assert not try_lock(second)
        assert try_lock(second)
