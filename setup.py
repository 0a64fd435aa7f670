"""What setup.cfg cannot declare: packages under two roots, and compiling the kernels."""

import os
import shutil
import subprocess
import sys

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py


class BuildWithKernels(build_py):
    """Compiles all kernel variants into a wheel, or this machine's into an editable checkout."""

    def run(self) -> None:
        if not self.editable_mode:
            # An earlier build may have left modules that no longer exist.
            shutil.rmtree(self.build_lib, ignore_errors=True)
        super().run()
        root, options = ("lib", []) if self.editable_mode else (self.build_lib, ["--all"])
        # pip isolates the build requirements through PYTHONPATH, so it must be extended.
        python_path = os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-B", "-P", "-m", "closedsets_core.kernels.build", *options]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": python_path}, check=True)


setup(
    packages=find_packages(include=["closedsets*", "mr_jobs*"]) + find_packages("lib"),
    cmdclass={"build_py": BuildWithKernels},
)
