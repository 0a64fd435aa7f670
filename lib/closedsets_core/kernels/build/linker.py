"""Links object files with the linkers in the `ziglang` package, so no system compiler is needed."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from closedsets_core.kernels.variants import Variant


def link_library(objects: Sequence[Path], variant: Variant) -> bytes:
    """Return a shared library of `objects`, whose imports resolve in the Python process."""
    name = variant.file_name
    if variant.system == "linux":
        options = ["ld.lld", "-shared", "-z", "noexecstack", "-o", name]
    else:
        options = ["build-lib", "-dynamic", "-target", "aarch64-macos.11.0", "-fno-compiler-rt"]
        options += ["-fallow-shlib-undefined", f"-femit-bin={name}"]
        options += ["--cache-dir", ".", "--global-cache-dir", "."]
    command = [sys.executable, "-m", "ziglang", *options, *map(str, objects)]
    with tempfile.TemporaryDirectory(prefix="closedsets-") as directory:
        subprocess.run(command, cwd=directory, check=True)
        return Path(directory, name).read_bytes()
