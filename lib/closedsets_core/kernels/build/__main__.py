"""Compile the kernels whose sources have changed."""

import argparse
import os
from pathlib import Path

from closedsets_core.kernels.build.sources import list_kernel_files
from closedsets_core.kernels.manifest import Manifest, get_library_path
from closedsets_core.kernels.variants import (
    RELEASE_VARIANTS,
    VARIANT_VARIABLE,
    list_candidate_variants,
)

CACHE_VARIABLE = "CLOSEDSETS_BUILD_CACHE"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"The default is the variant that {VARIANT_VARIABLE} names, or else the fastest for "
        f"this machine. {CACHE_VARIABLE} sets the cache directory, which checkouts can share.",
    )
    parser.add_argument("--all", action="store_true", help="build the variants of all platforms")
    variants = RELEASE_VARIANTS if parser.parse_args().all else list_candidate_variants()[:1]
    manifest = Manifest.read()
    libraries = [get_library_path(variant.file_name) for variant in variants]
    if manifest.find_changed_file(libraries) or set(list_kernel_files()) - set(manifest.sources):
        from closedsets_core.kernels.build.builder import build_libraries

        build_libraries(variants, Path(os.environ.get(CACHE_VARIABLE, "build/kernel-cache")))


if __name__ == "__main__":
    main()
