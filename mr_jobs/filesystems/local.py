"""The file system of this machine."""

import os
import shutil
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import IO

from closedsets_core.runtime.files import write_atomically
from closedsets_core.runtime.resources import MIB
from mr_jobs.filesystems.base import FileInfo, FileSystem, is_remote_uri, unescape_glob


class LocalFileSystem(FileSystem):
    """Its URIs are paths. It expands no wildcards."""

    def supports(self, uri: str) -> bool:
        return not is_remote_uri(uri)

    def list_files(self, glob: str) -> list[FileInfo] | None:
        root = Path(unescape_glob(glob))
        if not root.exists():
            return None
        paths = sorted(path for path in [root, *root.rglob("*")] if path.is_file())
        return [FileInfo(str(path), path.stat().st_size) for path in paths]

    def get_versions(self, files: Sequence[FileInfo]) -> list[str]:
        statuses = [os.stat(file.uri) for file in files]
        return [f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}" for stat in statuses]

    def iter_chunks(self, uris: Sequence[str]) -> Generator[bytes, None, None]:
        for path in uris:
            with open(path, "rb", buffering=0) as file:
                while chunk := file.read(MIB):
                    self.bytes_read += len(chunk)
                    yield chunk

    def open_seekable(self, file: FileInfo) -> IO[bytes]:
        return open(file.uri, "rb")

    def make_private_directory(self, uri: str) -> None:
        os.makedirs(uri, 0o700, exist_ok=True)

    def upload(self, source: Path, uri: str) -> None:
        os.makedirs(os.path.dirname(uri), exist_ok=True)
        if os.stat(source).st_dev == os.stat(os.path.dirname(uri)).st_dev:
            os.replace(source, uri)
            return
        with open(source, "rb") as content, write_atomically(Path(uri)) as file:
            shutil.copyfileobj(content, file)

    def remove(self, uris: Sequence[str]) -> None:
        for path in uris:
            if os.path.isdir(path):
                shutil.rmtree(path)
            else:
                Path(path).unlink(missing_ok=True)
