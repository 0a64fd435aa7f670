"""Expanding remote URIs into input files, by the same rules as local paths."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from closedsets_core.errors import InputError
from closedsets_core.readers.discovery import (
    check_table_listing,
    is_data_name,
    parse_partition_values,
)
from mr_jobs.filesystems.base import FileInfo, FileSet, FileSystem, escape_glob

_WILDCARD = re.compile(r"[*?\[{]")


@dataclass(frozen=True)
class InputListing(FileSet):
    """The non-empty input files. Their first `root_depth` path names are the input's directory."""

    root_depth: int

    def get_relative_names(self, file: FileInfo) -> list[str]:
        """Return the path names of `file` below the input's directory."""
        return _split_names(file.uri)[self.root_depth :]

    def get_partition_values(self, file: FileInfo) -> dict[str, str]:
        """Return the Hive partition values that the directories of `file` give it."""
        return parse_partition_values(self.get_relative_names(file)[:-1])

    @property
    def has_hidden_files(self) -> bool:
        """Whether a file has a name that Hadoop's input formats would skip."""
        names = (name for file in self.files for name in self.get_relative_names(file))
        return any(name.startswith(("_", ".")) for name in names)


def list_input(file_system: FileSystem, uris: Sequence[str]) -> InputListing:
    """List the files of `uris`. Each is taken literally if it exists, and otherwise as a glob."""
    files: dict[str, FileInfo] = {}
    globs, roots = [], []
    for uri in uris:
        for glob in dict.fromkeys([escape_glob(uri), uri]):
            if (matches := file_system.list_files(glob)) is not None:
                break
        else:
            raise InputError("There is no such file.", path=uri)
        globs.append(glob)
        names = _split_names(uri)
        if glob != escape_glob(uri):
            names = list(takewhile(lambda name: not _WILDCARD.search(name), names))
        check_table_listing(file.uri for file in matches)
        for file in matches:
            file_names = _split_names(file.uri)
            # A name that the user spelled out is never hidden.
            if all(map(is_data_name, file_names[len(names) :])):
                if file.uri in files:
                    raise InputError(
                        "The file is given twice, so it would count twice.", path=file.uri
                    )
                files[file.uri] = file
                roots.append(file_names[: min(len(names), len(file_names) - 1)])
    if not (non_empty := [file for file in files.values() if file.size]):
        raise InputError("There is no data at this URI.", path=uris[0])
    common_names = takewhile(lambda names: len(set(names)) == 1, zip(*roots, strict=False))
    return InputListing(non_empty, globs, len(list(common_names)))


def _split_names(uri: str) -> list[str]:
    """Return the authority of `uri`, then the names of its path."""
    authority, *names = uri.partition("://")[2].split("/")
    return [authority or "default", *filter(None, names)]
