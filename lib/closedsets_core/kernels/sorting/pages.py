"""Checksums of the pages of sorted runs, and reading many pages in one call.

A page's location is FIELD_COUNT consecutive integers: a file descriptor and an offset, or IN_MEMORY
and an address; then the size; then, for a page in a file, its checksum.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from closedsets_core.blocks import Bytes, Int64s
from closedsets_core.kernels.decorators import inline, intrinsic, kernel, signed
from closedsets_core.kernels.intrinsics import load_word

if TYPE_CHECKING:
    from closedsets_core.kernels.build.emitter import Emitter

FIELD_COUNT = 4
SOURCE, START, SIZE, CHECKSUM = range(FIELD_COUNT)
IN_MEMORY = -1


@intrinsic(int, int, int, Bytes, int, int)
def _read_file(
    emit: "Emitter", descriptor: Any, start: Any, data: Any, offset: Any, size: Any
) -> Any:
    """Read `size` bytes at `start` of a file into `data[offset:]`. Return the result of `pread`."""
    target = emit.gep(data.data, [offset])
    return emit.call_c("pread", emit.int64, emit.trunc(descriptor, emit.int32), target, size, start)


@intrinsic(None, int, Bytes, int, int)
def _copy_memory(emit: "Emitter", address: Any, data: Any, offset: Any, size: Any) -> None:
    """Copy `size` bytes at `address` to `data[offset:]`."""
    target = emit.gep(data.data, [offset])
    emit.call_c("memcpy", target.type, target, emit.inttoptr(address, target.type), size)


@inline
def _compute_checksum(data: Bytes, start: int, stop: int) -> int:
    checksum = np.uint64(1)
    for offset in range(start, stop, 8):
        word = load_word(data, offset) << np.uint64(8 * max(0, offset + 8 - stop))
        checksum = (checksum ^ word) * np.uint64(0x9E3779B97F4A7C15)
        checksum = checksum << np.uint64(23) | checksum >> np.uint64(41)
    return signed(checksum)


@kernel
def checksum_pages(data: Bytes, locations: Int64s) -> None:
    """Fill in the checksums of `locations`, whose pages are consecutive in the padded `data`."""
    offset = 0
    for page in range(0, len(locations), FIELD_COUNT):
        size = locations[page + SIZE]
        locations[page + CHECKSUM] = _compute_checksum(data, offset, offset + size)
        offset += size


@kernel
def read_pages(locations: Int64s, data: Bytes) -> bool:
    """Concatenate the pages at `locations` in the padded `data`. Return whether all are intact."""
    offset = 0
    for page in range(0, len(locations), FIELD_COUNT):
        source, start = locations[page + SOURCE], locations[page + START]
        size, checksum = locations[page + SIZE], locations[page + CHECKSUM]
        if source == IN_MEMORY:
            _copy_memory(start, data, offset, size)
        elif (
            _read_file(source, start, data, offset, size) != size
            or _compute_checksum(data, offset, offset + size) != checksum
        ):
            return False
        offset += size
    return True
