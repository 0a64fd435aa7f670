"""Start or stop a Hadoop cluster on this machine, for development.

Hadoop's shuffle service and application masters listen on every interface, and whoever can connect
to the ResourceManager can run commands. So the cluster has a network namespace of its own.
"""

import argparse
import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from scripts import cluster_files
from scripts.cluster_files import (
    BUILD,
    ENTER_NAMESPACE,
    HADOOP,
    LOGS,
    MRJOB_CONF,
    STATE,
    find_tool,
    get_node_directory,
)

_UNSHARE = ["unshare", "--user", "--map-root-user", "--net"]
_NAME_NODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
_DATA_NODE = "org.apache.hadoop.hdfs.server.datanode.DataNode"
_RESOURCE_MANAGER = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager"
_NODE_MANAGER = "org.apache.hadoop.yarn.server.nodemanager.NodeManager"
_START_TIMEOUT_SECONDS = 300
_MAX_NODES = 9


def list_processes(directory: Path = STATE) -> list[psutil.Process]:
    """Return the processes that work in `directory`, outside our network namespace."""
    processes = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            is_inside = Path(process.cwd()).is_relative_to(directory)
            if is_inside and _get_namespace(process.pid) != _get_namespace(os.getpid()):
                processes.append(process)
    return processes


def count_nodes() -> int:
    """Return the number of running NodeManagers, or 0 if the cluster is down."""
    if not (MRJOB_CONF.exists() and list_processes()):
        return 0
    return _count_ready_nodes()


def start_cluster(node_count: int = 1) -> None:
    """Start a cluster of `node_count` nodes, unless one is running."""
    if count_nodes() == node_count:
        return
    _check_tools()
    stop_cluster()
    cluster_files.fetch_jars()
    cluster_files.write_site_files(node_count)
    try:
        cluster_files.write_commands(_create_namespace())
        if _start_daemon(_NAME_NODE, STATE, "-format", "-force").wait():
            sys.exit(f"Cannot format HDFS. See {LOGS}.")
        daemons = [_start_daemon(_NAME_NODE, STATE), _start_daemon(_RESOURCE_MANAGER, STATE)]
        for node in range(1, node_count + 1):
            daemons += start_node(node)
        wait_for_nodes(node_count, daemons)
    except BaseException:
        stop_cluster()
        raise
    cluster_files.write_mrjob_conf()


def stop_cluster() -> None:
    """Kill all processes of the cluster, and delete its data. Its logs remain."""
    _kill_processes(STATE)
    for path in (MRJOB_CONF, HADOOP, ENTER_NAMESPACE):
        path.unlink(missing_ok=True)
    for name in ("data", "nodes"):
        shutil.rmtree(STATE / name, ignore_errors=True)


@contextlib.contextmanager
def run_cluster(node_count: int | None = None) -> Iterator[None]:
    """Provide a cluster of `node_count` nodes, or of any size, then restore the former state."""
    former_count = count_nodes()
    start_cluster(node_count or former_count or 1)
    try:
        yield
    finally:
        if former_count:
            start_cluster(former_count)
        else:
            stop_cluster()


def start_node(node: int) -> list[subprocess.Popen[bytes]]:
    """Start the DataNode and the NodeManager of `node`, with their own disk and ports."""
    directory = get_node_directory(node)
    directory.mkdir(parents=True, exist_ok=True)
    properties = {
        "hadoop.tmp.dir": directory,
        "dfs.datanode.hostname": f"node{node}",
        **{f"dfs.datanode.{name}address": "localhost:0" for name in ("", "http.", "ipc.")},
        "yarn.nodemanager.hostname": f"node{node}",
        "yarn.nodemanager.log-dirs": LOGS / f"node{node}",
        "mapreduce.shuffle.port": 13561 + node,
    }
    arguments = [f"-D{name}={value}" for name, value in properties.items()]
    return [_start_daemon(daemon, directory, *arguments) for daemon in (_DATA_NODE, _NODE_MANAGER)]


