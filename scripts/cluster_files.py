"""The files of the development cluster: Hadoop's jars, its site files and its `hadoop` command."""

import json
import math
import os
import shlex
import shutil
import socket
import subprocess
import sys
import venv
from pathlib import Path

import psutil

SITE_TEMPLATES = Path(__file__).resolve().parent.parent / "hadoop-conf"
POM = SITE_TEMPLATES / "pom.xml"
BUILD = (SITE_TEMPLATES.parent / "build" / "cluster").resolve()
JARS, S3_JARS = BUILD / "jars", BUILD / "s3-jars"
HADOOP, MRJOB_CONF = BUILD / "bin" / "hadoop", BUILD / "mrjob.conf"
# Runs any command in the cluster's network namespace.
ENTER_NAMESPACE = BUILD / "bin" / "enter"
STATE = BUILD / "state"
LOGS = STATE / "logs"

# Hadoop uses internals of the JVM, which otherwise fails or warns in every command.
JAVA_PERMISSIONS = [
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--enable-native-access=ALL-UNNAMED",
    "--sun-misc-unsafe-memory-access=allow",
]
_CLASSPATH = [str(STATE / "conf"), f"{JARS}/*", f"{S3_JARS}/*"]
# Hadoop's jars come without its shell scripts. These are the main classes of the commands.
_COMMAND_CLASSES = {
    "fs": "org.apache.hadoop.fs.FsShell",
    "jar": "org.apache.hadoop.util.RunJar",
    "version": "org.apache.hadoop.util.VersionInfo",
    "job": "org.apache.hadoop.mapred.JobClient",
    "node": "org.apache.hadoop.yarn.client.cli.NodeCLI",
    "application": "org.apache.hadoop.yarn.client.cli.ApplicationCLI application",
}
# An application master and the largest default task.
_MIN_NODE_MEGABYTES = 5120


def find_tool(name: str) -> str:
    """Return the path of the program `name`, or an empty string."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin") or ""


def get_node_directory(node: int) -> Path:
    """Return the disk of `node`, which is numbered from 1."""
    return STATE / "nodes" / str(node)


def has_jars(directory: Path = JARS) -> bool:
    """Return whether `directory` has the jars of the current POM."""
    return directory.exists() and directory.stat().st_mtime >= POM.stat().st_mtime


def fetch_jars() -> None:
    """Download Hadoop, unless it is present."""
    _copy_dependencies(JARS)


def fetch_s3_jars() -> None:
    """Download the S3A connector and its 700 MB AWS SDK, unless they are present."""
    _copy_dependencies(
        S3_JARS,
        "-Ps3",
        "-DincludeArtifactIds=hadoop-aws,bundle,wildfly-openssl,analyticsaccelerator-s3",
    )


def write_site_files(node_count: int) -> None:
    """Create an empty state directory, with the configuration for `node_count` nodes."""
    shutil.rmtree(STATE, ignore_errors=True)
    for name in ("logs", *(f"conf/webapps/{app}" for app in ("hdfs", "datanode", "static"))):
        (STATE / name).mkdir(parents=True)
    STATE.chmod(0o700)
    core_count = len(os.sched_getaffinity(0))
    values = {
        "STATE": STATE,
        "CLASSPATH": ",".join(_CLASSPATH),
        "MEMORY_MB": max(_MIN_NODE_MEGABYTES, psutil.virtual_memory().total // 2**21 // node_count),
        # One container is the application master.
        "CONTAINERS": max(2, math.ceil((core_count + 1) / node_count)),
        # With three replicas on three nodes, a write could not replace a lost DataNode.
        "REPLICATION": min(2, node_count),
    }
    for template in [*SITE_TEMPLATES.glob("*.xml"), SITE_TEMPLATES / "log4j.properties"]:
        text = template.read_text()
        for name, value in values.items():
            text = text.replace(f"@{name}@", str(value))
        (STATE / "conf" / template.name).write_text(text)
    hosts = [f"127.0.0.1 localhost {socket.gethostname()}"]
    hosts += [f"127.0.1.{node} node{node}" for node in range(1, node_count + 1)]
    (STATE / "hosts").write_text("\n".join(hosts) + "\n")


def write_commands(namespace_pid: int) -> None:
    """Write the scripts that run commands in the namespaces of the process `namespace_pid`."""
    java_home = Path(find_tool("java")).resolve().parent.parent
    options = [
        *JAVA_PERMISSIONS,
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-Djava.net.preferIPv4Stack=true",
        f"-Djdk.net.hosts.file={STATE / 'hosts'}",
    ]
    cases = "".join(f"  {name}) class='{main}' ;;\n" for name, main in _COMMAND_CLASSES.items())
    scripts = {
        ENTER_NAMESPACE: (
            f'exec nsenter --target {namespace_pid} --user --net --preserve-credentials "$@"\n'
        ),
        HADOOP: (
            f'case "$1" in\n{cases}  *) class="$1" ;;\nesac\nshift\n'
            f"export LC_ALL=C.UTF-8 LANG=C.UTF-8 JAVA_HOME={shlex.quote(str(java_home))}\n"
            f"export JAVA_TOOL_OPTIONS='{' '.join(options)}'\n"
            f'exec {ENTER_NAMESPACE} "$JAVA_HOME/bin/java" -Xmx512m '
            f"-cp '{':'.join(_CLASSPATH)}' $class \"$@\"\n"
        ),
    }
    for path, script in scripts.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}")
        path.chmod(0o755)


def write_mrjob_conf() -> None:
    """Write the mrjob configuration. Its Python, like a real node's, has none of our packages."""
    venv.create(BUILD / "python", clear=True, symlinks=True)
    options = {
        "hadoop_bin": str(HADOOP),
        "hadoop_streaming_jar": str(next(JARS.glob("hadoop-streaming-*.jar"))),
        "python_bin": str(BUILD / "python" / "bin" / "python"),
    }
    MRJOB_CONF.write_text(json.dumps({"runners": {"hadoop": options}}, indent=2) + "\n")


def _copy_dependencies(directory: Path, *maven_options: str) -> None:
    if has_jars(directory):
        return
    print(f"Fetching {directory} with Maven.", flush=True)
    partial = directory.with_suffix(".partial")
    command = ["mvn", "-B", "-q", "-f", str(POM), "dependency:copy-dependencies", *maven_options]
    command += ["-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
    if subprocess.run(command).returncode:
        sys.exit("Maven could not fetch Hadoop. Check that it can reach Maven Central.")
    shutil.rmtree(directory, ignore_errors=True)
    partial.rename(directory)
