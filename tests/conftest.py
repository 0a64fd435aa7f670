import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", "60")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_EC2_METADATA_DISABLED="true",
    PYTHONPATH=os.pathsep.join([str(ROOT), str(ROOT / "lib")]),
)


@pytest.fixture(scope="session")
def shared():
    """The directory of the public data sets."""
    directory = ROOT.parent / "shared"
    if not (directory / "data").is_dir():
        pytest.skip("the public data sets are not in ../shared")
    return directory


@pytest.fixture(scope="session")
def command():
    """A function that runs `closedsets` with its arguments in a subprocess."""

    def run_command(*arguments, timeout=300, **options):
        options = {"capture_output": True, "text": True, "timeout": timeout} | options
        return subprocess.run([sys.executable, "-m", "closedsets", *map(str, arguments)], **options)

    return run_command