def kill_node(node: int) -> None:
    """Kill the daemons and tasks of `node`. Its map outputs are lost; its HDFS blocks remain."""
    _kill_processes(get_node_directory(node))
    shutil.rmtree(get_node_directory(node) / "nm-local-dir")


def wait_for_nodes(node_count: int, daemons: Sequence[subprocess.Popen[bytes]]) -> None:
    """Wait until `node_count` nodes accept work. Exit if one of `daemons` ends first."""
    deadline = time.monotonic() + _START_TIMEOUT_SECONDS
    while _count_ready_nodes() != node_count:
        if time.monotonic() > deadline or any(daemon.poll() is not None for daemon in daemons):
            sys.exit(f"The cluster did not start. See {LOGS}.")
        time.sleep(2)


def _get_namespace(pid: int) -> str:
    return os.readlink(f"/proc/{pid}/ns/net")


def _kill_processes(directory: Path) -> None:
    # There is no state to save, and a NodeManager or an application master can outlive SIGTERM.
    while processes := list_processes(directory):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(processes, timeout=2)


def _check_tools() -> None:
    packages = {"java": "Java 25", "unshare": "Linux", "nsenter": "Linux", "ip": "iproute2"}
    if not cluster_files.has_jars():
        packages["mvn"] = "Maven"
    for tool, package in packages.items():
        if not find_tool(tool):
            sys.exit(f"The development cluster needs {package}: `{tool}` is not on the PATH.")
    java_command = ["java", *cluster_files.JAVA_PERMISSIONS, "-version"]
    if subprocess.run(java_command, capture_output=True).returncode:
        sys.exit("The development cluster needs Java 25, and `java` is an older version.")
    if subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode:
        sys.exit(
            "The development cluster needs Linux user and network namespaces, which this system "
            f"does not allow: `{shlex.join(_UNSHARE)} true` fails."
        )
    if any(character in str(BUILD) for character in " \"'$&,:<%#"):
        sys.exit(f"Hadoop cannot run in {BUILD}. Use a path without spaces or punctuation.")


def _create_namespace() -> int:
    """Start a process that keeps new user and network namespaces alive, and return its id."""
    script = f"{find_tool('ip')} link set lo up && echo ready && exec sleep infinity"
    process = subprocess.Popen(
        [*_UNSHARE, "sh", "-c", script],
        cwd=STATE,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    if (line := process.stdout.readline()) != b"ready\n":
        sys.exit(f"Cannot create the cluster's network namespace: {line.decode().strip()}")
    return process.pid


def _start_daemon(main_class: str, directory: Path, *arguments: str) -> subprocess.Popen[bytes]:
    suffix = "" if directory == STATE else f"-{directory.name}"
    with open(LOGS / f"{main_class.rpartition('.')[2]}{suffix}.log", "ab") as log:
        return subprocess.Popen(
            [HADOOP, main_class, *arguments],
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def _count_ready_nodes() -> int:
    """Return the number of running NodeManagers, or 0 if HDFS cannot store a byte."""
    listing = subprocess.run([HADOOP, "node", "-list"], capture_output=True).stdout
    if not (node_count := listing.count(b"RUNNING")):
        return 0
    write = [str(HADOOP), "fs", "-put", "-f", "-", "/tmp/ready"]
    return 0 if subprocess.run(write, input=b"\n", capture_output=True).returncode else node_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["up", "down"])
    parser.add_argument("--nodes", type=int, choices=range(1, _MAX_NODES + 1), default=1)
    arguments = parser.parse_args()
    if arguments.action == "up":
        start_cluster(arguments.nodes)
        print(f"The cluster is up. Use it with `-r hadoop -c {os.path.relpath(MRJOB_CONF)}`.")
    else:
        stop_cluster()
        print("The cluster is down.")


if __name__ == "__main__":
    main()
