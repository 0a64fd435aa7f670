"""The options that run a pipeline as MapReduce jobs."""

import re
from dataclasses import dataclass
from pathlib import Path

from closedsets_core.errors import InputError, Option
from closedsets_core.options import (
    build_value_error,
    option,
    parse_path,
    parse_positive_integer,
    parse_size,
)

RUNNERS = ("inline", "local", "hadoop", "emr")
_NODE_OPTIONS = ("container_memory", "jvm_heap", "node_python", "node_platform")
_SECTION = "cluster"


def _parse_platform(value: str, name: str) -> str:
    if not re.fullmatch(r"manylinux_2_\d\d_\w+", str(value)):
        raise build_value_error(name, "a platform tag such as manylinux_2_28_aarch64", value)
    return value


@dataclass(frozen=True)
class ClusterOptions:
    """The runner and its settings. Sizes are in bytes."""

    runner: str | None = option(
        None,
        "run as mrjob steps (default: run in this process)",
        _SECTION,
        choices=RUNNERS,
        short_flag="-r",
    )
    conf: Path | None = option(
        None,
        "mrjob configuration file; no other is read",
        _SECTION,
        metavar="FILE",
        parse=parse_path,
        short_flag="-c",
    )
    mappers: int | None = option(
        None,
        "map tasks for each job (default: by the size of its input)",
        _SECTION,
        metavar="N",
        parse=parse_positive_integer,
    )
    reducers: int | None = option(
        None,
        "reduce tasks for each job (default: by the data)",
        _SECTION,
        metavar="N",
        parse=parse_positive_integer,
    )
    container_memory: int | None = option(
        None,
        "memory of each task and its JVM (default: 2G)",
        _SECTION,
        metavar="SIZE",
        parse=parse_size,
    )
    jvm_heap: int | None = option(
        None, "heap of each task's JVM (default: 512M)", _SECTION, metavar="SIZE", parse=parse_size
    )
    node_python: str | None = option(
        None,
        "Python version on the nodes, such as 3.12 (default: from python_bin, or the driver's)",
        _SECTION,
        metavar="VERSION",
    )
    node_platform: str | None = option(
        None,
        "platform tag of the nodes, such as manylinux_2_28_aarch64",
        _SECTION,
        metavar="TAG",
        parse=_parse_platform,
    )
    cluster_id: str | None = option(
        None, "a running EMR cluster (default: start one)", _SECTION, metavar="ID"
    )

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None:
                continue
            if self.runner is None:
                raise InputError(Option(name), " requires ", Option("runner"), ".")
            if name in _NODE_OPTIONS and self.runner in ("inline", "local"):
                raise InputError(
                    Option(name),
                    " is for a cluster, and does not apply to ",
                    Option("runner", self.runner),
                    ".",
                )
        if self.cluster_id is not None and self.runner != "emr":
            raise InputError(Option("cluster_id"), " requires ", Option("runner", "emr"), ".")
        if self.cluster_id == "":
            raise InputError(
                Option("cluster_id"), " is empty. Pass an id, or omit it to start a cluster."
            )
