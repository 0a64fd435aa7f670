"""Local copies of remote input files, or of their heads, which the ordinary readers can open."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from closedsets_core.errors import ClosedSetsError
from closedsets_core.progress import Progress
from closedsets_core.readers.discovery import is_data_name
from mr_jobs.filesystems.base import FileInfo, FileSystem
from mr_jobs.inputs.listing import InputListing


class InputMirror:
    """Copies of the files in `listing`, under `directory`.

    A copy keeps its path below the input's directory, which has the Hive partition values.
    """

    def __init__(self, listing: InputListing, directory: Path) -> None:
        self._listing = listing
        self._directory = directory
        self._uris_by_path: dict[str, str] = {}

    def download_files(self, file_system: FileSystem, progress: Progress) -> list[Path]:
        """Copy all files, and return the paths to pass to `open_dataset`."""
        progress.start_stage("Downloading", self._listing.size, "B")
        root = self._directory / "files"
        paths = [self._register_path(root, file) for file in self._listing.files]
        file_system.download(self._listing.files, paths, progress.advance)
        return _choose_input_paths(root, paths)

    def write_sample(self, index: int, file: FileInfo, content: bytes, suffix: str) -> list[Path]:
        """Store the `index`-th sample, of `file`, without `suffix`. Return its input paths."""
        root = self._directory / f"sample-{index}"
        path = self._register_path(root, file, suffix)
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
        return _choose_input_paths(root, [path])

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Replace the path of a copy, in an error, with the URI of its original."""
        try:
            yield
        except ClosedSetsError as error:
            error.path = self._uris_by_path.get(str(error.path), error.path)
            raise

    def _register_path(self, root: Path, file: FileInfo, suffix: str = "") -> Path:
        *directories, name = self._listing.get_relative_names(file)
        path = root.joinpath(*directories, name.removesuffix(suffix))
        self._uris_by_path[str(path)] = file.uri
        return path


def _choose_input_paths(root: Path, paths: list[Path]) -> list[Path]:
    """Return `root`, unless a scan of it would skip one of `paths`."""
    names = (name for path in paths for name in path.relative_to(root).parts)
    return [root] if all(map(is_data_name, names)) else paths
