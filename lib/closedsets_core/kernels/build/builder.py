"""Builds the kernel libraries, through a content-addressed cache of bitcode and object files."""

import gc
import json
import multiprocessing
import os
import sys
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from closedsets_core.errors import RunError
from closedsets_core.kernels.build.linker import link_library
from closedsets_core.kernels.build.sources import (
    SourceTree,
    hash_values,
    list_kernel_files,
    to_module_name,
)
from closedsets_core.kernels.manifest import (
    LIBRARY_DIRECTORY,
    MANIFEST_PATH,
    Manifest,
    get_library_path,
    resolve_path,
)
from closedsets_core.kernels.variants import Variant
from closedsets_core.runtime.files import hold_lock, write_atomically


class CompileTask(NamedTuple):
    """One module to compile for one variant, with the paths of its results in the cache."""

    module_name: str
    variant: Variant
    bitcode_path: Path
    object_path: Path


def build_libraries(variants: Sequence[Variant], cache_directory: Path) -> None:
    """Build `variants`, write the manifest, and delete the libraries of earlier sources."""
    library_directory = Path(resolve_path(LIBRARY_DIRECTORY))
    for directory in (library_directory, cache_directory):
        directory.mkdir(parents=True, exist_ok=True)
    with hold_lock(cache_directory / f"{hash_values(library_directory)}.lock"):
        sources = SourceTree()
        tasks = _plan_tasks(sources, variants, cache_directory.absolute())
        _run_tasks([task for task in tasks if not task.object_path.exists()], sources)
        manifest = Manifest.read()
        checksums = {path: zlib.crc32(text) for path, text in sorted(sources.contents.items())}
        if manifest.sources != checksums:
            manifest = Manifest(checksums, {})
        for variant in variants:
            library = link_library(
                [task.object_path for task in tasks if task.variant == variant], variant
            )
            path = get_library_path(variant.file_name)
            # Replacing the file leaves the old one intact for the processes that have loaded it.
            with write_atomically(Path(resolve_path(path))) as file:
                file.write(library)
            manifest.libraries[path] = zlib.crc32(library)
        with write_atomically(Path(resolve_path(MANIFEST_PATH))) as file:
            file.write(json.dumps(manifest._asdict(), indent=1).encode())
        for library_path in library_directory.glob("*.so"):
            if get_library_path(library_path.name) not in manifest.libraries:
                library_path.unlink()


def _plan_tasks(
    sources: SourceTree, variants: Sequence[Variant], cache_directory: Path
) -> list[CompileTask]:
    versions = [metadata.version(name) for name in ("numba", "llvmlite")], sys.version_info[:2]
    frontend = versions, sources.compute_digest("kernels/build/frontend.py")
    backend = sources.compute_digest("kernels/build/backend.py")
    paths = filter(sources.declares_kernels, list_kernel_files())
    digests = {to_module_name(path): sources.compute_digest(path) for path in paths}
    tasks = []
    for variant in variants:
        for module_name, digest in digests.items():
            bitcode_key = hash_values(frontend, digest, variant.checks_bounds)
            object_key = hash_values(bitcode_key, backend, variant)
            outputs = cache_directory / f"{bitcode_key}.bc", cache_directory / f"{object_key}.o"
            tasks.append(CompileTask(module_name, variant, *outputs))
    return tasks


def _run_tasks(tasks: list[CompileTask], sources: SourceTree) -> None:
    # Bounds checking is a process-wide setting of Numba.
    for checks_bounds in {task.variant.checks_bounds for task in tasks}:
        with ProcessPoolExecutor(
            mp_context=multiprocessing.get_context("spawn"),
            initializer=_initialize_worker,
            initargs=(checks_bounds,),
        ) as executor:
            futures = [
                executor.submit(_run_task, task, sources.contents)
                for task in tasks
                if task.variant.checks_bounds == checks_bounds
            ]
            try:
                for future in futures:
                    future.result()
            finally:
                executor.shutdown(cancel_futures=True)


def _initialize_worker(checks_bounds: bool) -> None:
    gc.set_threshold(200_000)  # Numba creates many objects and little garbage.
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ["NUMBA_BOUNDSCHECK"] = str(int(checks_bounds))


def _run_task(task: CompileTask, expected_sources: dict[str, bytes]) -> None:
    def translate_module() -> bytes:
        from closedsets_core.kernels.build import frontend

        return frontend.translate_module(task.module_name)

    def compile_module() -> bytes:
        from closedsets_core.kernels.build import backend

        print(f"Compiling {task.module_name} for {task.variant.file_name}", file=sys.stderr)
        _ensure_cached(task.bitcode_path, translate_module, expected_sources)
        target = task.variant.triple, task.variant.cpu, task.variant.llvm_features
        return backend.compile_bitcode(task.bitcode_path.read_bytes(), *target)

    _ensure_cached(task.object_path, compile_module, expected_sources)


def _ensure_cached(
    path: Path, generate: Callable[[], bytes], expected_sources: dict[str, bytes]
) -> None:
    """Write the result of `generate` to `path`, unless this or a concurrent build already has."""
    with hold_lock(path.with_suffix(".lock")):
        if path.exists():
            return
        data = generate()
        # The name of `path` is a digest of the sources as they were when the build started.
        for source_path, text in expected_sources.items():
            if Path(resolve_path(source_path)).read_bytes() != text:
                raise RunError(f"{source_path} changed during the build. Run it again.")
        with write_atomically(path) as file:
            file.write(data)
