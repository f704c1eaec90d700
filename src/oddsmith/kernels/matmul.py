"""Two matrix products on tiles that are in cache, written as LLVM vector code.

BLAS would pack each tile, cannot accumulate float32 input in float64, and cannot subtract a column
shift as it loads. These register-blocked microkernels compute the logits and the gradient of a
row-major or column-major tile in place.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

_CPU_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
if _CPU_FEATURES is None:
    _CPU_FEATURES = binding.get_host_cpu_features().flatten()
_HAS_AVX512 = "+avx512f" in _CPU_FEATURES
LANES = 8 if _HAS_AVX512 else 4
PANEL_WIDTH = 32 if _HAS_AVX512 else 8
"""Columns of the result that are accumulated at once, for several of its rows."""
_SINGLE_ROW_PANEL_WIDTH = 32
"""The same for one row, which needs more independent accumulators to hide the FMA latency."""
# These sizes keep all accumulators in registers.
_PANEL_HEIGHTS = (4, 1) if _HAS_AVX512 else (6, 2, 1)
_DOT_PRODUCT_COUNT = 16 if _HAS_AVX512 else 8
_CACHE_LINE_BYTES = 64

_DOUBLE, _INDEX, _INT, _BYTE = ir.DoubleType(), ir.IntType(64), ir.IntType(32), ir.IntType(8)
Value = Any


class _IndexRange(NamedTuple):
    start: Value
    stop: Value
    size: int


class _VectorBuilder:
    """Emits the vector instructions and loops of the products."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def call_intrinsic(self, name: str, result: ir.Type, *arguments: Value) -> Value:
        value_type = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, value_type, name)
        return self.builder.call(function, arguments)

    def shuffle(self, left: Value, right: Value, lanes: Any) -> Value:
        order = ir.VectorType(_INT, len(lanes))([_INT(lane) for lane in lanes])
        return self.builder.shuffle_vector(left, right, order)

    def splat(self, value: Value, lanes: int) -> Value:
        first = self.builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT(0))
        return self.shuffle(first, first, [0] * lanes)

    def make_mask(self, count: Value, lanes: int) -> Value:
        lane = ir.VectorType(_INT, lanes)([_INT(lane) for lane in range(lanes)])
        return self.builder.icmp_signed(
            "<", lane, self.splat(self.builder.trunc(count, _INT), lanes)
        )

    def make_accumulator(self, lanes: int) -> Value:
        return cgutils.alloca_once_value(self.builder, ir.VectorType(_DOUBLE, lanes)(None))

    def multiply_add(self, accumulator: Value, left: Value, right: Value) -> None:
        name = f"llvm.fmuladd.v{left.type.count}f64"
        total = self.call_intrinsic(name, left.type, left, right, self.builder.load(accumulator))
        self.builder.store(total, accumulator)

    def count_entries(self, outer: Value, inner_count: Value, inner: Value, width: int) -> Value:
        """Return the entries visited by two nested loops, the outer of which steps by `width`."""
        builder = self.builder
        return builder.add(builder.mul(outer, inner_count), builder.mul(inner, _INDEX(width)))

    def sum_lanes(self, vectors: list[Value]) -> Value:
        """Return a vector whose lane i is the horizontal sum of `vectors[i]`."""
        count = len(vectors)
        while len(vectors) > 1 or vectors[0].type.count > count:
            lanes = vectors[0].type.count * min(2, len(vectors))
            vectors = [
                self.builder.fadd(*(self.shuffle(a, b, range(odd, lanes, 2)) for odd in (0, 1)))
                for a, b in zip(vectors[::2], vectors[1::2] or vectors, strict=True)
            ]
        return vectors[0]

    @contextmanager
    def emit_loop(self, start: Value, stop: Value, step: int = 1) -> Iterator[Value]:
        with cgutils.for_range_slice(self.builder, start, stop, _INDEX(step)) as (index, _):
            yield index

    def split_range(self, count: Value, sizes: tuple[int, ...]) -> Iterator[_IndexRange]:
        """Split range(count) greedily into one range for each of the unroll factors `sizes`."""
        start = _INDEX(0)
        for size in sizes:
            remainder = self.builder.urem(self.builder.sub(count, start), _INDEX(size))
            stop = self.builder.sub(count, remainder)
            yield _IndexRange(start, stop, size)
            start = stop

    @contextmanager
    def emit_unrolled_loop(self, indices: _IndexRange) -> Iterator[list[Value]]:
        with self.emit_loop(*indices) as first:
            yield [self.builder.add(first, _INDEX(offset)) for offset in range(indices.size)]

    def emit_vector_loop(
        self, count: Value, lanes: int, body: Callable[[Value, Value], None]
    ) -> None:
        """Emit `body(index, mask)` for each full vector, then masked for the remainder."""
        aligned = self.builder.and_(count, _INDEX(-lanes))
        with self.emit_loop(_INDEX(0), aligned, lanes) as index:
            body(index, None)
        with self.builder.if_then(self.builder.icmp_signed("<", aligned, count)):
            body(aligned, self.make_mask(self.builder.sub(count, aligned), lanes))


