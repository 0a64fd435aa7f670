"""Choosing the format of an output, and opening it."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from closedsets.cluster import is_s3_uri
from closedsets_core.errors import InputError, Option
from closedsets_core.runtime.files import write_atomically
lazy from mr_jobs.inputs.staging import open_s3_output

FORMAT_BY_EXTENSION = {
    "": "csv",
    ".csv": "csv",
    ".dat": "fimi",
    ".txt": "fimi",
    ".fimi": "fimi",
    ".spmf": "spmf",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}
_BINARY_FORMATS = ("parquet", "xlsx")


def resolve_output_format(
    path: str | os.PathLike[str] | None,
    format_name: str | None,
    format_option: str = "output_format",
) -> str:
    """Return `format_name`, or by default the format for `path`. None or "-" is standard output.

    `format_option` is the option that sets the format, for error messages.
    """
    if path is None or path == "-":
        if format_name in _BINARY_FORMATS and sys.stdout.isatty():
            example = Option("output", f"result.{format_name}")
            raise InputError(f"Cannot write {format_name} to a terminal. Pass ", example, ".")
        return format_name or ("table" if sys.stdout.isatty() else "csv")
    extension = Path(path).suffix.lower()
    if not format_name and extension not in FORMAT_BY_EXTENSION:
        raise InputError(
            f"No output format has the extension {extension}. Use one of "
            f"{', '.join(filter(None, FORMAT_BY_EXTENSION))}, or pass ",
            Option(format_option),
            ".",
        )
    return format_name or FORMAT_BY_EXTENSION[extension]


def check_count_output(path: str | None, format_name: str | None) -> None:
    """Raise `InputError` for a count in a binary format, which could replace a saved result."""
    format_name = format_name or FORMAT_BY_EXTENSION.get(Path(path or "").suffix.lower())
    if format_name in _BINARY_FORMATS:
        raise InputError(Option("count"), f" writes one number as text, not {format_name}.")


def check_output_is_not_input(path: str | None, inputs: Sequence[str | Path]) -> None:
    """Raise `InputError` if the output `path` is the same file as one of `inputs`."""
    path = os.path.expanduser(path or "")
    files = (Path("/dev/stdin" if str(file) == "-" else file) for file in inputs)
    is_same_file = os.path.isfile(path) and any(
        file.exists() and file.samefile(path) for file in files
    )
    if is_same_file or (is_s3_uri(path) and path in inputs):
        raise InputError(f"{path} is an input, and would be overwritten. Choose another output.")


@contextmanager
def open_output(path: str | os.PathLike[str] | None) -> Iterator[BinaryIO]:
    """Open `path`, or standard output for None or "-". A file is replaced atomically."""
    if path is None or path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if is_s3_uri(path):
        with open_s3_output(str(path)) as upload:
            yield upload
        return
    if "://" in os.fspath(path):
        raise InputError(
            f"Cannot write {path}: only `closedsets mine` writes to a cluster. Pass a local file "
            "or an s3:// URI."
        )
    path = os.path.expanduser(path)
    descriptor = _parse_descriptor(path)
    is_device = descriptor is not None or (os.path.exists(path) and not os.path.isfile(path))
    target = Path(os.path.realpath(path))
    with ExitStack() as cleanup:
        try:
            if not os.path.basename(path):
                raise IsADirectoryError(0, "It is a directory")
            if target.is_file() and not os.access(target, os.W_OK):
                raise PermissionError(0, "It is read-only")
            device = path if descriptor is None else os.dup(descriptor)
            file = cleanup.enter_context(
                open(device, "wb") if is_device else write_atomically(target)  # noqa: SIM115
            )
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Choose another output."
            ) from None
        yield file


def _parse_descriptor(path: str | os.PathLike[str]) -> int | None:
    """Return the file descriptor that `path` names, if any.

    Reopening such a path would truncate the file behind it, even after `>>`.
    """
    name = os.path.abspath(path)
    match = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,9})", name)
    return int(match[1]) if match else {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)
