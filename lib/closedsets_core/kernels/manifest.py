"""The record of a kernel build: checksums of the sources and of the libraries built from them."""

import json
import os
import zlib
from collections.abc import Iterable
from typing import NamedTuple, Self

# The paths in a manifest are relative to the package directory.
PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__))
LIBRARY_DIRECTORY = "kernels/compiled"
MANIFEST_PATH = f"{LIBRARY_DIRECTORY}/manifest.json"


class Manifest(NamedTuple):
    sources: dict[str, int]  # checksums, by path
    libraries: dict[str, int]

    @classmethod
    def read(cls) -> Self:
        """Read the manifest. A missing or corrupt one lists no files."""
        try:
            with open(resolve_path(MANIFEST_PATH), "rb") as file:
                return cls(**json.load(file))
        except (FileNotFoundError, ValueError, TypeError):
            return cls({}, {})

    def find_changed_file(self, libraries: Iterable[str]) -> str | None:
        """Return the path of a source, or of one of `libraries`, that has changed or is missing."""
        expected = self.sources | {path: self.libraries.get(path, -1) for path in libraries}
        changed = (path for path in expected if _compute_checksum(path) != expected[path])
        return next(changed, None)


def resolve_path(path: str) -> str:
    """Return the absolute form of a manifest's `path`."""
    return os.path.join(PACKAGE_DIRECTORY, path)


def get_library_path(file_name: str) -> str:
    """Return the manifest's path for the library `file_name`."""
    return f"{LIBRARY_DIRECTORY}/{file_name}"


def _compute_checksum(path: str) -> int | None:
    """Return the CRC-32 of the file at a manifest's `path`, or None if it is missing."""
    try:
        with open(resolve_path(path), "rb") as file:
            return zlib.crc32(file.read())
    except FileNotFoundError:
        return None
