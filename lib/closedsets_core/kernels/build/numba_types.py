"""Converts annotations to Numba types."""

from typing import Any

import numba

from closedsets_core.kernels.parameter_types import ArrayType, ParameterType, TupleType


def to_numba_type(parameter: ParameterType) -> Any:
    """Return the Numba type of `parameter`."""
    if isinstance(parameter, TupleType):
        fields = [to_numba_type(field) for field in parameter.fields.values()]
        return numba.types.BaseTuple.from_types(fields, parameter.python_class)
    element_type = numba.from_dtype(parameter.dtype)
    return element_type[::1] if isinstance(parameter, ArrayType) else element_type
