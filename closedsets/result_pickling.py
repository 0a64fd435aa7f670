"""The state with which a result is pickled: its rows, and no file, lock or cached index."""

from dataclasses import fields, replace
from typing import Any, NamedTuple

from closedsets_core.encoding.flist import FList
from closedsets_core.results.result_set import BlockSet
from closedsets_core.runtime.memory_budget import SessionShares
from closedsets_core.runtime.memory_limit import allocate_resources
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.serialization import deserialize_block, serialize_block
from closedsets_core.runtime.spool import Spool


class PackedBlockSet(NamedTuple):
    """Arrays are stored as bytes: unpickled arrays may be read-only, which kernels reject."""

    block_set_type: type[BlockSet[Any, Any]]
    blocks: list[bytes]
    flist: bytes
    resources: Resources
    other_fields: dict[str, Any]


def pack_block_set(block_set: BlockSet[Any, Any]) -> PackedBlockSet:
    """Return the picklable state of `block_set`."""
    values = {field.name: getattr(block_set, field.name) for field in fields(block_set)}
    blocks = list(map(serialize_block, values.pop("blocks")))
    flist, resources = values.pop("flist").serialize(), values.pop("resources")
    return PackedBlockSet(type(block_set), blocks, flist, resources, values)


def unpack_block_set(state: PackedBlockSet) -> BlockSet[Any, Any]:
    """Restore a result of `pack_block_set`, with no more resources than this machine has."""
    directory = state.resources.spill_directory
    available = allocate_resources(
        None, None, directory if directory and directory.is_dir() else None, 0
    )
    resources = replace(
        available,
        memory=min(available.memory, state.resources.memory),
        threads=min(available.threads, state.resources.threads),
    )
    block_type = type(state.block_set_type.create_empty_block())
    blocks = Spool.from_share(block_type, resources, SessionShares.RESULT)
    for data in state.blocks:
        blocks.append(deserialize_block(block_type, data))
    flist = FList.deserialize(state.flist)
    return state.block_set_type(
        blocks=blocks, flist=flist, resources=resources, **state.other_fields
    )
