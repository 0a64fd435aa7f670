"""A copy of the kernel toolchain with a few small kernels, which builds in seconds."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from closedsets_core.kernels.build.sources import SourceTree
from closedsets_core.kernels.manifest import PACKAGE_DIRECTORY

TOOLCHAIN_FILES = [
    "library.py",
    "intrinsics.py",
    *(f"build/{name}.py" for name in ("__main__", "builder", "frontend", "backend")),
]

SAMPLE_MODULES = {
    "callee.py": """
from closedsets_core.kernels.decorators import inline

@inline
def scale_value(value: int) -> int:
    return value * 2
""",
    "caller.py": """
from closedsets_core.kernels.callee import scale_value
from closedsets_core.kernels.decorators import kernel

@kernel
def call_scale(value: int) -> int:
    return scale_value(value)
""",
    "sample.py": """
from typing import Annotated, Any, NamedTuple

import numpy as np

from closedsets_core.kernels.decorators import kernel
from closedsets_core.kernels.intrinsics import load_word

Bytes = np.ndarray[Any, np.dtype[np.uint8]]
Int64s = np.ndarray[Any, np.dtype[np.int64]]
POINT = np.dtype([("x", np.int64), ("y", np.int64)], align=True)

class Pair(NamedTuple):
    values: Int64s
    points: Annotated[np.ndarray, POINT]

class Nested(NamedTuple):
    pair: Pair
    factor: int

@kernel
def echo_scalars(number: int, word: np.uint64, real: float, flag: bool):
    return number, word, real, flag

@kernel
def fill_points(nested: Nested) -> None:
    for index in range(len(nested.pair.values)):
        nested.pair.points[index].y = nested.pair.values[index] * nested.factor

@kernel
def get_value(values: Int64s, index: int) -> int:
    return values[index]

@kernel
def get_word(data: Bytes, offset: int) -> np.uint64:
    return load_word(data, offset)
""",
}


class KernelCheckout:
    """A package under `root` whose builds use `cache_directory`."""

    def __init__(self, root, cache_directory):
        self.root, self.cache_directory = root, cache_directory
        self.kernel_directory = root / "closedsets_core/kernels"
        self.library_directory = self.kernel_directory / "compiled"
        sources = SourceTree()
        for name in TOOLCHAIN_FILES:
            sources.compute_digest(f"kernels/{name}")
        for path in [*sources.contents, "__init__.py", "kernels/__init__.py"]:
            target = root / "closedsets_core" / path
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(Path(PACKAGE_DIRECTORY, path), target)
        for name, text in SAMPLE_MODULES.items():
            (self.kernel_directory / name).write_text(text)

    def run_python(self, *arguments, variant=""):
        environment = os.environ | {
            "PYTHONPATH": str(self.root),
            "CLOSEDSETS_BUILD_CACHE": str(self.cache_directory),
            "CLOSEDSETS_KERNELS": variant,
        }
        command = [sys.executable, "-B", "-P", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    def build_kernels(self, *options, variant=""):
        """Run the build, and return the names of the modules that it compiled."""
        process = self.run_python("-m", "closedsets_core.kernels.build", *options, variant=variant)
        assert process.returncode == 0, process.stderr
        return set(re.findall(r"Compiling closedsets_core\.kernels\.(\w+)", process.stderr))

    def edit_module(self, name, old, new):
        path = self.kernel_directory / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
