"""Running one job alone, as `python -m mr_jobs.NAME`, under mrjob's usual switches."""

import json
import os
import sys
from argparse import BooleanOptionalAction
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from closedsets_core.blocks import Itemsets
from closedsets_core.errors import (
    ClosedSetsError,
    InputError,
    Message,
    MessagePart,
    Option,
    format_flags,
)
from closedsets_core.options import get_option_specs, parse_options, parse_positive_integer
from closedsets_core.progress import Progress
from closedsets_core.readers.options import ReadOptions
from closedsets_core.runtime.memory_limit import allocate_resources, get_resident_bytes
from closedsets_core.runtime.serialization import Block
from mr_jobs.filesystems.base import escape_glob, is_remote_uri
from mr_jobs.framework.chain import JobData
from mr_jobs.framework.job_directory import select_parts
from mr_jobs.framework.pipeline_job import (
    ITEMSETS_TAG,
    MiningRequest,
    PipelineJob,
    decode_labels,
    iter_rows,
)
from mr_jobs.framework.records import load_blocks
from mr_jobs.framework.runner import RunnerOptions

if TYPE_CHECKING:
    from mr_jobs.inputs.source import JobSource

# In an output directory: what the next job needs to know. Hadoop skips names that start with `_`.
_STATE_FILE = "_job.json"
_RUNNERS = ("inline", "local", "hadoop", "emr")


class StandaloneJob(PipelineJob):
    """A job that can also be its own driver. It then prints its records as text."""

    # The jobs whose output directory this one takes. Without any, it takes the user's input.
    PREVIOUS_JOBS: ClassVar[tuple[str, ...]] = ()

    def run_alone(self, driver: "StandaloneDriver") -> JobData:
        """Submit this job to `driver.chain`, and return its output."""
        raise NotImplementedError

    def format_output(self, driver: "StandaloneDriver", output: JobData) -> Iterator[str]:
        """Yield the lines of text that show the records in `output`."""
        raise NotImplementedError

    def configure_args(self) -> None:
        super().configure_args()
        self.arg_parser.add_argument("--mappers", metavar="N", help="number of map tasks")
        self.arg_parser.add_argument("--reducers", metavar="N", help="number of reduce tasks")
        for name, spec in get_option_specs(ReadOptions).items() if not self.PREVIOUS_JOBS else ():
            action = "append" if spec.repeatable else "store"
            arguments: dict[str, Any] = (
                {"action": BooleanOptionalAction}
                if spec.is_flag
                else {"action": action, "metavar": spec.metavar, "choices": spec.choices}
            )
            help_text = spec.render_help(format_flags).replace("%", "%%")
            self.arg_parser.add_argument(f"--{name.replace('_', '-')}", help=help_text, **arguments)

    def execute(self) -> None:
        is_task = self.options.run_mapper or self.options.run_reducer
        if is_task and not self.options.parameter_file:
            self._exit_with_error(InputError("A task needs a driver. Omit --mapper and --reducer."))
        super().execute()

    def run_job(self) -> None:
        """Run the whole job. Exit with status 2 for invalid input, and 1 for another failure."""
        try:
            with ExitStack() as cleanup:
                driver = StandaloneDriver(self, cleanup)
                output = self.run_alone(driver)
                driver.save_state(output)
                if driver.should_print:
                    for line in self.format_output(driver, output):
                        self.stdout.write(f"{line}\n".encode(errors="surrogateescape"))
                    self.stdout.flush()
        except ClosedSetsError as error:
            self._exit_with_error(error)
        except KeyboardInterrupt:
            sys.exit(130)

    def _exit_with_error(self, error: ClosedSetsError) -> NoReturn:
        self.stderr.write(f"{self.NAME}: {error.render(format_flags)}\n".encode(errors="replace"))
        sys.exit(2 if isinstance(error, InputError) else 1)


class _StderrProgress(Progress):
    def __init__(self, job: StandaloneJob) -> None:
        self._job = job

    def warn(self, *parts: MessagePart) -> None:
        if not self._job.options.quiet:
            self._job.stderr.write(f"{Message(*parts).render(format_flags)}\n".encode())
            self._job.stderr.flush()


