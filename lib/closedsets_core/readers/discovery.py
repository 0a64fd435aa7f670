"""Expansion of paths, directories and glob patterns into input files."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from operator import attrgetter
from pathlib import Path

from closedsets_core.errors import InputError
from closedsets_core.readers.files import STANDARD_INPUT, InputFile, make_read_error

# Table formats whose directories retain the data files of deleted rows. Each has a glob pattern
# that matches in the table's root directory, and a library that reads its current rows.
TABLE_FORMATS = {
    "Delta Lake": ("_delta_log", "deltalake"),
    "Apache Iceberg": ("metadata/*.metadata.json*", "pyiceberg"),
    "Apache Hudi": (".hoodie", "hudi"),
    "Apache Paimon": ("snapshot/snapshot-*", "pypaimon"),
}
_TABLE_FILE_SUFFIXES = (".parquet", ".orc", ".avro", ".metadata.json")
_DOCUMENTATION = re.compile(r"(?i)(readme|licen[cs]e|citation)(\.txt)?|.*\.(md|rst|names|pdf)")
_PARTITION = re.compile(r"([^=]+)=(.*)")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def find_files(paths: Iterable[str | os.PathLike[str]]) -> list[InputFile]:
    """Return the files that `paths` name, each of which is a file, a directory or a glob."""
    files: dict[str, InputFile] = {}  # by real path
    roots = []
    try:
        for path in map(Path, paths):
            root, matches = _expand_path(path)
            roots.append(root)
            # A pattern with ** matches both a directory and its files.
            real_paths = dict(pair for match in matches for pair in _iter_files(match))
            if not real_paths:
                raise InputError("The directory has no data files.", path=path)
            for name, real_path in real_paths.items():
                if real_path in files:
                    raise InputError("The file is given twice, so it would count twice.", path=name)
                files[real_path] = InputFile(name)
    except OSError as error:
        raise make_read_error(error, error.filename) from None
    # A single file that the user names is read as it is, even inside a table.
    if len(files) > 1 or name != str(path):
        _check_table_directories(files)
    _assign_partition_values(files.values(), os.path.commonpath(map(os.path.abspath, roots)))
    return list(files.values())


def is_data_name(name: str) -> bool:
    """Return False for a marker such as _SUCCESS, a hidden file, or a workbook's lock file."""
    return not name.startswith(("_", ".", "~$")) or (name[0] == "_" and "=" in name)


def is_documentation(path: str) -> bool:
    """Return whether `path` names a file that is published beside data, such as README.txt."""
    return bool(_DOCUMENTATION.fullmatch(path, path.rfind("/") + 1))


def parse_partition_values(directory_names: Iterable[str]) -> dict[str, str]:
    """Return the column values in Hive-style `directory_names`, such as `store=A`."""
    from urllib.parse import unquote

    matches = filter(None, map(_PARTITION.fullmatch, directory_names))
    return {
        unquote(match[1]): "" if match[2] == _NULL_PARTITION else unquote(match[2])
        for match in matches
    }


def check_table_listing(paths: Iterable[str]) -> None:
    """Raise InputError if `paths`, a listing with hidden files, has one of the `TABLE_FORMATS`."""
    listing = "\n".join(paths)
    for table_format, (pattern, _) in TABLE_FORMATS.items():
        expression = "[^/\n]*".join(map(re.escape, pattern.split("*")))
        if match := re.search(rf"/{expression}(?![^/\n])", listing):
            raise make_table_format_error(
                table_format, listing[: match.start()].rpartition("\n")[2]
            )


def make_table_format_error(table_format: str, directory: str) -> InputError:
    """Return the error for `directory`, the root of a table in one of the `TABLE_FORMATS`."""
    return InputError(
        f"The directory is a table in {table_format} format, so its files may contain deleted "
        "rows. Export the table's current rows as Parquet, or read it with the Python package "
        f"{TABLE_FORMATS[table_format][1]} and mine the resulting Arrow table.",
        path=directory,
    )


def _expand_path(path: Path) -> tuple[Path, list[Path]]:
    """Return the directory below which `path` selects files, and the paths that it matches."""
    if str(path) == STANDARD_INPUT:
        return path, [path]
    if path.exists() or (path := Path(os.path.expanduser(path))).exists():
        return path if path.is_dir() else path.parent, [path]
    root = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
    matches = [
        match
        for match in map(Path, sorted(glob.glob(str(path), recursive=True)))
        if all(is_data_name(part) or part in path.parts for part in match.parts)
    ]
    if not matches:
        raise InputError("There is no such file.", path=path)
    return root, matches


def _iter_files(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the path and the real path of `path`, or of each data file below it."""
    real_path = os.path.realpath(path)
    if str(path) == STANDARD_INPUT or not path.is_dir():
        yield str(path), real_path
        return
    with os.scandir(path) as entries:
        data_entries = [entry for entry in entries if is_data_name(entry.name)]
    for entry in sorted(data_entries, key=attrgetter("name")):
        if entry.is_file(follow_symlinks=False):
            yield entry.path.removeprefix("./"), f"{real_path}{os.sep}{entry.name}"
        else:
            yield from _iter_files(Path(entry))


def _check_table_directories(paths: Iterable[str]) -> None:
    """Raise InputError if a file among `paths` belongs to a table in one of `TABLE_FORMATS`."""
    directories = {os.path.dirname(path) for path in paths if path.endswith(_TABLE_FILE_SUFFIXES)}
    visited = set()
    for directory in map(os.path.abspath, sorted(directories)):
        while directory not in visited:
            visited.add(directory)
            for table_format, (pattern, _) in TABLE_FORMATS.items():
                has_entry = os.access(f"{directory}/{pattern.partition('/')[0]}", os.F_OK)
                if has_entry and glob.glob(pattern, root_dir=directory):
                    raise make_table_format_error(table_format, directory)
            directory = os.path.dirname(directory)


def _assign_partition_values(files: Iterable[InputFile], root: str) -> None:
    """Set the partition values of `files` from their directories below `root`."""
    values_by_directory: dict[str, dict[str, str]] = {}
    for file in files:
        if "=" in file.path:
            directory = os.path.dirname(file.path)
            if directory not in values_by_directory:
                names = os.path.abspath(directory).removeprefix(root).split(os.sep)
                values_by_directory[directory] = parse_partition_values(names)
            file.partition_values = values_by_directory[directory]
