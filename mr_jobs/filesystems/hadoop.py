"""Every file system that Hadoop's client is configured for, through `hadoop fs`."""

import os
import re
import secrets
import signal
import subprocess
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from closedsets_core.errors import InputError, RunError
from closedsets_core.runtime.resources import MIB
from mr_jobs.filesystems.base import FileInfo, FileSystem, TransferError, escape_glob, is_remote_uri

# Some connectors leave the owner and the group empty.
_LISTED_FILE = re.compile(r"^-\S+ +\S+ +.*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d (.+)$", re.MULTILINE)
_UNKNOWN_SCHEME = re.compile(r'No FileSystem for scheme:? "?([\w+.-]+)')
# Keeps a command line within the operating system's limit.
_URIS_PER_COMMAND = 500


class HadoopFileSystem(FileSystem):
    """`hadoop_command` is Hadoop's client program, with any leading arguments."""

    starts_jvm = True

    def __init__(self, hadoop_command: Sequence[str]) -> None:
        self._command = [*hadoop_command, "fs"]

    def supports(self, uri: str) -> bool:
        return is_remote_uri(uri)

    def qualify_path(self, path: str) -> str:
        """Return the URI of `path` on the default file system, for the Hadoop user.

        No `hadoop fs` command prints the default file system and the home directory. `-mkdir`
        names both when it fails for lack of a parent directory, and then creates nothing.
        """
        if is_remote_uri(path):
            return path
        probe = f"missing-{secrets.token_hex(8)}"
        log = self._run("-mkdir", f"{path}/{probe}/child", missing_ok=True).stderr
        if not (match := re.search(rf"`([\w+.-]+):(//[^/]*)?(/.*)/{probe}'", log)):
            raise InputError(
                f"Cannot determine the URI of the Hadoop directory {path}. Set hadoop_tmp_dir in "
                "the mrjob configuration to a full URI, such as hdfs:///user/NAME/tmp."
            )
        return f"{match[1]}:{match[2] or '//'}{match[3]}"

    def list_files(self, glob: str) -> list[FileInfo] | None:
        process = self._run("-ls", "-R", to_hadoop_uri(glob), missing_ok=True)
        if process.returncode:
            return None
        return [FileInfo(uri, int(size)) for size, uri in _LISTED_FILE.findall(process.stdout)]

    def get_versions(self, files: Sequence[FileInfo]) -> list[str]:
        return [
            line
            for globs in _batch_globs([file.uri for file in files])
            for line in self._run("-stat", "%b %Y", *globs).stdout.splitlines()
        ]

    def iter_chunks(self, uris: Sequence[str]) -> Generator[bytes, None, None]:
        for globs in _batch_globs(uris):
            command = [*self._command, "-cat", *globs]
            with (
                tempfile.TemporaryFile("w+", errors="replace") as log,
                start_process(command, stdout=subprocess.PIPE, stderr=log) as process,
            ):
                assert process.stdout
                while chunk := os.read(process.stdout.fileno(), MIB):
                    self.bytes_read += len(chunk)
                    yield chunk
                if process.wait():
                    log.seek(0)
                    raise TransferError(_describe_failure("-cat", log.read()))

    def make_private_directory(self, uri: str) -> None:
        # -mkdir and -put expand globs too.
        self._run("-Dfs.permissions.umask-mode=077", "-mkdir", "-p", _to_glob(uri))

    def upload(self, source: Path, uri: str) -> None:
        with open(source, "rb") as content:
            self._run("-put", "-f", "-", _to_glob(uri), stdin=content)

    def remove(self, uris: Sequence[str]) -> None:
        for globs in _batch_globs(uris):
            self._run("-rm", "-r", "-f", "-skipTrash", *globs)

    def _run(
        self, *arguments: str, missing_ok: bool = False, stdin: IO[bytes] | None = None
    ) -> subprocess.CompletedProcess[str]:
        process = subprocess.run(
            [*self._command, *arguments],
            stdin=stdin or subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if not process.returncode or (missing_ok and "No such file or directory" in process.stderr):
            return process
        if match := _UNKNOWN_SCHEME.search(process.stderr):
            raise InputError(
                f"Hadoop has no file system for {match[1]}://. Check the URI, or install the "
                "connector on the cluster."
            )
        action = next(argument for argument in arguments if not argument.startswith("-D"))
        raise RunError(_describe_failure(action, process.stderr))


@contextmanager
def start_process(command: Sequence[str], **arguments: Any) -> Iterator[subprocess.Popen[Any]]:
    """Start `command` in a new session, so that Ctrl-C reaches only the driver. Kill it on exit."""
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, start_new_session=True, **arguments
    ) as process:
        try:
            yield process
        finally:
            kill_process_group(process)


def kill_process_group(process: subprocess.Popen[Any]) -> None:
    """Kill `process` and its children: `hadoop` is a script, whose child may be the JVM."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def to_hadoop_uri(uri: str) -> str:
    """Replace the scheme s3 with s3a, which both Apache Hadoop and EMR support."""
    return re.sub("^s3://", "s3a://", uri)


def _to_glob(uri: str) -> str:
    return escape_glob(to_hadoop_uri(uri))


def _batch_globs(uris: Sequence[str]) -> Iterator[list[str]]:
    for start in range(0, len(uris), _URIS_PER_COMMAND):
        yield [_to_glob(uri) for uri in uris[start : start + _URIS_PER_COMMAND]]


def _describe_failure(action: str, log: str) -> str:
    lines = [line for line in log.splitlines() if line and not line[0].isspace()]
    error_lines = [line for line in lines if line.lstrip("-").startswith(f"{action[1:]}: ")]
    reason = (error_lines or lines or ["no message"])[-1]
    return (
        f"`hadoop fs {action}` failed ({reason}). Check the URI, your permissions and that the "
        "cluster is running."
    )
