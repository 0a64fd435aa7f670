"""The types that a kernel's annotations can declare.

| Annotation | Type |
| --- | --- |
| `int`, `float`, `bool`, or a NumPy scalar type | a scalar |
| `np.ndarray[Any, np.dtype[T]]` | a writable, contiguous, one-dimensional array |
| `ReadOnlyBytes` | the same for bytes that the kernel only reads, so they need not be writable |
| `Annotated[Any, DTYPE]` | a record with a structured dtype |
| `Annotated[np.ndarray, DTYPE]` | an array of such records |
| a `NamedTuple` class | a tuple of these types |
"""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeAlias, get_args, get_origin

import numpy as np

ReadOnlyBytes: TypeAlias = Annotated[np.ndarray[Any, np.dtype[np.uint8]], "read-only"]


class ScalarType(NamedTuple):
    dtype: np.dtype[Any]


class ArrayType(NamedTuple):
    dtype: np.dtype[Any]
    is_writable: bool = True


class TupleType(NamedTuple):
    python_class: type
    fields: "dict[str, ParameterType]"


ParameterType: TypeAlias = ScalarType | ArrayType | TupleType


def parse_annotation(annotation: Any) -> ParameterType:
    """Return the type that `annotation` declares."""
    if annotation is ReadOnlyBytes:
        return ArrayType(np.dtype(np.uint8), is_writable=False)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        base, dtype = arguments
        return ScalarType(dtype) if base is Any else ArrayType(dtype)
    if origin is np.ndarray:
        return ArrayType(np.dtype(get_args(arguments[1])[0]))
    if hasattr(annotation, "_fields"):
        return TupleType(annotation, parse_parameters(annotation))
    if annotation in (int, float, bool) or annotation in np.sctypeDict.values():
        return ScalarType(np.dtype(annotation))
    raise TypeError(f"A kernel cannot have a parameter of type {annotation!r}.")


def parse_parameters(function: Callable[..., Any]) -> dict[str, ParameterType]:
    """Return the types of the parameters of `function`, or of a named tuple's fields, by name."""
    annotations = function.__annotations__.items()
    return {name: parse_annotation(value) for name, value in annotations if name != "return"}


def list_array_dtypes(parameters: dict[str, ParameterType]) -> list[np.dtype[Any]]:
    """Return the dtypes of the arrays in `parameters`, depth first."""
    dtypes = []
    for parameter in parameters.values():
        if isinstance(parameter, ArrayType):
            dtypes.append(parameter.dtype)
        elif isinstance(parameter, TupleType):
            dtypes += list_array_dtypes(parameter.fields)
    return dtypes
