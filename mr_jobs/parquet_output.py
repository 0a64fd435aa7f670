"""Writing a Parquet result in a reducer, which needs the labels and options that the driver has.

The driver passes them as a *template*: the same result, without any itemsets.
"""

import io
from collections.abc import Iterable
from pathlib import Path

from closedsets_core.blocks import Itemsets
from closedsets_core.encoding.flist import FList
from closedsets_core.query import Query
from closedsets_core.results.loading import read_parquet
from closedsets_core.results.result_set import InputMetadata, ResultSet
from closedsets_core.runtime.resources import Resources
from closedsets_core.runtime.spool import Spool
from closedsets_core.writers.files import write_result


def build_template(
    flist: FList, query: Query, labels: list[object], metadata: InputMetadata, resources: Resources
) -> bytes:
    """Return the Parquet file of an empty result. `labels` are by rank, with their types."""
    result = ResultSet(Spool(Itemsets, 0), flist, query, labels, resources, metadata)
    write_result(file := io.BytesIO(), "parquet", result)
    return file.getvalue()


def write_from_template(
    path: Path, template: bytes, blocks: Iterable[Itemsets], resources: Resources
) -> None:
    """Write to `path` the result that has the itemsets in `blocks` and the footer of `template`."""
    path.write_bytes(template)
    empty = read_parquet(path, resources)
    with open(path, "wb") as file:
        write_result(file, "parquet", empty, blocks)
