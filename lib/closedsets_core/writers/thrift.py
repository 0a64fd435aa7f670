"""The subset of the Thrift compact protocol that Parquet footers use, without a schema."""

import io
from typing import Any, NamedTuple, TypeAlias

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST = range(1, 10)
STRUCT = 12

_FIXED_SIZES = {TRUE: 0, FALSE: 0, BYTE: 1, DOUBLE: 8}
_MAX_NIBBLE = 15


class Field(NamedTuple):
    """A value with its wire type.

    The value of a LIST is a `Field` of a list of elements. That of a STRUCT is a `Struct`, or for
    encoding its encoded bytes. That of an integer is an `int`, and any other is `bytes`.
    """

    type: int
    value: Any


Struct: TypeAlias = dict[int, Field]  # by field id


def decode_struct(data: bytes) -> Struct:
    """Decode the struct at the start of `data`."""
    return _read_value(io.BytesIO(data), STRUCT)


def encode_struct(struct: Struct) -> bytes:
    """Encode `struct`, with its fields in the order of their ids."""
    output = bytearray()
    _write_value(output, STRUCT, struct)
    return bytes(output)


def _read_varint(stream: io.BytesIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift


def _write_varint(output: bytearray, value: int) -> None:
    while value > 0x7F:
        output.append(value & 0x7F | 0x80)
        value >>= 7
    output.append(value)


def _read_value(stream: io.BytesIO, wire_type: int) -> Any:
    if wire_type in (I16, I32, I64):
        zigzag = _read_varint(stream)
        return zigzag >> 1 ^ -(zigzag & 1)
    if wire_type == BINARY:
        return stream.read(_read_varint(stream))
    if wire_type == LIST:
        size, element_type = divmod(stream.read(1)[0], 16)
        size = _read_varint(stream) if size == _MAX_NIBBLE else size
        return Field(element_type, [_read_value(stream, element_type) for _ in range(size)])
    if wire_type != STRUCT:
        return stream.read(_FIXED_SIZES[wire_type])
    struct, field_id = {}, 0
    while header := stream.read(1)[0]:
        delta, field_type = divmod(header, 16)
        field_id = field_id + delta if delta else _read_value(stream, I16)
        struct[field_id] = Field(field_type, _read_value(stream, field_type))
    return struct


def _write_value(output: bytearray, wire_type: int, value: Any) -> None:
    if wire_type in (I16, I32, I64):
        _write_varint(output, value << 1 ^ value >> 63)
    elif wire_type == BINARY:
        _write_varint(output, len(value))
        output += value
    elif wire_type == LIST:
        element_type, elements = value
        output.append(min(len(elements), _MAX_NIBBLE) << 4 | element_type)
        if len(elements) >= _MAX_NIBBLE:
            _write_varint(output, len(elements))
        for element in elements:
            _write_value(output, element_type, element)
    elif isinstance(value, bytes):
        output += value
    else:
        previous_id = 0
        for field_id, field in sorted(value.items()):
            delta, previous_id = field_id - previous_id, field_id
            output.append((delta if delta <= _MAX_NIBBLE else 0) << 4 | field.type)
            if delta > _MAX_NIBBLE:
                _write_value(output, I16, field_id)
            _write_value(output, *field)
        output.append(0)
