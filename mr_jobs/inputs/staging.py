"""S3 input and output for a run without a runner, through local copies."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from closedsets_core.errors import ClosedSetsError, InputError, RunError
from closedsets_core.progress import Progress
from mr_jobs.filesystems.aws import create_client
from mr_jobs.filesystems.base import escape_glob
from mr_jobs.filesystems.s3 import S3FileSystem
from mr_jobs.inputs.listing import list_input
from mr_jobs.inputs.mirror import InputMirror


@contextmanager
def download_s3_input(
    uris: Sequence[str], spill_directory: Path | None, progress: Progress
) -> Iterator[list[Path]]:
    """Copy `uris` into a temporary directory in `spill_directory`, and return the input paths."""
    file_system = S3FileSystem(create_client("s3"))
    with tempfile.TemporaryDirectory(prefix="closedsets-", dir=spill_directory) as directory:
        mirror = InputMirror(list_input(file_system, uris), Path(directory))
        with mirror.locate_errors():
            yield mirror.download_files(file_system, progress)


@contextmanager
def open_s3_output(uri: str) -> Iterator[BinaryIO]:
    """Open a temporary file that becomes the object `uri` on success.

    If the upload fails, the file is kept and the error names it.
    """
    file_system = S3FileSystem(create_client("s3"))
    files = file_system.list_files(escape_glob(uri)) or []
    if uri.endswith("/") or uri.count("/") < 3 or any(file.uri != uri for file in files):
        raise InputError("The output is a directory. Name a file.", path=uri)
    with tempfile.NamedTemporaryFile(prefix="closedsets-", delete=False) as file:
        path = Path(file.name)
        try:
            yield file  # type: ignore[misc]
            file.flush()
        except BaseException:
            path.unlink()
            raise
    try:
        file_system.upload(path, uri)
    except ClosedSetsError as error:
        raise RunError(error.message, f" The result was saved as {path}.") from None
    path.unlink()
