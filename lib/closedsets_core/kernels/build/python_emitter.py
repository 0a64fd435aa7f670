"""The instruction builder for code that calls CPython."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from closedsets_core.kernels.build.emitter import Emitter

INT32, INT64, POINTER = Emitter.int32, Emitter.int64, Emitter.int8.as_pointer()

# The indices in the tuple `constants` that an entry receives.
RAISE_EXCEPTION, DTYPE_ATTRIBUTE, FIRST_DTYPE = range(3)


class PythonEmitter(Emitter):
    """Emits the body of a new function that calls CPython."""

    def __init__(self, context: Any, module: Any, name: str, result: Any, *parameters: Any) -> None:
        function = ir.Function(module, ir.FunctionType(result, parameters), name)
        super().__init__(context, ir.IRBuilder(function.append_basic_block()))

    def declare_string(self, text: str) -> Any:
        return self.context.insert_const_string(self.module, text)

    def get_field(self, struct: Any, index: int) -> Any:
        return cgutils.gep_inbounds(self.builder, struct, 0, index)

    def load_field(self, struct: Any, index: int) -> Any:
        return self.load(self.get_field(struct, index))

    def is_equal(self, value: Any, constant: int | None) -> Any:
        return self.icmp_signed("==", value, value.type(constant))

    def return_if(self, condition: Any, result: Any) -> None:
        with self.if_then(condition, likely=False):
            self.ret(result)

    def release_object(self, value: Any) -> None:
        self.call_c("Py_DecRef", self.void, value)

    def get_constant(self, index: int) -> Any:
        """Within an entry, return `constants[index]`."""
        return self.call_c("PyTuple_GetItem", POINTER, self.function.args[0], INT64(index))
