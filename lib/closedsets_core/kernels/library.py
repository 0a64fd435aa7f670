"""Loads the shared library of compiled kernels, after verifying it against its sources."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from closedsets_core.errors import RunError
from closedsets_core.kernels.manifest import Manifest, get_library_path, resolve_path
from closedsets_core.kernels.variants import Variant, list_candidate_variants

_ENTRY_TYPE = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object)


class KernelLibraryError(RunError):
    """The compiled kernels are missing, corrupt or older than their sources."""

    @classmethod
    def from_cause(cls, cause: str) -> "KernelLibraryError":
        return cls(
            f"Cannot load the compiled kernels: {cause}. "
            "Reinstall closedsets or, in a checkout, run `make kernels` "
            "(with ARGS=--all for other machines)."
        )


def find_library(variants: Sequence[Variant]) -> str:
    """Return the path of the first of `variants` that is built, and verify that it is current."""
    manifest = Manifest.read()
    for variant in variants:
        if (path := get_library_path(variant.file_name)) in manifest.libraries:
            if changed_path := manifest.find_changed_file([path]):
                cause = f"{resolve_path(changed_path)} has changed since the build"
                raise KernelLibraryError.from_cause(cause)
            return resolve_path(path)
    raise KernelLibraryError.from_cause(f"{variants[-1].file_name} is not built")


@functools.cache
def load_library() -> ctypes.PyDLL:
    """Load the fastest built variant that this machine supports."""
    path = find_library(list_candidate_variants())
    try:
        return ctypes.PyDLL(path)
    except OSError as error:
        raise KernelLibraryError.from_cause(str(error)) from error


def bind_entry(symbol: str, dtypes: Sequence[Any]) -> Callable[[tuple[Any, ...]], Any]:
    """Return a function that calls the kernel `symbol` with a tuple of arguments.

    `dtypes` are the expected dtypes of the kernel's arrays. `build.entry` generates the callee.
    """
    try:
        entry = _ENTRY_TYPE((symbol, load_library()))
    except AttributeError:
        raise KernelLibraryError.from_cause(f"{symbol} is not built") from None
    return functools.partial(entry, (_raise_exception, "dtype", *dtypes))


def _raise_exception(pickled_exception: bytes) -> NoReturn:
    """Raise the exception that a kernel returned, such as the IndexError of a bounds check."""
    import pickle

    exception_class, arguments, _ = pickle.loads(pickled_exception)
    raise exception_class(*arguments)
