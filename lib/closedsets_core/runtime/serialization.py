"""The binary format of blocks in spill files and in records between jobs.

A block is a named tuple of one-dimensional integer arrays, or of such tuples. It is serialized as a
CRC-32 followed by each array's length, element width and elements.
"""

__lazy_modules__ = ["zlib_ng.zlib_ng"]

import struct
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np
from zlib_ng.zlib_ng import crc32

from closedsets_core.errors import RunError

Block = TypeVar("Block", bound=tuple[Any, ...])

_CHECKSUM = struct.Struct("<I")
_ARRAY_HEADER = struct.Struct("<QB")


def make_corruption_error(subject: str = "Intermediate data") -> RunError:
    """Return the error for data that failed validation. `subject` starts the message."""
    return RunError(
        f"{subject} is corrupt. Check the disk, then run again with a new work directory."
    )


def serialize_block(block: tuple[Any, ...]) -> bytes:
    """Return the bytes of `block`, with each array in the narrowest width that fits its values."""
    return b"".join(serialize_to_buffers(block))


def serialize_to_buffers(block: tuple[Any, ...]) -> list[bytes | memoryview]:
    """Like `serialize_block`, but return byte buffers without concatenating them."""
    buffers: list[bytes | memoryview] = []
    for array in map(_narrow_array, _iter_arrays(block)):
        buffers += [_ARRAY_HEADER.pack(len(array), array.itemsize), array.view(np.uint8).data]
    checksum = 0
    for buffer in buffers:
        checksum = crc32(buffer, checksum)
    return [_CHECKSUM.pack(checksum), *buffers]


def deserialize_block(block_type: type[Block], data: bytes | memoryview) -> Block:
    """Restore a `block_type` from `data`. Raise `RunError` unless `data` is such a block."""
    body = memoryview(data)[_CHECKSUM.size :]
    try:
        if _CHECKSUM.unpack_from(data)[0] != crc32(body):
            raise ValueError("checksum mismatch")
        arrays = _parse_arrays(body)
        block = _build_block(block_type, arrays)
        if next(arrays, None) is not None:
            raise ValueError("more arrays than the block type has")
    except (ValueError, TypeError, OverflowError, struct.error, StopIteration):
        raise make_corruption_error() from None
    return block


def _iter_arrays(block: tuple[Any, ...]) -> Iterator[np.ndarray]:
    for field in block:
        if isinstance(field, tuple):
            yield from _iter_arrays(field)
        else:
            yield field


def _narrow_array(array: np.ndarray) -> np.ndarray:
    """Convert `array` to the smallest unsigned type. Negative values retain their full width."""
    unsigned = np.ascontiguousarray(array).view(f"u{array.itemsize}")
    if array.itemsize == 1:
        return unsigned
    return unsigned.astype(np.min_scalar_type(unsigned.max(initial=0)), copy=False)


def _parse_arrays(body: memoryview) -> Iterator[np.ndarray]:
    position = 0
    while position < len(body):
        length, width = _ARRAY_HEADER.unpack_from(body, position)
        position += _ARRAY_HEADER.size
        yield np.frombuffer(body, f"<u{width}", length, position)
        position += length * width


@cache
def _get_field_types(block_type: type) -> list[Any]:
    """Return the block class or the scalar type of each field of `block_type`."""
    hints = get_type_hints(block_type).values()
    return [get_args(get_args(hint)[1])[0] if get_args(hint) else hint for hint in hints]


def _build_block(block_type: Any, arrays: Iterator[np.ndarray]) -> Any:
    fields = []
    for field_type in _get_field_types(block_type):
        if issubclass(field_type, tuple):
            fields.append(_build_block(field_type, arrays))
        else:
            array = next(arrays)
            # Writable bytes need no conversion or alignment, so they can remain a view.
            is_usable = array.flags.writeable and array.itemsize == 1
            fields.append(array.astype(field_type, copy=not is_usable))
    block = block_type(*fields)
    if block_type._fields[0] == "offsets":
        _validate_offsets(*block)
    return block


def _validate_offsets(offsets: np.ndarray, values: np.ndarray, *columns: np.ndarray) -> None:
    """Raise `ValueError` unless `offsets` is valid, because kernels do not check bounds."""
    if (
        not len(offsets)
        or (offsets[0], offsets[-1]) != (0, len(values))
        or (offsets[1:] < offsets[:-1]).any()
        or any(len(column) != len(offsets) - 1 for column in columns)
    ):
        raise ValueError("invalid offsets")
