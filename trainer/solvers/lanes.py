"""A numba type for LANES numbers that stay in vector registers, on whatever processor LLVM compiles for.

LLVM vectorises only innermost loops by itself, which would send a kernel's running sum through memory for each feature.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

from plainsvm.model import Floats

LANES = 16
"""Two running sums and their input take 12 of the 16 registers of AVX2. More lanes would spill them to memory."""
TAG_MASK = (1 << 12) - 1
"""The low bits of a number that hold its place. AVX2 has a quick maximum of doubles, but no argmax."""
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
"""Compiled code calls such a function without its first argument."""
_CACHE_LINE = 8
_DOUBLES, _INTEGERS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)


class LanesType(types.Type):
    pass


_lanes = LanesType("lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _DOUBLES)  # type: ignore[no-untyped-call]


def aligned_empty(*shape: int) -> Floats:
    """An array that starts on a cache line. A vector that straddles two lines takes twice as long to load."""
    size = math.prod(shape)
    memory = np.empty(size + _CACHE_LINE)
    skip = -(memory.ctypes.data // 8) % _CACHE_LINE
    return memory[skip : skip + size].reshape(shape)


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _DOUBLES:
        return value
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, LANES), None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))


def _address(context: Any, builder: Any, signature: Any, array: Any, start: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _DOUBLES.as_pointer())


def _operator(function: Callable[..., Any], instruction: str) -> None:
    """The right side may be a single number."""

    def typer(left: Any, right: Any) -> Any:
        return _lanes if left == _lanes and right in (_lanes, types.float64) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(arguments[0], _spread(builder, arguments[1]), flags=["contract"])

    type_callable(function)(lambda context: typer)
    for right in (LanesType, types.float64):
        lower_builtin(function, LanesType, right)(lower)


_operator(operator.add, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """The value in every lane."""
    return _lanes(types.float64), lambda context, builder, signature, arguments: _spread(builder, arguments[0])


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """array.flat[start : start + LANES], of a contiguous array. Nothing checks the bounds."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, *arguments), align=8)

    return _lanes(array, types.intp), lower


@intrinsic
def store(typing: Any, array: Any, start: Any, values: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, *arguments[:2]), align=8)

    return types.void(array, types.intp, _lanes), lower


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _integers(number: int) -> Any:
    return ir.Constant(_INTEGERS, [number] * LANES)


@intrinsic
def at_least(typing: Any, values: Any, floor: Any) -> Any:
    """The floor may be a single number. It also takes the place of a NaN."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _larger(builder, arguments[0], _spread(builder, arguments[1]))

    return _lanes(_lanes, floor), lower


def _largest(builder: Any, values: Any) -> Any:
    while (half := values.type.count // 2) > 0:
        places = (ir.Constant(ir.VectorType(ir.IntType(32), half), list(range(at, at + half))) for at in (0, half))
        values = _larger(builder, *(builder.shuffle_vector(values, values, each) for each in places))
    return builder.extract_element(values, ir.IntType(32)(0))


@intrinsic
def largest(typing: Any, values: Any) -> Any:
    return types.float64(_lanes), lambda context, builder, signature, arguments: _largest(builder, arguments[0])


@intrinsic
def tagged(typing: Any, values: Any, start: Any) -> Any:
    """The values with `start`, a multiple of LANES, in their lowest bits. So a maximum tells where it was found."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.and_(builder.bitcast(arguments[0], _INTEGERS), _integers(~TAG_MASK))
        return builder.bitcast(builder.or_(bits, _spread(builder, arguments[1])), _DOUBLES)

    return _lanes(_lanes, types.int64), lower


def _with_lanes(builder: Any, values: Any) -> Any:
    return builder.or_(builder.bitcast(values, _INTEGERS), ir.Constant(_INTEGERS, list(range(LANES))))


@intrinsic
def place_of_largest(typing: Any, values: Any) -> Any:
    """The tag of the largest of these `tagged` values, plus its lane."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        best = _largest(builder, builder.bitcast(_with_lanes(builder, arguments[0]), _DOUBLES))
        return builder.and_(builder.bitcast(best, ir.IntType(64)), ir.IntType(64)(TAG_MASK))

    return types.int64(_lanes), lower


@intrinsic
def store_places(typing: Any, array: Any, start: Any, values: Any) -> Any:
    """Each tag of these `tagged` values, plus its lane, into an array of integers."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = builder.and_(_with_lanes(builder, arguments[2]), _integers(TAG_MASK))
        builder.store(builder.bitcast(places, _DOUBLES), _address(context, builder, signature, *arguments[:2]), align=8)

    return types.void(array, types.intp, _lanes), lower


@intrinsic
def rough_reciprocal(typing: Any, values: Any) -> Any:
    """Between 1 and 9/8 times 1 / values, by negating the exponent. A division takes ten times as long."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.sub(_integers(2046 << 52), builder.bitcast(arguments[0], _INTEGERS)), _DOUBLES)

    return _lanes(_lanes), lower


@intrinsic
def add_to_exponent(typing: Any, values: Any, powers: Any) -> Any:
    """values · 2ᵏ, where k is the lowest twelve bits of `powers`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits, k = (builder.bitcast(argument, _INTEGERS) for argument in arguments)
        return builder.bitcast(builder.add(bits, builder.shl(k, _integers(52))), _DOUBLES)

    return _lanes(_lanes, _lanes), lower
