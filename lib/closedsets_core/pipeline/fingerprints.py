"""Digests that show whether checkpoints were made from the same input."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from closedsets_core.blocks import Baskets
from closedsets_core.errors import RunError
from closedsets_core.progress import Progress
from closedsets_core.runtime.resources import MIB


def hash_baskets(blocks: Iterable[Baskets]) -> list[bytes]:
    """Return digests of the rows of `blocks` that do not depend on the block boundaries."""
    hashers = [hashlib.sha256() for _ in Baskets._fields]
    for offsets, items, weights in blocks:
        for hasher, array in zip(hashers, [np.diff(offsets), items, weights], strict=True):
            hasher.update(array.data)
    return [hasher.digest() for hasher in hashers]


class HashedFiles:
    """The name and SHA-256 digest of each of `paths`. Size and time do not identify content."""

    def __init__(self, paths: Sequence[Path], progress: Progress) -> None:
        self._versions = {path: _get_file_version(path) for path in paths}
        if paths:
            progress.start_stage("Hashing", sum(path.stat().st_size for path in paths), "B")
        self.digests = [(path.name, _hash_file(path, progress)) for path in paths]
        self.check_unchanged()

    def check_unchanged(self) -> None:
        """Raise `RunError` if a file has been modified since hashing began."""
        for path, version in self._versions.items():
            if _get_file_version(path) != version:
                raise RunError(f"{path} changed while it was read. Run again on a copy.")


def _hash_file(path: Path, progress: Progress) -> bytes:
    hasher = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(MIB):
            hasher.update(chunk)
            progress.advance(len(chunk))
    return hasher.digest()


def _get_file_version(path: Path) -> tuple[int, ...]:
    """Return metadata that any write changes. A writer can restore `mtime`, but not `ctime`."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
