"""The archive of our code carries the kernels, and checks the node that it runs on."""

import os
import subprocess
import sys
import zipfile

import pytest

from closedsets_core.errors import RunError
from closedsets_core.kernels.manifest import Manifest
from closedsets_core.progress import Progress
from mr_jobs.runners import bundle

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="nodes run Linux")

NODES = bundle.NodePlatform(bundle.DRIVER_PYTHON, bundle.get_default_platform())


def run_on_node(nodes, directory, program):
    bundle.list_archives(nodes, Progress())[0].write(directory / "code.zip")
    zipfile.ZipFile(directory / "code.zip").extractall(directory / "code")
    environment = os.environ | {"PYTHONPATH": str(directory / "code")}
    command = [sys.executable, "-P", "-c", program]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_node_loads_the_shipped_kernels(tmp_path):
    program = "from closedsets_core.kernels.library import load_library; print(load_library())"
    assert f"{tmp_path}/code/closedsets_core/" in run_on_node(NODES, tmp_path, program).stdout


def test_node_with_an_old_glibc_exits_with_its_own_status(tmp_path):
    nodes = NODES._replace(platform=f"manylinux_2_999_{NODES.machine}")
    assert run_on_node(nodes, tmp_path, "").returncode == bundle.OLD_GLIBC_STATUS


def test_driver_reports_a_variant_that_is_not_built(monkeypatch):
    monkeypatch.setattr(Manifest, "read", lambda: Manifest({}, {}))
    with pytest.raises(RunError, match=r"linux-aarch64-baseline.so is not built.*ARGS=--all"):
        bundle.list_archives(NODES._replace(platform="manylinux_2_28_aarch64"), Progress())


def test_driver_rejects_an_unsupported_architecture():
    with pytest.raises(RunError, match="must be x86_64 or aarch64; got 's390x'"):
        bundle.list_archives(NODES._replace(platform="manylinux_2_28_s390x"), Progress())
