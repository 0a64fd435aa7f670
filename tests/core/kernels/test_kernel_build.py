"""Incremental builds, and the checks that keep a stale or corrupt library from loading."""

import struct
import subprocess
import sys

import pytest

from closedsets_core.kernels.build.sources import list_kernel_files, to_module_name
from closedsets_core.kernels.variants import RELEASE_VARIANTS
from tests.support.kernel_checkout import KernelCheckout

CALL_KERNEL = "from closedsets_core.kernels.caller import call_scale; print(call_scale(5))"


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cache")
    first_checkout = KernelCheckout(tmp_path_factory.mktemp("first"), directory)
    assert first_checkout.build_kernels() == {"caller", "sample"}
    return directory


@pytest.fixture
def checkout(tmp_path, cache_directory):
    checkout = KernelCheckout(tmp_path, cache_directory)
    assert checkout.build_kernels() == set(), "checkouts must share the cache"
    return checkout


def assert_load_fails(checkout, cause, program=CALL_KERNEL):
    process = checkout.run_python("-c", program)
    assert process.returncode == 1
    assert cause in process.stderr
    assert "run `make kernels`" in process.stderr


def test_edited_callee_blocks_loading_and_recompiles_only_its_callers(checkout):
    assert checkout.run_python("-c", CALL_KERNEL).stdout == "10\n"
    checkout.edit_module("callee.py", "value * 2", "value * 3")
    assert_load_fails(checkout, "callee.py has changed since the build")
    assert checkout.build_kernels() == {"caller"}
    assert checkout.run_python("-c", CALL_KERNEL).stdout == "15\n"


def test_comments_and_docstrings_recompile_nothing(checkout):
    checkout.edit_module("callee.py", "    return", '    """Scale."""\n    # Comment.\n    return')
    assert checkout.build_kernels() == set()
    assert checkout.run_python("-c", CALL_KERNEL).stdout == "10\n"


def test_new_module_in_a_subpackage_is_built(checkout):
    directory = checkout.kernel_directory / "nested"
    directory.mkdir()
    (directory / "added.py").write_text((checkout.kernel_directory / "caller.py").read_text())
    program = CALL_KERNEL.replace("caller", "nested.added")
    assert_load_fails(checkout, "nested.added.call_scale is not built", program)
    assert checkout.build_kernels() == {"nested"}
    assert checkout.run_python("-c", program).stdout == "10\n"


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("*.so", ".so has changed since the build"), ("manifest.json", ".so is not built")],
)
def test_truncated_file_is_reported_and_rebuilt(checkout, pattern, cause):
    (path,) = checkout.library_directory.glob(pattern)
    path.write_bytes(path.read_bytes()[:200])
    assert_load_fails(checkout, cause)
    checkout.build_kernels()
    assert checkout.run_python("-c", CALL_KERNEL).stdout == "10\n"


def test_type_error_fails_the_build_and_names_the_line(checkout):
    checkout.edit_module("callee.py", "value * 2", "value.missing")
    process = checkout.run_python("-m", "closedsets_core.kernels.build")
    assert process.returncode == 1
    assert 'callee.py", line 6' in process.stderr
    assert_load_fails(checkout, "callee.py has changed since the build")


def test_all_variants_are_built_and_stale_ones_are_deleted(checkout):
    checkout.build_kernels("--all")
    for variant in RELEASE_VARIANTS:
        header = (checkout.library_directory / variant.file_name).read_bytes()
        if variant.system == "darwin":
            # The 64-bit Mach-O magic number, the CPU type and subtype, and MH_DYLIB.
            assert struct.unpack_from("<4I", header) == (0xFEEDFACF, 0x0100000C, 0, 6)
        else:
            machine = {"x86_64": 62, "aarch64": 183}[variant.machine]
            assert struct.unpack_from("<4s12xHH", header) == (b"\x7fELF", 3, machine)
    checkout.edit_module("callee.py", "    return", "    # Comment.\n    return")
    checkout.build_kernels()
    assert len(list(checkout.library_directory.glob("*.so"))) == 1


def test_kernel_modules_import_no_compiler():
    paths = [path for path in list_kernel_files() if not path.startswith("kernels/build/")]
    names = [to_module_name(path).removesuffix(".__init__") for path in paths]
    program = f"import sys, {', '.join(names)}; print(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "closedsets_core.kernels.vectors" in imported
    assert not imported & {"numba", "llvmlite", "closedsets_core.kernels.build"}
