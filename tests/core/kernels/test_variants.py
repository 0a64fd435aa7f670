"""Choosing a variant from the platform, the CPU's features and the environment."""

import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from closedsets_core.errors import RunError
from closedsets_core.kernels.variants import VARIANT_VARIABLE, list_candidate_variants


@pytest.fixture
def list_file_names(monkeypatch):
    def list_on_machine(system, machine, features, variant=""):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", system)
            patch.setattr(os, "uname", lambda: SimpleNamespace(machine=machine))
            patch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": {"found": features}})
            patch.setenv(VARIANT_VARIABLE, variant)
            return [variant.file_name for variant in list_candidate_variants()]

    return list_on_machine


@pytest.mark.parametrize(
    ("system", "machine", "features", "expected"),
    [
        ("linux", "x86_64", [], "linux-x86_64-baseline.so"),
        ("linux", "x86_64", ["X86_V3"], "linux-x86_64-avx2.so"),
        ("linux", "x86_64", ["X86_V3", "X86_V4"], "linux-x86_64-avx2.so"),
        ("linux", "x86_64", ["X86_V3", "X86_V4", "AVX512_ICL"], "linux-x86_64-avx512.so"),
        ("linux", "aarch64", ["SVE"], "linux-aarch64-baseline.so"),
        ("darwin", "arm64", [], "darwin-arm64-baseline.so"),
    ],
)
def test_fastest_supported_variant_is_first(list_file_names, system, machine, features, expected):
    assert list_file_names(system, machine, features)[0] == expected


@pytest.mark.parametrize("variant", ["baseline", "checked"])
def test_environment_selects_one_variant(list_file_names, variant):
    assert list_file_names("linux", "x86_64", ["X86_V3"], variant) == [f"linux-x86_64-{variant}.so"]


def test_variant_that_the_cpu_cannot_run_is_rejected(list_file_names):
    with pytest.raises(RunError, match="must be one of avx2, baseline, checked; got 'avx512'"):
        list_file_names("linux", "x86_64", ["X86_V3"], "avx512")


def test_unsupported_platform_is_named(list_file_names):
    with pytest.raises(RunError, match="got linux s390x"):
        list_file_names("linux", "s390x", [])
