"""Opening the input on a runner, and deciding whether the tasks or the driver read it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import PurePosixPath
from typing import Any

from closedsets_core.errors import InputError, Option
from closedsets_core.pipeline.work_directory import compute_digest
from closedsets_core.progress import Progress
from closedsets_core.readers.dataset import Dataset, open_dataset
from closedsets_core.readers.files import InputFile
from closedsets_core.readers.options import ReadOptions
from closedsets_core.runtime.resources import GIB, Resources
from mr_jobs.filesystems.base import FileInfo, FileSet, is_remote_uri
from mr_jobs.framework.chain import SPLIT_BYTES, JobChain, make_output_exists_error, open_chain
from mr_jobs.framework.runner import RunnerOptions
from mr_jobs.inputs.listing import InputListing, list_input
from mr_jobs.inputs.mirror import InputMirror
from mr_jobs.inputs.sampling import get_codec_suffix, read_head
from mr_jobs.inputs.source import JobSource, TaskFiles
from mr_jobs.runners.bundle import read_sources
from mr_jobs.runners.factory import create_runner

# A local task reads one file, and takes longer to start than the driver takes for a small file.
_MAX_LOCAL_FILES_PER_SLOT = 4
# Hadoop starts a task for each file. Beyond this many, tasks read several small files each.
_MAX_STREAMED_SMALL_FILES = 8
# A task reads a whole text file only up to this size. Hadoop can divide a larger one.
_MAX_WHOLE_FILE_BYTES = GIB


@contextmanager
def open_runner_chain(
    options: RunnerOptions,
    uris: Sequence[str],
    output_uri: str | None,
    resources: Resources,
    progress: Progress,
) -> Iterator[JobChain]:
    """Create the runner of `options`, and check that it can read `uris` and create `output_uri`."""
    with closing(create_runner(options, resources, progress)) as runner:
        for uri in (*uris, options.work_dir, output_uri):
            if uri and is_remote_uri(uri) and not runner.file_system.supports(uri):
                alternative = "emr" if uri.startswith(("s3://", "s3a://")) else "hadoop"
                raise InputError(
                    Option("runner", options.name),
                    f" cannot access {uri}. Use ",
                    Option("runner", alternative),
                    ".",
                )
        if output_uri and runner.file_system.exists(output_uri):
            raise make_output_exists_error(output_uri)
        with open_chain(runner, resources.spill_directory, compute_digest(read_sources())) as chain:
            if options.work_dir and not chain.directory.is_persistent:
                reason = " is not on the cluster, so this run cannot be resumed."
                progress.warn(Option("work_dir"), reason)
            yield chain


@contextmanager
def open_source(
    chain: JobChain, data: Any, uris: Sequence[str], options: ReadOptions, resources: Resources
) -> Iterator[JobSource]:
    """Open the remote input `uris`, or the local input `data` if there are none."""
    if not uris:
        dataset = open_dataset(data, options, resources)
        yield JobSource(chain, dataset, resources, _find_local_task_files(chain, dataset))
        return
    listing, progress = list_input(chain.file_system, uris), chain.runner.progress
    mirror = InputMirror(listing, chain.local_directory)
    with ExitStack() as cleanup:
        cleanup.enter_context(mirror.locate_errors())
        if sample := _sample_input(chain, listing, mirror, options, resources):
            yield JobSource(chain, sample[0], resources, sample[1])
        else:
            progress.warn("Tasks cannot read this input, so the driver downloads it.")
            paths = mirror.download_files(chain.file_system, progress)
            yield JobSource(chain, open_dataset(paths, options, resources), resources)


def _find_local_task_files(chain: JobChain, dataset: Dataset) -> TaskFiles | None:
    """Return the files of `dataset`, if tasks on this machine can read any range of their lines."""
    paths = [path.absolute() for path in dataset.files]
    max_file_count = _MAX_LOCAL_FILES_PER_SLOT * (chain.runner.slot_count or 0)
    if not (dataset.is_plain_text and 0 < len(paths) <= max_file_count):
        return None
    if not all(InputFile(path).is_stored_uncompressed() for path in paths):
        return None
    return TaskFiles(FileSet([FileInfo(str(path), path.stat().st_size) for path in paths], []))


def _sample_input(
    chain: JobChain,
    listing: InputListing,
    mirror: InputMirror,
    options: ReadOptions,
    resources: Resources,
) -> tuple[Dataset, TaskFiles] | None:
    """Open the head of the first file, if tasks can read all files, and in the same way."""

    def open_head(index: int) -> Dataset | None:
        file = listing.files[index]
        if (head := heads.pop(index, None) or read_head(chain, file)) is None:
            return None
        paths = mirror.write_sample(index, file, head, get_codec_suffix(file.uri))
        dataset = open_dataset(paths, options, resources)
        return dataset if dataset.split_plan is not None else None

    # A Parquet part may have no rows, and then has nothing to infer from.
    heads: dict[int, bytes | None] = {}
    for first_index, file in enumerate(listing.files):
        heads[first_index] = head = read_head(chain, file)
        if head != b"":
            break
    if not head or (dataset := open_head(first_index)) is None:
        return None
    partition_values = [listing.get_partition_values(file) for file in listing.files]
    plan = dataset.split_plan or {}
    if plan["format"] == "parquet":
        return dataset, TaskFiles(listing, partition_values)
    reads_whole_files = bool(plan.get("partition_count")) or _should_read_whole_files(listing)
    # Only the first split of a file sees its header, so the headers of split files must agree.
    has_shared_header = not (dataset.is_plain_text or reads_whole_files)
    indexes = range(len(listing.files)) if has_shared_header else _index_distinct_types(listing)
    for index in indexes[1:]:
        if (other := open_head(index)) is None or other.split_plan != dataset.split_plan:
            return None
    return dataset, TaskFiles(listing, partition_values if reads_whole_files else None)


def _should_read_whole_files(listing: InputListing) -> bool:
    """Return whether tasks should open the text files themselves, instead of through Hadoop."""
    sizes = [file.size for file in listing.files]
    has_many_small_files = (
        len(sizes) > max(_MAX_STREAMED_SMALL_FILES, listing.size // (2 * SPLIT_BYTES))
        and max(sizes) <= _MAX_WHOLE_FILE_BYTES
    )
    has_zstandard = any(file.uri.endswith(".zst") for file in listing.files)
    return has_many_small_files or has_zstandard or listing.has_hidden_files


def _index_distinct_types(listing: InputListing) -> list[int]:
    """Return the index of the first file with each distinct extension."""
    indexes: dict[tuple[str, ...], int] = {}
    for index, file in enumerate(listing.files):
        suffixes = PurePosixPath(file.uri).suffixes[-2:]
        indexes.setdefault(tuple(suffix for suffix in suffixes if suffix[1:2].isalpha()), index)
    return list(indexes.values())