class _ArrayView:
    """An array read as float64. Vectors run along its last axis, which must be contiguous."""

    def __init__(self, code: _VectorBuilder, context: Any, value_type: Any, value: Value) -> None:
        self.code, self.builder = code, code.builder
        array = context.make_array(value_type)(context, self.builder, value)
        self.data, self.bits = array.data, value_type.dtype.bitwidth
        self.item = context.get_data_type(value_type.dtype)
        self.shape = cgutils.unpack_tuple(self.builder, array.shape)
        self.strides = cgutils.unpack_tuple(self.builder, array.strides)

    def get_address(self, index: tuple[Value, ...], value_type: ir.Type) -> Value:
        address = self.builder.bitcast(self.data, cgutils.voidptr_t)
        vector = isinstance(value_type, ir.VectorType)
        strides = [*self.strides[:-1], _INDEX(self.bits // 8)] if vector else self.strides
        for position, stride in zip(index, strides, strict=True):
            address = self.builder.gep(address, [self.builder.mul(position, stride)])
        return self.builder.bitcast(address, value_type.as_pointer())

    def splat(self, *index: Value, lanes: int) -> Value:
        return self.code.splat(self.builder.load(self.get_address(index, _DOUBLE)), lanes)

    def load(self, *index: Value, lanes: int, mask: Value = None) -> Value:
        value_type = ir.VectorType(self.item, lanes)
        address = self.get_address(index, value_type)
        if mask is None:
            vector = self.builder.load(address, align=1)
        else:
            name = f"llvm.masked.load.v{lanes}f{self.bits}.p0"
            vector = self.code.call_intrinsic(
                name, value_type, address, _INT(1), mask, value_type(None)
            )
        double_type = ir.VectorType(_DOUBLE, lanes)
        return vector if self.bits == 64 else self.builder.fpext(vector, double_type)

    def add(self, *index: Value, vector: Value, mask: Value = None) -> None:
        lanes, address = vector.type.count, self.get_address(index, vector.type)
        total = self.builder.fadd(self.load(*index, lanes=lanes, mask=mask), vector)
        if mask is None:
            self.builder.store(total, address, align=1)
        else:
            name = f"llvm.masked.store.v{lanes}f64.p0"
            self.code.call_intrinsic(name, ir.VoidType(), total, address, _INT(1), mask)


class _ShiftedArray:
    """The right-hand factor: an array minus an optional shift for each row or column."""

    def __init__(
        self, values: _ArrayView, row_shift: Any, column_shift: Any, prefetch_offset: Value
    ) -> None:
        self.values, self.builder, self.shape = values, values.builder, values.shape
        self.row_shift, self.column_shift = row_shift, column_shift
        self.prefetch_offset = prefetch_offset

    def load(self, row: Value, column: Value, lanes: int, mask: Value) -> Value:
        vector = self.values.load(row, column, lanes=lanes, mask=mask)
        if self.row_shift:
            return self.builder.fsub(vector, self.row_shift.splat(row, lanes=lanes))
        if self.column_shift:
            return self.builder.fsub(vector, self.column_shift.load(column, lanes=lanes, mask=mask))
        return vector

    def prefetch(self, rows: list[Value], column: Value, lanes: int, loaded_count: Value) -> None:
        """Prefetch half as many bytes as a vector of each of `rows` has.

        So a tile's two products fetch the next tile, and memory is never idle. `loaded_count` is
        the number of entries that precede these vectors in the order of the loops.
        """
        if self.prefetch_offset is None:
            return
        builder, size = self.builder, lanes * self.values.bits // 8 // 2
        if self.column_shift:  # A row-major tile follows this one in memory: fetch it in order.
            position = builder.mul(loaded_count, _INDEX(size // lanes))
            starts = [builder.gep(builder.bitcast(self.values.data, cgutils.voidptr_t), [position])]
            size *= len(rows)
        else:  # A column-major tile continues each of these rows.
            half = builder.lshr(column, _INDEX(1))
            starts = [self.values.get_address((row, half), _BYTE) for row in rows]
        for start, line in product(starts, range(0, size, _CACHE_LINE_BYTES)):
            address = builder.gep(start, [builder.add(self.prefetch_offset, _INDEX(line))])
            self.values.code.call_intrinsic(
                "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1)
            )


def _define_product(
    emit: Callable[[_VectorBuilder, _ArrayView, _ArrayView, _ShiftedArray], None],
) -> Any:
    """Return an intrinsic f(out, left, right, row_shift, column_shift, prefetch_offset).

    The last three may be None. `prefetch_offset` is in bytes.
    """

    def type_product(
        typing: Any,
        out: Any,
        left: Any,
        right: Any,
        row_shift: Any,
        column_shift: Any,
        prefetch_offset: Any,
    ) -> Any:
        def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
            code = _VectorBuilder(builder)

            def wrap_argument(value_type: Any, value: Value) -> Any:
                if isinstance(value_type, types.Array):
                    return _ArrayView(code, context, value_type, value)
                return None if value_type == types.none else value

            result, factor, *tile = map(wrap_argument, signature.args, values, strict=True)
            emit(code, result, factor, _ShiftedArray(*tile))

        return types.void(out, left, right, row_shift, column_shift, prefetch_offset), generate_code

    return intrinsic(type_product)


@_define_product
def add_product(
    code: _VectorBuilder, out: _ArrayView, left: _ArrayView, right: _ShiftedArray
) -> None:
    """out += left @ right. `left` may have any strides."""

    def emit_panel(indices: _IndexRange, lanes: int, column: Value, mask: Value) -> None:
        with code.emit_unrolled_loop(indices) as rows:
            sums = [code.make_accumulator(lanes) for _ in rows]
            with code.emit_loop(_INDEX(0), right.shape[0]) as k:
                vector = right.load(k, column, lanes, mask)
                if len(rows) < _PANEL_HEIGHTS[0]:  # A full panel is bound by arithmetic.
                    loaded_count = code.count_entries(column, right.shape[0], k, lanes)
                    right.prefetch([k], column, lanes, loaded_count)
                for row, total in zip(rows, sums, strict=True):
                    code.multiply_add(total, left.splat(row, k, lanes=lanes), vector)
            for row, total in zip(rows, sums, strict=True):
                out.add(row, column, vector=code.builder.load(total), mask=mask)

    for indices in code.split_range(left.shape[0], _PANEL_HEIGHTS):
        lanes = _SINGLE_ROW_PANEL_WIDTH if indices.size == 1 else PANEL_WIDTH
        with code.builder.if_then(code.builder.icmp_signed("<", indices.start, indices.stop)):
            code.emit_vector_loop(right.shape[1], lanes, partial(emit_panel, indices, lanes))


@_define_product
def add_transposed_product(
    code: _VectorBuilder, out: _ArrayView, left: _ArrayView, right: _ShiftedArray
) -> None:
    """out += left @ right.T."""

    def emit_tile(rows: list[Value], columns: list[Value]) -> None:
        sums = [[code.make_accumulator(LANES) for _ in columns] for _ in rows]

        def emit_step(k: Value, mask: Value) -> None:
            vectors = [right.load(j, k, LANES, mask) for j in columns]
            loaded_count = code.count_entries(columns[0], right.shape[1], k, len(columns))
            right.prefetch(columns, k, LANES, loaded_count)
            for row, totals in zip(rows, sums, strict=True):
                factor = left.load(row, k, lanes=LANES, mask=mask)
                for total, vector in zip(totals, vectors, strict=True):
                    code.multiply_add(total, factor, vector)

        code.emit_vector_loop(right.shape[1], LANES, emit_step)
        for row, totals in zip(rows, sums, strict=True):
            out.add(row, columns[0], vector=code.sum_lanes(list(map(code.builder.load, totals))))

    for row_range in code.split_range(left.shape[0], (4, 1)):
        with code.emit_unrolled_loop(row_range) as rows:
            for column_range in code.split_range(
                right.shape[0], (min(4, _DOT_PRODUCT_COUNT // row_range.size), 1)
            ):
                with code.emit_unrolled_loop(column_range) as columns:
                    emit_tile(rows, columns)


def _cast_to_contiguous(typing: Any, array: Any) -> Any:
    return array.copy(layout="C")(array), lambda context, builder, signature, values: values[0]


assume_contiguous: Any = intrinsic(_cast_to_contiguous)
"""Type a one-dimensional slice as contiguous, unchecked, so that loops over it vectorize."""
