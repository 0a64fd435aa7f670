"""Packs our code, the compiled kernels and the dependencies for nodes that have only Python."""

import compileall
import hashlib
import platform
import py_compile
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import closedsets_core
import mr_jobs
from closedsets_core.errors import Option, RunError
from closedsets_core.kernels.library import find_library
from closedsets_core.kernels.manifest import MANIFEST_PATH, Manifest, resolve_path
from closedsets_core.kernels.variants import RELEASE_VARIANTS
from closedsets_core.progress import Progress

# The exit status is all that Hadoop tells the driver about a failed task.
WRONG_PYTHON_STATUS = 86
OLD_GLIBC_STATUS = 87
DRIVER_PYTHON = "{}.{}".format(*sys.version_info)

# The distributions that tasks import, with their minimum versions. Their own dependencies, such
# as boto3, are not shipped.
DISTRIBUTIONS = {
    "gmpy2": "2.3",
    "mrjob": "0.7.4",
    "numpy": "2.4",  # the last release for Python 3.11
    "psutil": "7.2",
    "zlib-ng": "1.1",
}
# The distributions that only some jobs need. Each is shipped in its own archive.
EXTRA_DISTRIBUTIONS = {"msgspec": "0.22", "py4j": "0.10.9", "pyarrow": "22"}
# Backports of the standard modules that mrjob imports, with the Python version that removed each.
_BACKPORTS = {"standard-distutils": (3, 12), "standard-pipes": (3, 13)}

# Runs before a task's imports, which create many objects and no garbage.
TASK_PRELUDE = "import gc; gc.set_threshold(200_000)\n"

_CHECK_NODE = """\
import os, sys

if ("%d.%d" % sys.version_info[:2], os.uname()[4]) != {expected!r}:
    os._exit({wrong_python_status})
try:
    glibc_minor = int(os.confstr("CS_GNU_LIBC_VERSION").split(".")[1])
except (OSError, ValueError):  # another C library
    glibc_minor = 0
if glibc_minor < {glibc_minor}:
    os._exit({old_glibc_status})
"""


class NodePlatform(NamedTuple):
    """The Python version and the platform of a cluster's nodes."""

    python: str  # such as 3.11
    platform: str  # a wheel tag, such as manylinux_2_28_x86_64

    @property
    def machine(self) -> str:
        return self.platform.split("_", 3)[3]

    @property
    def glibc_minor(self) -> int:
        return int(self.platform.split("_")[2])


class Archive(NamedTuple):
    """A zip archive. `name` has a digest of its contents, so an uploaded one is never rebuilt."""

    link_name: str  # the directory in which a task finds it unpacked
    name: str
    write: Callable[[Path], None]


def get_default_platform() -> str:
    """Return the wheel tag of Linux nodes with the driver's architecture, or else x86_64."""
    machine = platform.machine() if sys.platform == "linux" else "x86_64"
    return f"manylinux_2_28_{machine}"


def list_archives(
    nodes: NodePlatform, progress: Progress, extras: Iterable[str] = ()
) -> list[Archive]:
    """Return the archives of our code, of its dependencies, and of each of `extras`.

    `extras` are keys of `EXTRA_DISTRIBUTIONS`.
    """
    check = _CHECK_NODE.format(
        expected=(nodes.python, nodes.machine),
        glibc_minor=nodes.glibc_minor,
        wrong_python_status=WRONG_PYTHON_STATUS,
        old_glibc_status=OLD_GLIBC_STATUS,
    )
    files = read_sources() | _read_kernels(nodes.machine)
    files["sitecustomize.py"] = (TASK_PRELUDE + check).encode()

    def install_requirements(label: str, requirements: list[str], directory: Path) -> None:
        progress.warn(f"Packing {label} for Python {nodes.python} on {nodes.platform}, once.")
        _install_with_pip(requirements, nodes, directory)

    groups = {"dependencies": list_requirements(nodes)}
    groups |= {name: [_format_requirement(name, EXTRA_DISTRIBUTIONS[name])] for name in extras}
    archives = [_define_archive("code", files, nodes, partial(_write_files, files))]
    for label, requirements in groups.items():
        populate = partial(install_requirements, label, requirements)
        archives.append(_define_archive(label, requirements, nodes, populate))
    return archives