class StandaloneDriver:
    """The runner and the input that the command line of `job` names. `cleanup` closes them."""

    def __init__(self, job: StandaloneJob, cleanup: ExitStack) -> None:
        from mr_jobs.inputs.opening import open_runner_chain

        self._job, self._cleanup = job, cleanup
        switches = job.options
        self._paths = [_make_absolute(path) for path in switches.args or ["-"]]
        self.output_uri = switches.output_dir and _make_absolute(switches.output_dir)
        # As in mrjob, a job without an output directory prints its output.
        self.should_print = switches.cat_output or (
            switches.cat_output is None and not self.output_uri
        )
        self.resources = allocate_resources(None, None, None, get_resident_bytes())
        self.progress = _StderrProgress(job)
        options = _get_runner_options(job)
        self.chain = cleanup.enter_context(
            open_runner_chain(options, self._paths, self.output_uri, self.resources, self.progress)
        )
        if self.output_uri:
            self._check_accessible(self.output_uri)

    @cached_property
    def previous_output(self) -> JobData:
        """The output of the previous job."""
        files = self.chain.file_system.list_files(escape_glob(self._paths[0])) or []
        parts = select_parts(self._paths[0], files)
        if len(parts.files) != self._state["parameters"]["reducer_count"]:
            raise InputError("A part is missing. Run the previous job again.", path=self._paths[0])
        return JobData(parts, self._state["identity"], parameters=self._state["parameters"])

    @cached_property
    def source(self) -> "JobSource":
        """The user's input: that of the command line, or the one that the first job read."""
        from mr_jobs.inputs.opening import open_source

        paths, options = self._state["input"], ReadOptions(**self._state["read_options"])
        uris = list(filter(is_remote_uri, paths))
        if 0 < len(uris) < len(paths):
            raise InputError("Some inputs are on a cluster and some are local.")
        source = self._cleanup.enter_context(
            open_source(self.chain, list(map(Path, paths)), uris, options, self.resources)
        )
        versions = source.get_versions()
        if self._state.setdefault("input_versions", versions) != versions:
            raise InputError("The input changed after it was counted. Start from the first job.")
        return source

    def iter_blocks(self, output: JobData, tag: str, block_type: type[Block]) -> Iterator[Block]:
        """Yield the blocks of `block_type` in the records of `output` that have `tag`."""
        with self.chain.open_records(output.files.files) as records:
            yield from load_blocks(records, tag, block_type)

    def format_itemsets(self, output: JobData) -> Iterator[str]:
        """Yield a line for each itemset in `output`, with its items by rank."""
        labels = decode_labels(MiningRequest.from_parameters(output.parameters).flist)
        yield "count\titems"
        for block in self.iter_blocks(output, ITEMSETS_TAG, Itemsets):
            for ranks, count in iter_rows(block):
                yield f"{count}\t{' '.join(labels[rank] for rank in ranks)}"

    def save_state(self, output: JobData) -> None:
        """Store in the output directory, if there is one, what the next job needs."""
        if self.output_uri:
            fields = {"job": self._job.NAME, "identity": output.identity}
            state = self._state | fields | {"parameters": output.parameters}
            self.chain.directory.write_file(
                f"{self.output_uri}/{_STATE_FILE}", json.dumps(state).encode()
            )

    @cached_property
    def _state(self) -> dict[str, Any]:
        expected_jobs = self._job.PREVIOUS_JOBS
        if not expected_jobs:
            options = parse_options(ReadOptions, vars(self._job.options))
            return {"input": self._paths, "read_options": asdict(options)}
        uri, file_system = f"{self._paths[0]}/{_STATE_FILE}", self.chain.file_system
        self._check_accessible(self._paths[0])
        if len(self._paths) == 1 and file_system.exists(uri):
            with file_system.open_files([uri]) as content:
                state = json.load(content)
            if state["job"] in expected_jobs:
                return state
        raise InputError(f"The input must be one output directory of {' or '.join(expected_jobs)}.")

    def _check_accessible(self, uri: str) -> None:
        if not self.chain.file_system.supports(uri):
            runner = Option("runner", self.chain.runner.options.name)
            raise InputError(runner, " needs a URI on the cluster for a job's directory.", path=uri)


def _make_absolute(path: str) -> str:
    return path.rstrip("/") if is_remote_uri(path) or path == "-" else os.path.abspath(path)


def _get_runner_options(job: StandaloneJob) -> RunnerOptions:
    from mr_jobs.framework.mrjob_adapter import get_switch_options

    switches = job.options
    name, conf_paths = switches.runner or "inline", switches.conf_paths or []
    if name not in _RUNNERS:
        raise InputError(Option("runner"), f" must be one of {', '.join(_RUNNERS)}; got {name!r}.")
    if len(conf_paths) > 1:
        raise InputError(Option("conf_path"), " may be given once. Use `include:` in that file.")
    mappers, reducers = (
        value and parse_positive_integer(value, option)
        for option, value in (("mappers", switches.mappers), ("reducers", switches.reducers))
    )
    return RunnerOptions(
        name,
        Path(conf_paths[0]) if conf_paths else None,
        mappers=mappers,
        reducers=reducers,
        mrjob_options=get_switch_options(job),
    )
