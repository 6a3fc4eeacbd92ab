"""A hint to the processor, for kernels that know which scattered memory they will read next."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    """In a kernel, `prefetch(array, position)` starts to load that element. A position past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(
            builder.gep(data, [context.cast(builder, arguments[1], position, types.intp)]), cgutils.voidptr_t
        )
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        # For reading, into every cache level, as data.
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [address, flag(0), flag(3), flag(1)],
        )

    return types.void(array, position), generate


prefetch: Any = intrinsic(_prefetch)
