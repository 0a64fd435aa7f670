"""A kernel's entry converts and checks its arguments before the compiled code uses them."""

import ctypes
import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from closedsets_core.kernels import library
from tests.support.kernel_checkout import KernelCheckout


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The sample kernels, compiled with bounds checks and loaded into this process."""
    checkout = KernelCheckout(tmp_path_factory.mktemp("root"), tmp_path_factory.mktemp("cache"))
    checkout.build_kernels(variant="checked")
    (path,) = checkout.library_directory.glob("*-checked.so")
    members = runpy.run_path(
        checkout.kernel_directory / "sample.py", run_name="closedsets_core.kernels.sample"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(library, "load_library", lambda: ctypes.PyDLL(path))
        yield SimpleNamespace(**members)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((-(2**63), 2**64 - 1, 0.5, True), (-(2**63), 2**64 - 1, 0.5, True)),
        ((np.uint32(7), np.uint64(2**63), 2, np.False_), (7, 2**63, 2.0, False)),
    ],
)
def test_scalars_keep_their_values_and_types(sample, arguments, expected):
    result = sample.echo_scalars(*arguments)
    assert result == expected
    assert list(map(type, result)) == [int, int, float, bool]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((2**63, 0, 0.0, True), OverflowError),
        ((0, -1, 0.0, True), OverflowError),
        ((1.5, 0, 0.0, True), TypeError),
        ((0, None, 0.0, True), TypeError),
        ((0, 0, 0.0), TypeError),
    ],
)
def test_invalid_scalars_are_rejected(sample, arguments, error):
    with pytest.raises(error):
        sample.echo_scalars(*arguments)


@pytest.mark.parametrize("length", [0, 3])
def test_nested_tuples_and_records_are_passed_by_reference(sample, length):
    pair = sample.Pair(np.arange(length), np.zeros(length, sample.POINT))
    assert sample.fill_points(sample.Nested(pair, 10)) is None
    assert pair.points.tolist() == [(0, 0), (0, 10), (0, 20)][:length]


@pytest.mark.parametrize(
    "values",
    [
        np.arange(4, dtype=np.uint64),
        np.arange(4, dtype=np.int32),
        np.arange(4, dtype=">i8"),
        np.arange(8)[::2],
        np.arange(4)[::-1],
        np.arange(4).reshape(2, 2),
        np.frombuffer(bytes(32), np.int64),
        np.int64(4),
        [0, 1, 2, 3],
        None,
    ],
    ids=repr,
)
def test_invalid_array_is_rejected_by_name(sample, values):
    nested = sample.Nested(sample.Pair(values, np.zeros(4, sample.POINT)), 10)
    with pytest.raises(TypeError, match=r"fill_points\(\) argument nested.pair.values .* of int64"):
        sample.fill_points(nested)


def test_records_with_other_fields_are_rejected(sample):
    points = np.zeros(4, [("y", np.int64), ("x", np.int64)])
    with pytest.raises(TypeError, match=r"nested\.pair\.points"):
        sample.fill_points(sample.Nested(sample.Pair(np.arange(4), points), 10))


def test_equivalent_dtype_is_accepted(sample):
    assert sample.get_value(np.arange(4, dtype=np.longlong), 3) == 3


def test_calls_leak_no_references(sample):
    pair = sample.Pair(np.arange(4), np.zeros(4, sample.POINT))
    sample.fill_points(sample.Nested(pair, 1))
    objects = [*pair, sample.POINT]
    expected = list(map(sys.getrefcount, objects))
    for _ in range(10):
        sample.fill_points(sample.Nested(pair, 1))
    assert list(map(sys.getrefcount, objects)) == expected


def test_checked_variant_checks_indices_and_intrinsics(sample):
    data = np.ones(9, np.uint8)
    assert sample.get_word(data, 1) == 0x0101010101010101
    with pytest.raises(IndexError):
        sample.get_word(data, 2)
    with pytest.raises(IndexError):
        sample.get_value(np.arange(4), 4)
