"""The table of lowerings, and what they share.

A lowering takes an ATen op's arguments, with Tilery's tensors and integers in place of PyTorch's. One with a keyword
`result` is also told the shape and dtype that PyTorch expects. What it gives is cast to that dtype.
"""

import inspect
import platform
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import torch

import tilery as tl
from tilery import DType, Tensor

aten = torch.ops.aten

Extent: TypeAlias = Any  # An `int`, or a `tl.Int` if it is dynamic.
Operand: TypeAlias = Any  # A tensor or a number.
Function = TypeVar("Function", bound=Callable[..., Any])

FLOATS = (tl.f32, tl.f16, tl.bf16)
INTEGER_BITS = {tl.i64: 64, tl.i32: 32, tl.i8: 8, tl.u8: 8}


class Unsupported(Exception):
    """Declines an op, with the reason."""


class Result(NamedTuple):
    shape: tuple[Extent, ...]
    dtype: DType


class Lowering(NamedTuple):
    function: Callable[..., Any]
    wants_result: bool


LOWERINGS: dict[object, Lowering] = {}


def lowers(*ops: object) -> Callable[[Function], Function]:
    """Each of `ops` is one overload, an op with all of its overloads, or the name of one that a library may define."""

    def register(function: Function) -> Function:
        LOWERINGS.update(dict.fromkeys(ops, Lowering(function, "result" in inspect.signature(function).parameters)))
        return function

    return register


def lowering_of(op: Any) -> Lowering | None:
    return LOWERINGS.get(op) or LOWERINGS.get(op.overloadpacket) or LOWERINGS.get(op.name())


def surely(condition: Any) -> bool:
    """Whether a comparison of extents holds for every size."""
    return bool(condition.constant if isinstance(condition, tl.Int) else condition)


def converted(x: Tensor, dtype: DType) -> Tensor:
    """A cast as PyTorch makes it. Tilery's saturates, where x86 gives the lowest integer and narrow ones then wrap."""
    if x.dtype is dtype:
        return x
    if x.dtype in FLOATS and dtype in INTEGER_BITS:
        wide = tl.i64 if dtype in (tl.i64, tl.u8) else tl.i32
        limit, whole = 2 ** (INTEGER_BITS[wide] - 1), tl.cast(x, wide)
        x = tl.where(abs(widened(x)) < float(limit), whole, -limit) if platform.machine() == "x86_64" else whole
    return tl.cast(x, dtype)


def widened(x: Tensor) -> Tensor:
    return converted(x, tl.f32)


def number_as(value: Operand, dtype: DType) -> Operand:
    """A Python number as an element of this dtype: an integer loses its fraction, and wraps."""
    if isinstance(value, Tensor):
        return converted(value, dtype)
    if dtype is tl.bool:
        return value != 0
    if isinstance(value, tl.Int) or dtype in FLOATS:
        return value
    lowest = 0 if dtype is tl.u8 else -(2 ** (INTEGER_BITS[dtype] - 1))
    return (int(value) - lowest) % 2 ** INTEGER_BITS[dtype] + lowest


def with_dims(x: Tensor) -> Tensor:
    """PyTorch lets a tensor of rank 0 stand for one of a single element."""
    return x if x.ndim else tl.unsqueeze(x, 0)


def replaced(shape: tuple[Extent, ...], dim: int, *extents: Extent) -> list[Extent]:
    dim %= len(shape)
    return [*shape[:dim], *extents, *shape[dim + 1 :]]
