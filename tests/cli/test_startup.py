"""The command starts without the modules that it does not need."""

import subprocess
import sys


def test_deferred_parts_of_numpy_load_on_first_use():
    program = """
import sys
from closedsets.cli.startup import import_numpy

import_numpy()
print("numpy.linalg" in sys.modules, sys.get_lazy_imports(), sys.get_lazy_imports_filter())
import numpy
from numpy._typing import NDArray
print(numpy.linalg.norm([3, 4]), numpy.polyfit([0, 1], [1, 3], 1).round())
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "False normal None\n5.0 [2. 1.]\n"


def test_mining_lists_imports_no_optional_library():
    program = "import sys, closedsets; closedsets.mine([[1]], min_count=1); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "numpy" in modules
    assert {"scipy", "pandas", "polars", "pyarrow", "sympy"}.isdisjoint(modules)
