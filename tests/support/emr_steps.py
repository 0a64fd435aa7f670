"""Runs an EMR step as Hadoop Streaming would, from nothing but its arguments and moto's S3.

It shares no code with the runners. Tasks get a Python that has only what the step ships.
"""

import argparse
import fnmatch
import gzip
import io
import os
import re
import shlex
import subprocess
import sys
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

PYTHON = "python{}.{}".format(*sys.version_info)
REQUIREMENTS = "requirements.txt"


class StepError(Exception):
    """Its argument is what Hadoop's client would log, and `task_log` is a task's stderr."""

    task_log = ""


def list_requirements(requirements, nodes, directory):
    """Replace pip's download. A node links the listed packages from this environment."""
    (directory / REQUIREMENTS).write_text("\n".join(requirements))


def parse_step(arguments):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("program", choices=["hadoop-streaming"])
    for name in ("-D", "-cmdenv", "-input"):
        parser.add_argument(name, action="append", default=[])
    for name in ("-files", "-archives", "-output", "-mapper", "-reducer"):
        parser.add_argument(name)
    step = parser.parse_args(arguments)
    step.jobconf = dict(entry.split("=", 1) for entry in step.D)
    return step


def locate_object(uri):
    bucket, _, key = re.sub("^s3a?://", "", uri).partition("/")
    return {"Bucket": bucket, "Key": key}


class FakeNode:
    def __init__(self, directory, s3):
        self._directory, self._s3 = Path(directory), s3
        venv.create(self._directory / "python", symlinks=True)
        self._steps = 0

    def list_keys(self, bucket):
        pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        return [entry["Key"] for page in pages for entry in page.get("Contents", ())]

    def get_object(self, uri):
        return self._s3.get_object(**locate_object(uri))["Body"].read()

    def put_object(self, uri, content):
        self._s3.put_object(**locate_object(uri), Body=content)

    def run_step(self, step):
        """Run `step`, and return the numbers of mappers and reducers."""
        output = step.output.rstrip("/")
        bucket, key = locate_object(output).values()
        if any(entry.startswith(f"{key}/") for entry in self.list_keys(bucket)):
            raise StepError(f"Error Launching job : Output directory {output} already exists")
        self.put_object(f"{output}_$folder$", b"")
        directory = self._localize_files(step)
        reducers = int(step.jobconf["mapreduce.job.reduces"])
        splits = list(self._iter_splits(step))

        def run_task(command, lines, name=""):
            environment = dict(entry.split("=", 1) for entry in step.cmdenv) | {
                "PATH": f"{self._directory}/python/bin:{os.defpath}",
                "mapreduce_map_input_file": name,
            }
            arguments, text = shlex.split(command), b"".join(line + b"\n" for line in lines)
            try:
                process = subprocess.run(
                    arguments, input=text, cwd=directory, env=environment, capture_output=True
                )
            except FileNotFoundError:
                raise StepError(f'Caused by: Cannot run program "{arguments[0]}"') from None
            if process.returncode:
                error = StepError(
                    "Error: java.lang.RuntimeException: PipeMapRed.waitOutputThreads(): "
                    f"subprocess failed with code {process.returncode}"
                )
                error.task_log = process.stderr.decode()
                raise error
            return process.stdout.splitlines()

        with ThreadPoolExecutor(2) as pool:
            mapped = pool.map(lambda split: run_task(step.mapper, *split), splits)
            shuffled = [[] for _ in range(reducers)]
            for line in sorted((line for lines in mapped for line in lines), key=_get_key):
                shuffled[_hash_key(_get_key(line)) % reducers].append(line)
            parts = list(pool.map(lambda lines: lines and run_task(step.reducer, lines), shuffled))
        is_key_only = step.jobconf.get("stream.reduce.output") == "keyonlytext"
        for number, lines in enumerate(parts):
            terminated = (
                line + (b"\n" if is_key_only or b"\t" in line else b"\t\n") for line in lines
            )
            self.put_object(f"{output}/part-{number:05d}", b"".join(terminated))
        self.put_object(f"{output}/_SUCCESS", b"")
        return len(splits), reducers

    def _localize_files(self, step):
        self._steps += 1
        directory = self._directory / f"step-{self._steps}"
        directory.mkdir()
        for uri, name in (entry.split("#") for entry in step.files.split(",")):
            (directory / name).write_bytes(self.get_object(uri))
        for uri, name in (entry.split("#") for entry in step.archives.split(",")):
            unpacked = self._directory / uri.rpartition("/")[2]
            content = self.get_object(uri)
            if not unpacked.exists():
                zipfile.ZipFile(io.BytesIO(content)).extractall(unpacked)
                _link_requirements(unpacked)
            (directory / name).symlink_to(unpacked)
        return directory

    def _iter_splits(self, step):
        size = int(step.jobconf["mapreduce.input.fileinputformat.split.minsize"])
        for uri in (entry for glob in step.input for entry in self._iter_files(glob)):
            content = self.get_object(uri)
            if uri.endswith(".gz"):
                try:
                    yield gzip.decompress(content).splitlines(), uri
                except EOFError:
                    raise StepError(
                        "Error: java.io.EOFException: Unexpected end of input stream"
                    ) from None
                continue
            lines = io.BytesIO(content)
            while split := lines.read(size) + lines.readline():
                yield split.splitlines(), uri

    def _iter_files(self, glob):
        assert "," not in re.sub(r"\{.*?\}", "", glob), "Hadoop would cut it there"
        bucket, pattern = locate_object(glob.replace(r"{\,}", ",").rstrip("/")).values()
        pattern_names = re.sub(r"\\(.)", r"[\1]", pattern).split("/")
        for key in self.list_keys(bucket):
            names = key.split("/")
            is_visible = all(name[:1] not in "_." for name in names[len(pattern_names) - 1 :])
            if (
                is_visible
                and len(names) >= len(pattern_names)
                and all(map(fnmatch.fnmatchcase, names, pattern_names, strict=False))
            ):
                yield f"s3://{bucket}/{key}"


def _link_requirements(directory):
    if (directory / REQUIREMENTS).exists():
        link_packages((directory / REQUIREMENTS).read_text().split(), directory)


def link_packages(requirements, directory):
    for requirement in requirements:
        package = metadata.distribution(requirement.partition(">")[0])
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (directory / name).symlink_to(package.locate_file(name))


def _get_key(line):
    return line.partition(b"\t")[0]


def _hash_key(key):
    """Return Java's hash of `key` as a Hadoop Text."""
    value = 1
    for byte in key:
        value = (31 * value + byte) & 0x7FFFFFFF
    return value
