"""Imports NumPy without the parts that no command needs, which shortens the start-up."""

import sys
from collections.abc import Sequence
from importlib import import_module

# These modules only add docstrings, or serve functions that we do not call. NumPy's other imports
# may have side effects, so they stay eager.
_DEFERRED_MODULES = frozenset(
    {
        "numpy._core._add_newdocs",
        "numpy._core._add_newdocs_scalars",
        "numpy._typing",
        "numpy.linalg",
        "pickle",
        "platform",
        "textwrap",
    }
)


def import_numpy() -> None:
    """Import NumPy, with its imports of `_DEFERRED_MODULES` lazy: they load on first use."""
    mode, import_filter = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(_can_defer_import)
    sys.set_lazy_imports("all")
    try:
        import_module("numpy")
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(import_filter)


def _can_defer_import(importer: str | None, module: str, names: Sequence[str] | None) -> bool:
    # The filter also decides on the standard library's explicit `lazy` imports.
    if importer and importer.partition(".")[0] in sys.stdlib_module_names:
        return True
    modules = {module, *(f"{module}.{name}" for name in names or ())}
    return not _DEFERRED_MODULES.isdisjoint(modules)
