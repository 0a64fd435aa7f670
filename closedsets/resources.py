"""From the resource options to what a run may use."""

from closedsets.options import ResourceOptions
from closedsets_core.errors import InputError, Option
from closedsets_core.runtime.memory_limit import (
    allocate_resources,
    get_min_memory_limit,
    get_resident_bytes,
)
from closedsets_core.runtime.resources import MIB, Resources

_READER_HEADROOM_BYTES = 32 * MIB


class ResourceAllocator:
    """Applies the memory limit to the process's growth beyond `baseline_bytes` of resident memory.

    The default baseline is the current size, as for a Python call. A command passes 0, so that its
    limit includes the interpreter. The constructor creates the work directory.
    """

    def __init__(self, options: ResourceOptions, baseline_bytes: int | None = None) -> None:
        self._options = options
        self._resources: Resources | None = None
        self._baseline_bytes = get_resident_bytes() if baseline_bytes is None else baseline_bytes
        if directory := options.local_work_dir:
            try:
                directory.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(
                    "Cannot create ", Option("work_dir", str(directory)), f": {error.strerror}."
                ) from None

    def allocate(self) -> Resources:
        """Return what the limit leaves beside the libraries that are loaded now."""
        return self._allocate(self._options.memory)

    def allocate_for_opening(self) -> Resources:
        """Like `allocate`, but a limit that is too low is raised enough to open the input.

        Opening loads libraries, so only a later `allocate` can name a limit that suffices.
        """
        limit = self._options.memory
        if (
            limit is not None
            and limit < (min_limit := get_min_memory_limit(self._get_growth())) + MIB
        ):
            limit = min_limit + _READER_HEADROOM_BYTES
        return self._allocate(limit)

    def _allocate(self, limit: int | None) -> Resources:
        # The default limit leaves the same whatever is loaded, and finding it reads system files.
        if self._resources is None or limit is not None:
            options = self._options
            self._resources = allocate_resources(
                limit, options.threads, options.local_work_dir, self._get_growth()
            )
        return self._resources

    def _get_growth(self) -> int:
        return max(0, get_resident_bytes() - self._baseline_bytes)
