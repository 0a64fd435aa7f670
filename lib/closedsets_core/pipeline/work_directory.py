"""Checkpoint files that outlive a run, in a directory that one run uses at a time."""

import hashlib
import os
import shutil
import stat
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from zlib_ng.zlib_ng import crc32

from closedsets_core.errors import InputError, Option
from closedsets_core.progress import Progress
from closedsets_core.runtime.files import open_without_following, try_lock, write_atomically
from closedsets_core.runtime.resource_errors import to_resource_error
from closedsets_core.runtime.resources import MIB
from closedsets_core.runtime.serialization import Block, make_corruption_error, serialize_block
from closedsets_core.runtime.spill_file import FileExtent
from closedsets_core.runtime.spool import Spool

# Readers skip names that start with _, so the work directory may also contain the input.
PRIVATE_DIRECTORY_NAME = "_closedsets"

_COMPLETION_MARKER = "finished"
_BLOCK_SIZE = struct.Struct("<Q")
_TRAILER_BYTES = hashlib.sha256().digest_size


def compute_digest(*values: object) -> str:
    """Return the SHA-256 digest of the `repr` of `values`, in hexadecimal."""
    return hashlib.sha256(repr(values).encode()).hexdigest()


class CheckpointStore:
    """Named files in `directory`, each a sequence of size-prefixed blocks.

    A file ends in a digest of its name, its checksum and `key`. A file that is corrupt, or was
    saved under another key, therefore counts as absent.
    """

    def __init__(self, directory: Path, key: str) -> None:
        self._directory, self._key = directory, key

    def derive(self, *values: object) -> "CheckpointStore":
        """Return a store in the same directory whose key also depends on `values`."""
        return CheckpointStore(self._directory, compute_digest(self._key, *values))

    def load(self, name: str, block_type: type[Block]) -> Spool[Block] | None:
        """Return the blocks of the checkpoint `name`, or None if there is no valid one."""
        try:
            file = (self._directory / name).open("rb", buffering=0)
        except FileNotFoundError:
            return None
        end, checksum = os.fstat(file.fileno()).st_size - _TRAILER_BYTES, 0
        for start in range(0, end, MIB):
            checksum = crc32(file.read(min(MIB, end - start)), checksum)
        if file.read() != self._compute_trailer(name, end, checksum):
            file.close()
            return None
        return Spool.from_file(block_type, file, [*_iter_extents(file, end)])

    def save(self, name: str, block_type: type[Block], blocks: Iterable[Block]) -> Spool[Block]:
        """Write `blocks` to the checkpoint `name`, and return them as read from there."""
        with self.open_writer(name) as append:
            for block in blocks:
                append(serialize_block(block))
        if (saved := self.load(name, block_type)) is None:
            raise make_corruption_error("A checkpoint")
        return saved

    def load_or_save(
        self, name: str, block_type: type[Block], compute_blocks: Callable[[], Iterable[Block]]
    ) -> Spool[Block]:
        """Load the checkpoint `name`. If there is none, save `compute_blocks()` first."""
        saved = self.load(name, block_type)
        return self.save(name, block_type, compute_blocks()) if saved is None else saved

    @contextmanager
    def open_writer(self, name: str) -> Iterator[Callable[[bytes], None]]:
        """Yield a function that appends a serialized block. `name` is written atomically."""
        checksum = 0

        def append(data: bytes) -> None:
            nonlocal checksum
            for part in _BLOCK_SIZE.pack(len(data)), data:
                checksum = crc32(part, checksum)
                file.write(part)

        with write_atomically(self._directory / name, 0o600) as file:
            yield append
            file.write(self._compute_trailer(name, file.tell(), checksum))

    def _compute_trailer(self, name: str, size: int, checksum: int) -> bytes:
        return bytes.fromhex(compute_digest(self._key, name, size, checksum))


def _iter_extents(file: IO[bytes], end: int) -> Iterator[FileExtent]:
    start = 0
    while start < end:
        (size,) = _BLOCK_SIZE.unpack(os.pread(file.fileno(), _BLOCK_SIZE.size, start))
        yield FileExtent(start + _BLOCK_SIZE.size, size)
        start += _BLOCK_SIZE.size + size


def create_private_directory(work_dir: Path) -> Path:
    """Return the subdirectory of `work_dir` for closedsets, which only this user can access."""
    directory = work_dir / PRIVATE_DIRECTORY_NAME
    with _translate_os_errors(work_dir):
        directory.mkdir(0o700, parents=True, exist_ok=True)
        status = directory.lstat()
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
            raise InputError(
                f"{directory} is not a directory that you own. Choose another ",
                Option("work_dir"),
                ".",
            )
        if status.st_mode & 0o077:
            directory.chmod(0o700)
    return directory


@contextmanager
def lock_work_directory(work_dir: Path) -> Iterator[Path]:
    """Yield the private directory in `work_dir`, locked until the block or the process ends."""
    directory = create_private_directory(work_dir)
    with _translate_os_errors(work_dir):
        lock_file = open_without_following(directory / "lock", "ab", 0o600)
    with lock_file:
        with suppress(OSError):  # Without locks, runs can repeat work but not corrupt it.
            if not try_lock(lock_file):
                raise InputError(
                    f"Another run is using {work_dir}. Wait for it, or choose another ",
                    Option("work_dir"),
                    ".",
                )
        yield directory


@contextmanager
def open_checkpoint_store(
    directory: Path, key: str, progress: Progress
) -> Iterator[CheckpointStore]:
    """Open the store for `key` in `directory`, and delete those of other completed runs.

    Incomplete runs are only reported, so that a mistyped option destroys no work.
    """
    run_directory = directory / f"run-{key[:16]}"
    for other in set(directory.glob("run-" + "[0-9a-f]" * 16)) - {run_directory}:
        if (other / _COMPLETION_MARKER).exists() or not any(other.iterdir()):
            shutil.rmtree(other)
        else:
            progress.warn(
                f"{other} contains checkpoints of an incomplete run with other input or options. "
                "Delete it unless you will resume that run."
            )
    run_directory.mkdir(0o700, exist_ok=True)
    (run_directory / _COMPLETION_MARKER).unlink(missing_ok=True)
    yield CheckpointStore(run_directory, key)
    (run_directory / _COMPLETION_MARKER).touch(0o600)


@contextmanager
def _translate_os_errors(work_dir: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        invalid = InputError(
            "Cannot use ", Option("work_dir", str(work_dir)), f": {error.strerror}."
        )
        raise to_resource_error(error) or invalid from None
