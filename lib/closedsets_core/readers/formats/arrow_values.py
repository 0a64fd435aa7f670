"""The text and the Python values of Arrow arrays. The encoders take arrays without nulls."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from closedsets_core.blocks import Labels
from closedsets_core.readers import strings
from closedsets_core.readers.label_types import LabelCodec

_BINARY_TYPES = (pa.binary(), pa.large_binary())
_UUID_HYPHEN_INDICES = [8, 12, 16, 20]


def is_text(data_type: pa.DataType) -> bool:
    return data_type in (pa.string(), pa.large_string(), *_BINARY_TYPES)


def is_opaque(data_type: pa.DataType) -> bool:
    """Return whether Arrow's cast to text would show the storage of `data_type`, not its values.

    For example, the pandas period 2020-01 is stored as 600.
    """
    if pa.types.is_dictionary(data_type):
        return is_opaque(data_type.value_type)
    return isinstance(data_type, pa.BaseExtensionType) or pa.types.is_duration(data_type)


def to_python_values(array: pa.Array) -> list[Any]:
    """Return the values of `array`, with pandas' periods and intervals as pandas objects."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary.take(array.indices)
    if not getattr(array.type, "extension_name", "").startswith("pandas."):
        return array.to_pylist()
    values = iter(array.drop_null().to_pandas())
    return [next(values) if is_valid else None for is_valid in array.is_valid().to_pylist()]


def encode_text(array: pa.Array) -> Labels:
    """Return the text of each value of `array`."""
    if not len(array):
        return Labels.from_bytes([])
    if pa.types.is_signed_integer(array.type):
        return strings.format_integers(np.from_dlpack(array))
    if isinstance(array.type, pa.UuidType):
        return _format_uuids(array.storage)
    if is_opaque(array.type):
        return _encode_distinct(array, lambda values: [str(value).encode() for value in values])
    _, offset_buffer, text_buffer = (array := array.cast(pa.large_string())).buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(array) + 1, 8 * array.offset)
    text = np.frombuffer(text_buffer, np.uint8)[offsets[0] : offsets[-1]]
    return Labels(offsets - offsets[0], text.copy())


def encode_keys(array: pa.Array) -> Labels:
    """Do what `encode_text` does, but also accept binary keys, such as hashes."""
    if array.type == pa.binary(16):
        return _format_uuids(array)
    if array.type in _BINARY_TYPES or pa.types.is_fixed_size_binary(array.type):
        return _encode_distinct(array, lambda values: list(map(_escape_bytes, values)))
    return encode_text(array)


def encode_labels(codec: LabelCodec, array: pa.Array) -> Labels:
    """Encode the values of `array` with `codec`, which restores their Python type."""
    if len(array):
        codec.check(to_python_values(array[:1])[0])
    if codec.label_type in (str, int) or not len(array):
        return encode_text(array)
    return _encode_distinct(array, codec.register)


def _encode_distinct(array: pa.Array, encode: Callable[[list[Any]], list[bytes]]) -> Labels:
    """Return the text of each value of `array`. `encode` gets only the distinct Python values."""
    is_extension = isinstance(array, pa.ExtensionArray)
    if is_extension and pa.types.is_nested(array.storage.type):
        return Labels.from_bytes(encode(to_python_values(array)))
    if is_dictionary := pa.types.is_dictionary(array.type):
        encoded = array.indices.dictionary_encode()
    else:
        encoded = (array.storage if is_extension else array).dictionary_encode()
    values = array.dictionary.take(encoded.dictionary) if is_dictionary else encoded.dictionary
    texts = encode(to_python_values(array.type.wrap_array(values) if is_extension else values))
    return strings.gather(Labels.from_bytes(texts), np.array(np.from_dlpack(encoded.indices)))


def _format_uuids(array: pa.Array) -> Labels:
    """Return the usual hexadecimal form of each 16-byte value of `array`."""
    if not len(array):
        return Labels.from_bytes([])
    content = memoryview(array.buffers()[1])[16 * array.offset : 16 * (array.offset + len(array))]
    digits = np.frombuffer(content.hex().encode(), np.uint8).reshape(-1, 32)
    text = np.insert(digits, _UUID_HYPHEN_INDICES, ord("-"), axis=1)
    return Labels(np.arange(len(array) + 1) * text.shape[1], text.ravel())


def _escape_bytes(value: bytes) -> bytes:
    return value.decode(errors="backslashreplace").encode()
