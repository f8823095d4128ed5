"""Values that a kernel works on side by side, `LANES` at a time, with Python's own operators.

Numba vectorises only plain inner loops. These stay in registers across any loops and branches, and LLVM
splits them to suit the processor. Integers are signed and wrap around, and no index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, start: Any) -> Any:
    """Return the items of a flat, contiguous array from `start` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return _Lanes(array.dtype)(array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write lanes where `load` would read them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, _Lanes(array.dtype)), generate


@intrinsic  # type: ignore[untyped-decorator]
def spread(_: Any, value: Any) -> Any:
    """Return `value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0])

    return _Lanes(value)(value), generate


@intrinsic  # type: ignore[untyped-decorator]
def widen(_: Any, integers: Any, kind: Any) -> Any:
    """Convert to a wider kind of integer, or to float."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convert = builder.sitofp if isinstance(kind.dtype, types.Float) else builder.sext
        return convert(arguments[0], context.get_value_type(signature.return_type))

    return _Lanes(kind.dtype)(integers, kind), generate


@intrinsic  # type: ignore[untyped-decorator]
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose for each lane, as `np.where` does."""
    return chosen(mask, chosen, chosen), lambda _context, builder, _signature, values: builder.select(*values)


@intrinsic  # type: ignore[untyped-decorator]
def any_lane(_: Any, mask: Any) -> Any:
    """Say whether the mask is true anywhere."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.is_not_null(builder, builder.bitcast(arguments[0], ir.IntType(LANES)))

    return types.boolean(mask), generate


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    return builder.bitcast(first, context.get_value_type(_Lanes(array_type.dtype)).as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    lane = ir.IntType(32)
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, LANES), None), value, lane(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(lane, LANES), None))


def _define(symbol: Any, on_integers: Callable[..., Any], on_floats: Any = None, gives: Any = None) -> None:
    """Give lanes an operator. A single value on its right is converted to their type."""

    @intrinsic  # type: ignore[untyped-decorator]
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            a, b = arguments
            instruction = on_floats if isinstance(left.dtype, types.Float) else on_integers
            return instruction(builder, a, b if isinstance(right, _Lanes) else _spread(builder, b))

        return _Lanes(gives or left.dtype)(left, left if isinstance(right, _Lanes) else left.dtype), generate

    @overload(symbol)
    def _(left, right):  # type: ignore[no-untyped-def]  # Numba wants this signature to equal the lambda's
        return (lambda left, right: apply(left, right)) if isinstance(left, _Lanes) else None


_define(operator.add, ir.IRBuilder.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.mul, ir.IRBuilder.fmul)
_define(operator.and_, ir.IRBuilder.and_)
_define(
    operator.ge,
    lambda builder, a, b: builder.icmp_signed(">=", a, b),
    lambda builder, a, b: builder.fcmp_ordered(">=", a, b),
    gives=types.boolean,
)
