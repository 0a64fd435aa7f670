"""Finding the cause of a failed Hadoop Streaming job in its log."""

import re

from closedsets_core.errors import ClosedSetsError, InputError, Option, RunError
from closedsets_core.readers.compression import make_corrupt_error
from mr_jobs.filesystems.base import CODEC_ERROR, CODEC_EXTENSIONS
from mr_jobs.framework.runner import JobSpec
from mr_jobs.runners import bundle

# Hadoop's client starts the diagnostics of each failed attempt with such a line.
_FAILED_ATTEMPT = re.compile(r"^.*Task Id : attempt_\w+, Status : FAILED$", re.MULTILINE)
_HADOOP_ERROR = re.compile(r"^(?:Error: |.* ERROR \S+ |.* failed due to: )(.+)", re.MULTILINE)
_PYTHON_ERROR = re.compile(r"^Traceback \(most recent call last\):\n(?:\s.*\n)+(.+)", re.MULTILINE)


def diagnose_failure(
    job: JobSpec, job_id: str, log: str, platform: bundle.NodePlatform, log_hint: str
) -> ClosedSetsError:
    """Return the error for `job`, which has failed with `log`.

    `job_id` identifies it to the user, and `log_hint` is a sentence that says where its logs are.
    Only the last failed attempt counts: a retry may have overcome the errors of the others.
    """
    name = f"the {job.job_class.NAME} job" + (f", {job_id}" if job_id else "")
    log = _FAILED_ATTEMPT.split(log)[-1]
    compressed = [file.uri for file in job.inputs.files if file.uri.endswith(CODEC_EXTENSIONS)]
    # A codec fails before the task's Python sees the data, and does not name the file.
    if compressed and CODEC_ERROR.search(log):
        if len(compressed) == 1:
            return make_corrupt_error(compressed[0])
        return InputError(
            f"A compressed file in {', '.join(job.inputs.globs)} is truncated or corrupt. "
            "`hadoop fs -text` fails on that file. Copy it again."
        )
    if error := _diagnose_node(log, platform) or _diagnose_memory(log, name):
        return error
    reasons = _PYTHON_ERROR.findall(log)[-1:] or _HADOOP_ERROR.findall(log)
    reason = (reasons or log.strip().splitlines()[-1:] or ["no message"])[0].strip()
    return RunError(f"Hadoop could not finish {name} ({reason}). {log_hint}")


def _diagnose_node(log: str, platform: bundle.NodePlatform) -> RunError | None:
    if re.search(rf"subprocess failed with code {bundle.WRONG_PYTHON_STATUS}\b", log):
        return RunError(
            f"The nodes' Python is not {platform.python} on {platform.machine}. Set python_bin in "
            "the mrjob configuration, or describe the nodes with ",
            Option("node_python"),
            " and ",
            Option("node_platform"),
            ".",
        )
    if re.search(rf"subprocess failed with code {bundle.OLD_GLIBC_STATUS}\b", log):
        return RunError(
            f"The nodes' glibc is older than {platform.platform} requires. Run `ldd --version` on "
            "a node, and pass its version in a tag such as ",
            Option("node_platform", f"manylinux_2_27_{platform.machine}"),
            ".",
        )
    if match := re.search(r'Cannot run program "([^"]*)"', log):
        return RunError(
            f"The nodes cannot run {match[1]}. Set python_bin in the mrjob configuration to "
            "their Python, which must be 3.11 or later."
        )
    return None


def _diagnose_memory(log: str, name: str) -> RunError | None:
    if re.search("beyond (the 'VIRTUAL'|virtual) memory limit", log):
        return RunError(
            f"YARN killed a task of {name}, for exceeding its container's virtual memory limit. "
            "Raise ",
            Option("container_memory"),
            " and keep ",
            Option("memory"),
            " lower, or raise yarn.nodemanager.vmem-pmem-ratio on the cluster.",
        )
    if re.search("beyond (the 'PHYSICAL'|physical) memory limit|Java heap space", log):
        return RunError(
            f"A task of {name}, exceeded the memory of its container. Raise ",
            Option("container_memory"),
            " and ",
            Option("jvm_heap"),
            ".",
        )
    return None
