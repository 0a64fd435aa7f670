"""Install the package as users do, into clean environments outside the checkout, and run it.

The source `git` installs the last commit, not the working tree. The source `lowest` installs the
oldest dependencies that setup.cfg allows, and also runs the tests.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = ("wheel", "sdist", "git", "lowest")
TIMEOUT_SECONDS = 3600

BASKETS = "A C D\nB C E\nA B C E\nB E\nA B C E\n"
EXPECTED_OUTPUT = "B E (4)\nC (4)\nB C E (3)\nC A (3)\nB C E A (2)\n"

# Fails if a compiler package is installed, or if a kernel variant is missing or stale.
CHECK_INSTALLATION = """
from importlib.util import find_spec
from closedsets_core.kernels.library import find_library
from closedsets_core.kernels.variants import RELEASE_VARIANTS

assert not any(map(find_spec, ["numba", "llvmlite", "ziglang"])), "a compiler is installed"
for variant in RELEASE_VARIANTS:
    find_library([variant])
"""


def run_command(*command: object, directory: Path = ROOT, **variables: str) -> str:
    """Run `command` in `directory` with the environment `variables`, and return its stdout."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name != "PYTHONPATH" and not name.startswith("CLOSEDSETS_")
    }
    arguments = [str(argument) for argument in command]
    process = subprocess.run(
        arguments,
        cwd=directory,
        env=inherited | variables,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    if process.returncode:
        sys.exit(f"{shlex.join(arguments)} failed:\n{process.stdout}{process.stderr}")
    return process.stdout


def run_uv(*arguments: object) -> str:
    return run_command(sys.executable, "-m", "uv", *arguments)


def install_package(source: str, venv: Path, release_directory: Path) -> None:
    """Install the package from `source` into `venv`."""
    python, wheel = venv / "bin/python", next(release_directory.glob("*.whl"))
    if source == "lowest":
        options = ["--resolution=lowest-direct", "--compile-bytecode", "--python", python]
        run_uv(
            "pip",
            "install",
            *options,
            wheel,
            "-r",
            "pyproject.toml",
            "--extra=kernels",
            "--extra=test",
        )
        return
    requirements = {
        "wheel": wheel,
        "sdist": next(release_directory.glob("*.tar.gz")),
        "git": f"git+{ROOT.as_uri()}@{run_command('git', 'rev-parse', 'HEAD').strip()}",
    }
    # The build must need no system compiler or linker, so git is all that PATH adds to the venv.
    (venv / "bin/git").symlink_to(shutil.which("git") or "git")
    command = [python, "-m", "pip", "install", "--no-cache-dir", requirements[source]]
    run_command(*command, directory=venv, PATH=str(venv / "bin"))


def check_mining(venv: Path) -> None:
    """Run both algorithms, embedded and with `-r local`, without a writable home directory."""
    (venv / "baskets.dat").write_text(BASKETS)
    command = [venv / "bin/closedsets", "mine", "baskets.dat", "--min-count=2"]
    for algorithm, runner in product(["dci", "clopn"], [[], ["-r", "local"]]):
        options = ["--output-format=fimi", f"--algorithm={algorithm}", *runner]
        output = run_command(*command, *options, directory=venv, HOME=os.devnull)
        if output != EXPECTED_OUTPUT:
            sys.exit(f"{shlex.join(options)} printed\n{output}instead of\n{EXPECTED_OUTPUT}")


def check_source(source: str, venv: Path, release_directory: Path) -> None:
    """Create `venv`, install the package from `source`, and check the installation."""
    run_command(sys.executable, "-m", "venv", venv)
    start = time.perf_counter()
    install_package(source, venv, release_directory)
    print(f"{source}: installed in {time.perf_counter() - start:.0f} s", flush=True)
    check_mining(venv)
    if source == "lowest":
        print(f"{source}: {run_command(venv / 'bin/pytest', '-q').splitlines()[-1]}")
    else:
        run_command(venv / "bin/python", "-c", CHECK_INSTALLATION, directory=venv)
    print(f"{source}: both algorithms are correct, embedded and with -r local", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", nargs="+", choices=SOURCES, default=SOURCES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="closedsets-dist-") as directory:
        release_directory = Path(directory, "releases")
        # uv builds the wheel from the source archive, which exposes a file missing from the latter.
        run_uv("build", "--python", sys.executable, "--out-dir", release_directory)
        for source in options.source:
            check_source(source, Path(directory, source), release_directory)


if __name__ == "__main__":
    main()