def _define_archive(
    label: str, contents: object, nodes: NodePlatform, populate: Callable[[Path], None]
) -> Archive:
    """Return an archive of the directory that `populate` fills, named by `contents` and `nodes`."""
    digest = hashlib.sha256(repr((contents, nodes)).encode()).hexdigest()[:20]

    def write_archive(output_path: Path) -> None:
        with tempfile.TemporaryDirectory(prefix="closedsets-") as directory:
            populate(Path(directory))
            if nodes.python == DRIVER_PYTHON:
                # Tasks cannot write bytecode beside the sources, and unpacking loses file times.
                mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
                compileall.compile_dir(
                    directory, quiet=2, stripdir=directory, invalidation_mode=mode
                )
            with zipfile.ZipFile(output_path, "w", zipfile.ZIP_DEFLATED) as archive:
                for path in sorted(Path(directory).rglob("*")):
                    archive.write(path, path.relative_to(directory))

    return Archive(f"closedsets-{label}", f"closedsets-{label}-{digest}.zip", write_archive)


def _write_files(files: dict[str, bytes], directory: Path) -> None:
    for name, data in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data)


@cache
def read_sources() -> dict[str, bytes]:
    """Return the Python files of the packages that tasks import, by relative path."""
    files = {}
    for package in (closedsets_core, mr_jobs):
        directory = Path(package.__path__[0])
        for path in sorted(directory.rglob("*.py")):
            files[f"{package.__name__}/{path.relative_to(directory)}"] = path.read_bytes()
    return files


def _read_kernels(machine: str) -> dict[str, bytes]:
    """Return the kernel libraries and their manifest, which must have a variant for `machine`."""
    variants = [
        variant
        for variant in RELEASE_VARIANTS
        if (variant.system, variant.machine) == ("linux", machine)
    ]
    if not variants:
        raise RunError(
            "The architecture in ",
            Option("node_platform"),
            f" must be x86_64 or aarch64; got {machine!r}.",
        )
    find_library(variants)
    paths = [MANIFEST_PATH, *Manifest.read().libraries]
    return {f"closedsets_core/{path}": Path(resolve_path(path)).read_bytes() for path in paths}


def list_requirements(nodes: NodePlatform) -> list[str]:
    """Return pip requirements for the distributions that all tasks on `nodes` need."""
    python = tuple(map(int, nodes.python.split(".")))
    requirements = [_format_requirement(*item) for item in DISTRIBUTIONS.items()]
    return requirements + [name for name, removed_in in _BACKPORTS.items() if python >= removed_in]


def _format_requirement(name: str, min_version: str) -> str:
    """Require the driver's version, or the latest earlier one that has a wheel for the nodes."""
    return f"{name}>={min_version},<={metadata.version(name)}"


def _install_with_pip(requirements: list[str], nodes: NodePlatform, directory: Path) -> None:
    # pip matches only the listed tags, although a node also runs wheels for older glibc versions.
    tags = [f"manylinux_2_{minor}_{nodes.machine}" for minor in range(nodes.glibc_minor, 16, -1)]
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command += ["--no-deps", "--no-compile", "--only-binary=:all:", f"--target={directory}"]
    command += [f"--python-version={nodes.python}", "--implementation=cp"]
    command += [f"--platform={tag}" for tag in (*tags, f"manylinux2014_{nodes.machine}")]
    process = subprocess.run([*command, *requirements], capture_output=True, text=True)
    if process.returncode:
        last_line = process.stderr.strip().rpartition("\n")[2]
        raise RunError(
            f"pip cannot install the dependencies for Python {nodes.python} on {nodes.platform} "
            f"({last_line}). Check that pip can reach a package index, and check ",
            Option("node_python"),
            " and ",
            Option("node_platform"),
            ".",
        )
    for test_directory in [*directory.glob("*/tests"), *directory.glob("*/*/tests")]:
        shutil.rmtree(test_directory, ignore_errors=True)
