"""The members of a zip archive, as input files."""

import io
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from closedsets_core.errors import InputError
from closedsets_core.readers.compression import make_corrupt_error
from closedsets_core.readers.discovery import (
    check_table_listing,
    is_data_name,
    is_documentation,
    parse_partition_values,
)
from closedsets_core.readers.files import InputFile

# xlsx and OpenDocument workbooks are zip archives with one of these members.
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "[Content_Types].xml", "mimetype"}


class ArchiveMember(InputFile):
    """The member `info` of the archive `file`, whose `zip_file` it shares with the others."""

    def __init__(self, file: InputFile, zip_file: zipfile.ZipFile, info: zipfile.ZipInfo) -> None:
        self.path = self.name = f"{file.name}/{info.filename}"
        self.size = info.file_size
        directory_names = info.filename.split("/")[:-1]
        self.partition_values = {**file.partition_values, **parse_partition_values(directory_names)}
        self._file, self._zip_file, self._info = file, zip_file, info

    def read(self, size: int) -> Iterator[bytes]:
        for chunk in super().read(size):
            fraction = self.bytes_read / self._info.file_size
            self._file.bytes_read = int(
                self._info.header_offset + fraction * self._info.compress_size
            )
            yield chunk

    def is_stored_uncompressed(self) -> bool:
        return False

    def _read_stored_bytes(self, size: int) -> bytes:
        with self._open_stored() as stream:
            return stream.read()

    @contextmanager
    def _open_stored(self) -> Iterator[io.BufferedReader]:
        try:
            with self._open_member() as stream:
                yield io.BufferedReader(stream)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError):
            raise make_corrupt_error(self.name) from None

    def _open_member(self) -> zipfile.ZipExtFile:
        try:
            return self._zip_file.open(self._info)  # type: ignore[return-value]
        except RuntimeError:
            raise InputError(
                "The member is encrypted, or its compression method is not supported. "
                "Extract the archive first.",
                path=self.name,
            ) from None


def expand_archive(file: InputFile, spill_directory: Path | None) -> list[InputFile]:
    """Return the data members of the zip archive `file`, or `[file]` if it is a workbook."""
    with file.open_seekable(spill_directory) as stream:
        try:
            # A temporary copy stays open as long as `file` exists.
            zip_file = zipfile.ZipFile(file.path if file.is_stored_uncompressed() else stream)
        except zipfile.BadZipFile:
            raise make_corrupt_error(file.name) from None
    weakref.finalize(file, zip_file.close)
    if not _WORKBOOK_MEMBERS.isdisjoint(zip_file.namelist()):
        zip_file.close()
        return [file]
    check_table_listing(f"{file.name}/{name}" for name in zip_file.namelist())
    members: list[InputFile] = [
        ArchiveMember(file, zip_file, info)
        for info in sorted(zip_file.infolist(), key=lambda info: info.filename)
        if not info.is_dir() and all(map(is_data_name, PurePosixPath(info.filename).parts))
    ]
    if not members:
        raise InputError("The archive has no data files.", path=file.name)
    examples = {member.suffix: member for member in members if not is_documentation(member.name)}
    if len([suffix for suffix in examples if suffix[1:].isalpha()]) > 1:
        names = ", ".join(member.name for member in examples.values())
        message = f"The archive has several kinds of files: {names:.200}. Extract those to mine."
        raise InputError(message, path=file.name)
    return members
