"""A local directory as a cluster's file system, for the inline runner.

It has Hadoop's limitations: the driver cannot seek, and tasks open files through a gateway.
"""

import bz2
import glob as glob_module
import gzip
import io
import zlib
from dataclasses import replace
from pathlib import Path

from mr_jobs.filesystems import task
from mr_jobs.filesystems.base import FileInfo, FileSet, is_remote_uri, unescape_glob
from mr_jobs.filesystems.local import LocalFileSystem
from mr_jobs.runners.local import InlineRunner

ROOT_URI = "test://cluster"
_CODECS = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".deflate": zlib.decompress}


class RemoteFileSystem(LocalFileSystem):
    """Serves `directory` as `ROOT_URI`, and records each URI that the driver reads."""

    def __init__(self, directory):
        self.directory = directory
        self.read_calls = []

    def to_path(self, uri):
        return uri.replace(ROOT_URI, str(self.directory))

    def supports(self, uri):
        return True

    def list_files(self, glob):
        if not is_remote_uri(glob):
            return super().list_files(glob)
        is_literal = "\\" in glob
        pattern = glob_module.escape(unescape_glob(glob)) if is_literal else glob
        roots = glob_module.glob(self.to_path(pattern), include_hidden=True)
        files = [file for root in sorted(roots) for file in LocalFileSystem().list_files(root)]
        to_uri = lambda path: path.replace(str(self.directory), ROOT_URI)  # noqa: E731
        return [FileInfo(to_uri(file.uri), file.size) for file in files] if roots else None

    def get_versions(self, files):
        return super().get_versions([FileInfo(self.to_path(file.uri), 0) for file in files])

    def iter_chunks(self, uris):
        if any(map(is_remote_uri, uris)):
            self.read_calls.append(uris)
        return super().iter_chunks(list(map(self.to_path, uris)))

    def open_seekable(self, file):
        return None

    # The methods of a task's gateway.

    def open(self, uri, decompress=False):
        path = Path(self.to_path(uri))
        decode = _CODECS.get(path.suffix, bytes) if decompress else bytes
        return io.BytesIO(decode(path.read_bytes()))

    def read(self, stream, length):
        return stream.read(length)


def serve_remote_files(directory, monkeypatch, task_memory=None, jobs=None):
    """Make the inline runner see `directory` at the returned URI. `jobs` collects its jobs."""
    file_system, initialize, run_job = (
        RemoteFileSystem(directory),
        InlineRunner.__init__,
        InlineRunner.run_job,
    )

    def initialize_with_file_system(runner, *arguments):
        initialize(runner, *arguments)
        runner.file_system = file_system
        runner.task_memory = task_memory or runner.task_memory

    def run_on_decoded_files(runner, job):
        """Do what Hadoop's line reader does: resolve each URI, and apply its codec."""
        if jobs is not None:
            jobs.append((job, file_system))
        if job.input_format == "text":
            files = []
            for index, file in enumerate(job.inputs.files):
                path = job.parameter_file.with_name(f"decoded-{index}")
                size = path.write_bytes(file_system.open(file.uri, decompress=True).read())
                files.append(FileInfo(str(path), size))
            job = replace(job, inputs=FileSet(files, []))
        return run_job(runner, job)

    monkeypatch.setattr(InlineRunner, "__init__", initialize_with_file_system)
    monkeypatch.setattr(InlineRunner, "run_job", run_on_decoded_files)
    monkeypatch.setattr(task, "_get_gateway", lambda: file_system)
    return ROOT_URI
