"""Processor operations that Numba cannot express, for use inside kernels.

They are written in LLVM IR that is valid on any processor. LLVM turns the table look-up into a byte shuffle
where there is one: PSHUFB on x86, TBL on ARM.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64
LINE_WORDS = CACHE_LINE // 2

_BYTE, _WORD, _INT = ir.IntType(8), ir.IntType(16), ir.IntType(32)
_BYTES, _WORDS = ir.VectorType(_BYTE, CACHE_LINE), ir.VectorType(_WORD, LINE_WORDS)


@intrinsic  # type: ignore[untyped-decorator]
def add_lookups(_: Any, sums: Any, table: Any, words: Any, rows: Any, column: Any) -> Any:
    """Add, for each place r in the tuple `rows`, each nibble n and each c below `LINE_WORDS`:

    sums[4 * column + n * LINE_WORDS + c] += table[16 * r + (words[rows[r], column + c] >> 4 * n & 15)]

    The sums of nibbles 0 and 1 also gain 256 times what those of 2 and 3 do, which the caller takes off once.
    `sums` and `words` are uint16, `table` starts 16 uint8s for each row, and all are C-contiguous.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(argument: int, vector: Any, *indexes: Any) -> Any:
            pointer = _item(context, builder, signature.args[argument], arguments[argument], *indexes)
            return builder.bitcast(pointer, vector.as_pointer())

        def splat(value: int) -> Any:
            return ir.Constant(_WORDS, [value] * LINE_WORDS)

        column, index = arguments[4], arguments[4].type
        first = address(0, _WORDS, builder.mul(column, index(4)))
        targets = [builder.gep(first, [index(nibble)]) for nibble in range(4)]
        totals = [builder.load(target, align=2) for target in targets]
        for place, row in enumerate(cgutils.unpack_tuple(builder, arguments[3])):
            entries = builder.load(address(1, ir.VectorType(_BYTE, 16), index(16 * place)), align=1)
            levels = builder.load(address(2, _WORDS, row, column), align=2)
            for nibble in (0, 1):
                indexes = builder.and_(builder.lshr(levels, splat(4 * nibble)), splat(0x0F0F))
                found = _look_up(context, builder, entries, builder.bitcast(indexes, _BYTES))
                found = builder.bitcast(found, _WORDS)
                totals[nibble] = builder.add(totals[nibble], found)
                totals[nibble + 2] = builder.add(totals[nibble + 2], builder.lshr(found, splat(8)))
        for total, target in zip(totals, targets, strict=True):
            builder.store(total, target, align=2)

    return types.void(sums, table, words, rows, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def dot(_: Any, first: Any, second: Any) -> Any:
    """Return, as an int32, the dot product of `first` and as much of `second`.

    Both are flat and contiguous, of int8 or int16. Numba's own loop spends half its time starting and ending.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def products(start: Any, count: int) -> Any:
            factors = []
            for kind, array in zip(signature.args, arguments, strict=True):
                vector = ir.VectorType(context.get_value_type(kind.dtype), count)
                pointer = builder.bitcast(_item(context, builder, kind, array, start), vector.as_pointer())
                factors.append(builder.sext(builder.load(pointer, align=1), ir.VectorType(_INT, count)))
            return builder.mul(*factors)

        length = context.make_array(first)(context, builder, arguments[0]).nitems
        index, half = length.type, LINE_WORDS // 2
        whole = builder.and_(length, index(-LINE_WORDS))
        sums = cgutils.alloca_once_value(builder, ir.Constant(ir.VectorType(_INT, half), None))
        with cgutils.for_range_slice(builder, index(0), whole, index(LINE_WORDS)) as (start, _):
            found = products(start, LINE_WORDS)
            # Adding neighbours makes this one multiply-add instruction.
            even, odd = (_lanes(builder, found, found, range(side, LINE_WORDS, 2)) for side in (0, 1))
            builder.store(builder.add(builder.load(sums), builder.add(even, odd)), sums)
        reduced = _call(builder, f"llvm.vector.reduce.add.v{half}i32", _INT, builder.load(sums))
        total = cgutils.alloca_once_value(builder, reduced)
        with cgutils.for_range_slice(builder, whole, length, index(1)) as (start, _):
            product = builder.extract_element(products(start, 1), _INT(0))
            builder.store(builder.add(builder.load(total), product), total)
        return builder.load(total)

    return types.int32(first, second), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Start loading `array[row, column]` into the cache. An address out of bounds does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(_item(context, builder, signature.args[0], *arguments), cgutils.voidptr_t)
        read, keep_close, data = _INT(0), _INT(3), _INT(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, read, keep_close, data)

    return types.void(array, types.intp, types.intp), generate


def _item(context: Any, builder: Any, array_type: Any, array: Any, *indexes: Any) -> Any:
    view = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, view, indexes)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _lanes(builder: Any, first: Any, second: Any, chosen: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(chosen)), [*chosen]))


def _look_up(context: Any, builder: Any, entries: Any, indexes: Any) -> Any:
    def shuffle_32(start: int) -> Any:
        table = _lanes(builder, entries, entries, range(32))
        part = _lanes(builder, indexes, indexes, range(start, start + 32))
        return _call(builder, "llvm.x86.avx2.pshuf.b", part.type, table, part)

    def gather_16(start: int) -> Any:
        part, found = (
            _lanes(builder, indexes, indexes, range(start, start + 16)),
            ir.Constant(entries.type, None),
        )
        for lane in map(_INT, range(16)):
            entry = builder.extract_element(entries, builder.extract_element(part, lane))
            found = builder.insert_element(found, entry, lane)
        return found

    _triple, _processor, features = context.codegen().magic_tuple()
    if "+avx2" in features.split(","):  # LLVM would not find the 32-byte shuffle by itself
        halves = [shuffle_32(start) for start in (0, 32)]
    else:
        halves = [_lanes(builder, gather_16(start), gather_16(start + 16), range(32)) for start in (0, 32)]
    return _lanes(builder, halves[0], halves[1], range(64))
