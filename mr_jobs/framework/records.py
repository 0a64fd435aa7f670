"""The records that tasks exchange: lines of `key TAB base64(payload)`.

A payload is usually a serialized block. The key and the block each have a checksum.
"""

import base64
import binascii
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from closedsets_core.errors import ClosedSetsError, InputError, Message, Option, RunError
from closedsets_core.runtime.resources import MIB
from closedsets_core.runtime.serialization import (
    Block,
    deserialize_block,
    make_corruption_error,
    serialize_block,
)

# Hadoop keeps several copies of a line in a task's heap. Blocks are split far below this limit,
# so only a single very long row approaches it.
MAX_PAYLOAD_BYTES = 48 * MIB

# This tag sorts before all others, so that a reducer reads an error before it does any work.
_ERROR_TAG = "!"
# A record with a task's counters.
COUNTERS_TAG = "#"
_HASH_RANGE = 2**31
_SALT_DIGITS = 7
_KEY_BYTES = 20 + _SALT_DIGITS


class RecordKey(NamedTuple):
    """A reducer receives its records sorted by `tag`, then by `group`."""

    tag: str  # one character, which identifies the type of the payload
    group: int = 0
    reducer: int = 0


class Record(NamedTuple):
    tag: str
    group: int
    payload: bytes

    def load_block(self, block_type: type[Block]) -> Block:
        """Deserialize the payload as a `block_type`."""
        return deserialize_block(block_type, self.payload)

    def load_counters(self) -> dict[str, int]:
        """Deserialize the payload of a line from `format_counters`."""
        try:
            checksum, text = self.payload.split(b" ", 1)
            if self.tag == COUNTERS_TAG and int(checksum) == zlib.crc32(text):
                return json.loads(text)
        except ValueError:
            pass
        raise make_corruption_error()


def hash_key(text: bytes) -> int:
    """Return Hadoop's hash of the key `text`. Its reducer is the hash modulo the reducer count."""
    value = 1
    for byte in text:
        value = (31 * value + byte) % _HASH_RANGE
    return value


@cache
def format_key(key: RecordKey) -> bytes:
    """Return the text of `key`. It ends in a base-31 salt that makes its hash `key.reducer`."""
    checksum = zlib.crc32(f"{key.tag} {key.group} {key.reducer}".encode())
    prefix = f"{key.tag}{key.group:09d}.{checksum:08x}.".encode()
    salt = (key.reducer - hash_key(prefix + b"0" * _SALT_DIGITS)) % _HASH_RANGE
    exponents = reversed(range(_SALT_DIGITS))
    return prefix + bytes(ord("0") + salt // 31**exponent % 31 for exponent in exponents)


def format_record(key: RecordKey, content: tuple[Any, ...] | bytes) -> bytes:
    """Return the line for `content`, which is a block or a serialized payload."""
    payload = content if isinstance(content, bytes) else serialize_block(content)
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise InputError(
            f"One basket or itemset takes {len(payload) // MIB} MiB, and a record between jobs "
            f"holds at most {MAX_PAYLOAD_BYTES // MIB} MiB. Run without ",
            Option("runner"),
            ".",
        )
    return b"".join((format_key(key), b"\t", binascii.b2a_base64(payload)))


def format_counters(counters: Mapping[str, int]) -> bytes:
    """Return the line that carries `counters` to reducer 0, or to the driver."""
    text = json.dumps(counters, sort_keys=True).encode()
    return format_record(RecordKey(COUNTERS_TAG), b"%d %s" % (zlib.crc32(text), text))


def format_error(error: ClosedSetsError) -> bytes:
    """Return the line that makes `parse_record` raise an error with the fields of `error`."""
    path = error.path and str(error.path)
    fields = [isinstance(error, InputError), error.message.to_json(), path, error.line]
    return format_record(RecordKey(_ERROR_TAG), json.dumps(fields, default=str).encode())


def get_key_text(line: bytes) -> bytes:
    """Return the key at the start of `line`."""
    if line[_KEY_BYTES : _KEY_BYTES + 1] != b"\t":
        raise make_corruption_error()
    return line[:_KEY_BYTES]


def parse_record(line: bytes) -> Record:
    """Parse `line`. Raise the error that it carries, or `RunError` if it is corrupt."""
    key = get_key_text(line)
    # Hadoop may append a tab.
    end = len(line) - 2 + len(line[-2:].rstrip(b"\t\n"))
    try:
        tag, group = key[:1].decode(), int(key[1:10])
        if key != format_key(RecordKey(tag, group, hash_key(key))):
            raise ValueError("key checksum")
        # Lenient decoding would drop a record that a lost line break has joined to this one.
        payload = binascii.a2b_base64(memoryview(line)[_KEY_BYTES + 1 : end], strict_mode=True)
        if tag != _ERROR_TAG:
            return Record(tag, group, payload)
        is_input_error, parts, path, line_number = json.loads(payload)
        message = Message.from_json(parts)
    except (ValueError, TypeError):
        raise make_corruption_error() from None
    raise (InputError if is_input_error else RunError)(message, path=path, line=line_number)


def parse_records(lines: Iterable[bytes]) -> Iterator[Record]:
    """Yield the data records in `lines`, without those that hold counters."""
    return (record for record in map(parse_record, lines) if record.tag != COUNTERS_TAG)


def load_blocks(records: Iterable[Record], tag: str, block_type: type[Block]) -> Iterator[Block]:
    """Yield the blocks of `block_type` in those `records` that have `tag`."""
    return (record.load_block(block_type) for record in records if record.tag == tag)


def raise_first_error(lines: Iterable[bytes]) -> None:
    """Raise the error of the first error record in `lines`, if there is one."""
    for line in lines:
        if line.startswith(_ERROR_TAG.encode()):
            parse_record(line)


def encode_base64(data: bytes) -> str:
    """Encode `data` for the job parameters, which are JSON."""
    return base64.b64encode(data).decode()
