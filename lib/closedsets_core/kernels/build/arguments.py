"""Generates the code that checks a kernel's Python arguments and converts them for Numba."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from closedsets_core.kernels.build.numba_types import to_numba_type
from closedsets_core.kernels.build.python_emitter import (
    DTYPE_ATTRIBUTE,
    FIRST_DTYPE,
    INT32,
    INT64,
    POINTER,
    PythonEmitter,
)
from closedsets_core.kernels.decorators import Kernel
from closedsets_core.kernels.parameter_types import (
    ArrayType,
    ParameterType,
    TupleType,
    parse_parameters,
)

# Py_buffer, and the indices of its fields `buf`, `len`, `itemsize` and `ndim`.
_BUFFER = ir.LiteralStructType([POINTER] * 2 + [INT64] * 2 + [INT32] * 2 + [POINTER] * 5)
_BUFFER_DATA, _BUFFER_SIZE, _BUFFER_ITEM_SIZE, _BUFFER_DIMENSIONS = 0, 2, 3, 5
_C_CONTIGUOUS, _WRITABLE = 0x38, 0x1
_PY_EQ = 2

# The array converter's inputs (the string "dtype", the expected dtype, an error message, the
# buffer flags) and outputs (the data pointer, the length).
_ARRAY_SLOT = ir.LiteralStructType([POINTER] * 3 + [INT32, POINTER, INT64])
_SLOT_ATTRIBUTE, _SLOT_DTYPE, _SLOT_MESSAGE, _SLOT_FLAGS, _SLOT_DATA, _SLOT_LENGTH = range(6)

# PyArg_ParseTuple's format unit and C type for each scalar dtype.
_SCALAR_FORMATS = {
    "int64": ("L", types.int64),
    "float64": ("d", types.float64),
    "bool": ("p", types.int32),
}


def generate_array_converter(context: Any, module: Any) -> Any:
    """Generate an `O&` converter that checks an array, and fills an `_ARRAY_SLOT`."""
    emit = PythonEmitter(context, module, "convert_array", INT32, POINTER, _ARRAY_SLOT.as_pointer())
    array, slot = emit.function.args
    buffer = emit.declare_variable(_BUFFER(None))

    def require(condition: Any) -> None:
        with emit.if_then(emit.not_(condition), likely=False):
            type_error = emit.load(context.get_c_value(emit.builder, POINTER, "PyExc_TypeError"))
            message = emit.load_field(slot, _SLOT_MESSAGE)
            emit.call_c("PyErr_Format", POINTER, type_error, message, variadic=[array])
            emit.ret(INT32(0))

    dtype = emit.call_c("PyObject_GetAttr", POINTER, array, emit.load_field(slot, _SLOT_ATTRIBUTE))
    require(emit.not_(emit.is_equal(dtype, None)))
    expected = emit.load_field(slot, _SLOT_DTYPE)
    comparison = emit.call_c("PyObject_RichCompareBool", INT32, dtype, expected, INT32(_PY_EQ))
    emit.release_object(dtype)
    require(emit.is_equal(comparison, 1))
    flags = emit.load_field(slot, _SLOT_FLAGS)
    require(emit.is_equal(emit.call_c("PyObject_GetBuffer", INT32, array, buffer, flags), 0))
    data, size, item_size, dimension_count = (
        emit.load_field(buffer, field)
        for field in (_BUFFER_DATA, _BUFFER_SIZE, _BUFFER_ITEM_SIZE, _BUFFER_DIMENSIONS)
    )
    # The data stays valid, because the caller's tuple holds a reference to the array.
    emit.call_c("PyBuffer_Release", emit.void, buffer)
    require(emit.is_equal(dimension_count, 1))
    emit.store(data, emit.get_field(slot, _SLOT_DATA))
    emit.store(emit.udiv(size, item_size), emit.get_field(slot, _SLOT_LENGTH))
    emit.ret(INT32(1))
    return emit.function


def generate_uint64_converter(context: Any, module: Any) -> Any:
    """Generate an `O&` converter to uint64. The format unit `K` would not check the range."""
    emit = PythonEmitter(context, module, "convert_uint64", INT32, POINTER, INT64.as_pointer())
    value, target = emit.function.args
    integer = emit.call_c("PyNumber_Index", POINTER, value)
    emit.return_if(emit.is_equal(integer, None), INT32(0))
    emit.store(emit.call_c("PyLong_AsUnsignedLongLong", INT64, integer), target)
    emit.release_object(integer)
    emit.ret(emit.zext(emit.is_equal(emit.call_c("PyErr_Occurred", POINTER), None), INT32))
    return emit.function


class ArgumentUnpacker:
    """Emits one call to PyArg_ParseTuple that unpacks all arguments of `kernel`.

    Each `_add_*` method extends the call, and returns a function that loads the parsed value.
    """

    def __init__(
        self, emit: PythonEmitter, kernel: Kernel, array_converter: Any, uint64_converter: Any
    ) -> None:
        self._emit, self._kernel = emit, kernel
        self._array_converter, self._uint64_converter = array_converter, uint64_converter
        self._format = ""
        self._targets: list[Any] = []
        self._array_count = 0

    def unpack_arguments(self) -> list[Any]:
        """Emit the call, which returns from the entry on failure, and return the LLVM values."""
        emit, function = self._emit, self._kernel.function
        loaders = [self._add_parameter(*item) for item in parse_parameters(function).items()]
        format_string = emit.declare_string(f"{self._format}:{function.__name__}")
        status = emit.call_c(
            "PyArg_ParseTuple", INT32, emit.function.args[1], format_string, variadic=self._targets
        )
        emit.return_if(emit.is_equal(status, 0), POINTER(None))
        return [load() for load in loaders]

    def _add_parameter(self, name: str, parameter: ParameterType) -> Callable[[], Any]:
        if isinstance(parameter, TupleType):
            return self._add_tuple(name, parameter)
        if isinstance(parameter, ArrayType):
            return self._add_array(name, parameter)
        return self._add_scalar(name, parameter)

    def _add_tuple(self, name: str, parameter: TupleType) -> Callable[[], Any]:
        self._format += "("
        fields = parameter.fields.items()
        loaders = [self._add_parameter(f"{name}.{field}", value) for field, value in fields]
        self._format += ")"
        return lambda: self._emit.context.make_tuple(
            self._emit.builder, to_numba_type(parameter), [load() for load in loaders]
        )

    def _add_array(self, name: str, parameter: ArrayType) -> Callable[[], Any]:
        emit = self._emit
        access = "writable, contiguous" if parameter.is_writable else "contiguous"
        message = (
            f"{self._kernel.function.__name__}() argument {name} must be a {access}, "
            f"one-dimensional array of {parameter.dtype.name}; got %.200R"
        )
        slot = emit.declare_variable(_ARRAY_SLOT(None))
        for field, value in (
            (_SLOT_FLAGS, INT32(_C_CONTIGUOUS | _WRITABLE * parameter.is_writable)),
            (_SLOT_ATTRIBUTE, emit.get_constant(DTYPE_ATTRIBUTE)),
            (_SLOT_DTYPE, emit.get_constant(FIRST_DTYPE + self._array_count)),
            (_SLOT_MESSAGE, emit.declare_string(message)),
        ):
            emit.store(value, emit.get_field(slot, field))
        self._format += "O&"
        self._targets += [self._array_converter, slot]
        self._array_count += 1

        def load_array() -> Any:
            array = emit.context.make_array(to_numba_type(parameter))(emit.context, emit.builder)
            item_size = INT64(parameter.dtype.itemsize)
            emit.context.populate_array(
                array,
                data=emit.bitcast(emit.load_field(slot, _SLOT_DATA), array.data.type),
                shape=[emit.load_field(slot, _SLOT_LENGTH)],
                strides=[item_size],
                itemsize=item_size,
                meminfo=None,
            )
            return array._getvalue()

        return load_array

    def _add_scalar(self, name: str, parameter: Any) -> Callable[[], Any]:
        emit = self._emit
        if parameter.dtype.name == "uint64":
            unit, c_type = "O&", types.uint64
            self._targets.append(self._uint64_converter)
        elif parameter.dtype.name in _SCALAR_FORMATS:
            unit, c_type = _SCALAR_FORMATS[parameter.dtype.name]
        else:
            raise TypeError(
                f"The scalar parameter {name} of {self._kernel.symbol} must be int, float, bool "
                f"or np.uint64; got {parameter.dtype}."
            )
        variable = emit.declare_variable(emit.context.get_constant(c_type, 0))
        self._format += unit
        self._targets.append(variable)
        return lambda: emit.context.cast(
            emit.builder, emit.load(variable), c_type, to_numba_type(parameter)
        )
