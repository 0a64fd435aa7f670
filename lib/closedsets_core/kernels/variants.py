"""The platforms and instruction sets that the kernels are compiled for."""

import os
import sys
from typing import NamedTuple

from closedsets_core.errors import RunError

VARIANT_VARIABLE = "CLOSEDSETS_KERNELS"


class Variant(NamedTuple):
    """One build of all kernels."""

    system: str  # as in `sys.platform`
    machine: str  # as in `os.uname()`
    name: str
    triple: str  # LLVM's target triple, CPU and additional features
    cpu: str
    llvm_features: str = ""
    required_feature: str | None = None  # NumPy's name for the instructions that it needs
    checks_bounds: bool = False

    @property
    def file_name(self) -> str:
        return f"{self.system}-{self.machine}-{self.name}.so"


_X86_64 = "x86_64-unknown-linux-gnu"
_ICE_LAKE = "+avx512vpopcntdq,+avx512bitalg,+avx512vbmi,+avx512vbmi2"

# Each platform's fastest variant is first. NumPy itself requires x86-64-v2.
RELEASE_VARIANTS = (
    Variant("linux", "x86_64", "avx512", _X86_64, "x86-64-v4", _ICE_LAKE, "AVX512_ICL"),
    Variant("linux", "x86_64", "avx2", _X86_64, "x86-64-v3", "", "X86_V3"),
    Variant("linux", "x86_64", "baseline", _X86_64, "x86-64-v2"),
    Variant("linux", "aarch64", "baseline", "aarch64-unknown-linux-gnu", "generic"),
    Variant("darwin", "arm64", "baseline", "arm64-apple-macosx11.0.0", "apple-m1"),
)


def list_supported_variants() -> list[Variant]:
    """Return the release variants that this machine can run, fastest first."""
    import numpy as np

    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    features = {None, *extensions.get("baseline", ()), *extensions.get("found", ())}
    platform = sys.platform, os.uname().machine
    supported = [
        variant
        for variant in RELEASE_VARIANTS
        if (variant.system, variant.machine) == platform and variant.required_feature in features
    ]
    if not supported:
        raise RunError(
            "closedsets runs on Linux (x86_64 or aarch64) and macOS (arm64); "
            f"got {' '.join(platform)}."
        )
    return supported


def list_candidate_variants() -> list[Variant]:
    """Return the variant that `VARIANT_VARIABLE` names, or else all supported variants."""
    supported = list_supported_variants()
    if not (name := os.environ.get(VARIANT_VARIABLE)):
        return supported
    checked = supported[-1]._replace(name="checked", checks_bounds=True)
    variants = {variant.name: variant for variant in (*supported, checked)}
    if name not in variants:
        raise RunError(
            f"On this machine, {VARIANT_VARIABLE} must be one of {', '.join(variants)}; "
            f"got {name!r}."
        )
    return [variants[name]]
