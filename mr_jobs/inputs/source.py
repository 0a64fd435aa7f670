"""The input as jobs read it: the user's own files where possible, or uploaded records."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

from closedsets_core.blocks import LabelledBaskets
from closedsets_core.pipeline.work_directory import compute_digest
from closedsets_core.readers.dataset import Dataset
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.threads import map_ordered
from mr_jobs.filesystems.base import FileInfo, FileSet
from mr_jobs.filesystems.local import LocalFileSystem
from mr_jobs.framework.chain import JobChain, JobData
from mr_jobs.framework.pipeline_job import LABELLED_TAG, split_labelled_baskets
from mr_jobs.framework.records import RecordKey, format_record
from mr_jobs.framework.splits import FileRange
from mr_jobs.inputs.manifest import estimate_cost, plan_splits, upload_manifest

# Parquet decodes to about this multiple of its size.
_PARQUET_EXPANSION = 4
# What tasks import to parse a format.
_FORMAT_PACKAGES: dict[str, tuple[str, ...]] = {"parquet": ("pyarrow",), "jsonl": ("msgspec",)}


@dataclass(frozen=True)
class TaskFiles:
    """The files that tasks read."""

    files: FileSet
    # For each file, if tasks open the files themselves. None if Hadoop passes them the lines.
    partition_values: Sequence[Mapping[str, str]] | None = None


class JobSource:
    """The input of the jobs in `chain`.

    With `task_files`, tasks read those files, and `dataset` may cover only the head of one.
    Otherwise the driver reads `dataset` and uploads its baskets.
    """

    def __init__(
        self,
        chain: JobChain,
        dataset: Dataset,
        resources: Resources,
        task_files: TaskFiles | None = None,
    ) -> None:
        self.chain = chain
        self.dataset = dataset
        self.task_files = task_files
        self._resources = resources
        self._split_plan = dataset.split_plan if task_files else None
        self._format = self._split_plan["format"] if self._split_plan else ""
        self._is_parquet = self._format == "parquet"
        self._versions = self._read_versions()

    @property
    def needs_grouping(self) -> bool:
        """Whether the rows of one basket may be in different splits."""
        from closedsets_core.readers.splits import needs_grouping

        return self._split_plan is not None and needs_grouping(self._split_plan)

    @property
    def estimated_bytes(self) -> int:
        """The approximate size of the input once it is decoded."""
        size = (self.task_files or self.data).files.size
        return size * _PARQUET_EXPANSION if self._is_parquet else size

    @cached_property
    def data(self) -> JobData:
        """The input of the first job. The first access uploads what is needed."""
        if self.task_files is None:
            with closing(self._iter_record_lines()) as lines:
                return self.chain.upload_lines(lines)
        files, partition_values = self.task_files.files, self.task_files.partition_values
        parameters = {"split_plan": self._split_plan}
        packages = _FORMAT_PACKAGES.get(self._format, ())
        if partition_values is None:
            identity = compute_digest(files.files, self._versions)
            return JobData(files, identity, "text", None, packages, parameters)
        ranges = [
            FileRange(*file, 0, file.size, values)
            for file, values in zip(files.files, partition_values, strict=True)
        ]
        cost = max(estimate_cost(ranges), self.estimated_bytes)
        splits = plan_splits(ranges, self.chain.choose_mapper_count(cost), self._is_parquet)
        has_zstandard = any(file.uri.endswith(".zst") for file in ranges)
        packages += ("py4j", "pyarrow") if has_zstandard else ("py4j",)
        manifest = upload_manifest(self.chain, splits, self._versions, packages)
        return replace(manifest, parameters=parameters)

    def has_changed(self) -> bool:
        """Return whether a file that tasks read has been modified since the input was opened."""
        return self._read_versions() != self._versions

    def get_versions(self) -> list[str]:
        """Return a string for each input file that changes whenever the file is written."""
        if self.task_files:
            return self._versions
        paths = [
            path
            for path in self.dataset.files
            if not path.is_relative_to(self.chain.local_directory)
        ]
        return LocalFileSystem().get_versions(
            [FileInfo(str(path), 0) for path in paths if path.is_file()]
        )

    def _read_versions(self) -> list[str]:
        files = self.task_files.files.files if self.task_files else []
        return self.chain.file_system.get_versions(files)

    def _iter_record_lines(self) -> Generator[bytes, None, None]:
        progress = self.chain.runner.progress

        def format_lines(parse_block: Callable[[], LabelledBaskets]) -> list[bytes]:
            block = parse_block()
            progress.advance(int(block.baskets.weights.sum()))
            key = RecordKey(LABELLED_TAG)
            return [format_record(key, chunk) for chunk in split_labelled_baskets(block)]

        progress.start_stage("Reading", unit=" baskets")
        for lines in map_ordered(format_lines, self.dataset.source, self._resources.threads):
            yield from lines
