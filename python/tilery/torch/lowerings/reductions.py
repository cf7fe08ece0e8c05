"""Reductions, and ops along one dim."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import tilery as tl
from tilery import Tensor

from ..table import Extent, Result, aten, converted, lowers, widened, with_dims

Dims: TypeAlias = int | Sequence[int] | None


def reduced(op: Callable[..., Tensor], x: Tensor, dim: Dims, keepdim: bool, *more: float) -> Tensor:
    """An empty list means every dim."""
    return op(with_dims(x), dim if isinstance(dim, int) else dim or None, keepdim, *more)


def ordered(x: Tensor) -> Tensor:
    """Tilery ranks only numbers."""
    return with_dims(tl.cast(x, tl.u8) if x.dtype is tl.bool else x)


def accumulation(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def lowering(x: Tensor, dim: Dims = None, keepdim: bool = False, *, result: Result) -> Tensor:
        is_widened_anyway = result.dtype is tl.i64 and x.dtype in (tl.i32, tl.i8, tl.u8, tl.bool)
        return reduced(op, x if is_widened_anyway else converted(x, result.dtype), dim, keepdim)

    return lowering


def choice(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, dim=None, keepdim=False: reduced(op, ordered(x), dim, keepdim)


def choice_with_position(value: Callable[..., Tensor], position: Callable[..., Tensor]) -> Callable[..., object]:
    return lambda *args: (choice(value)(*args), choice(position)(*args))


lowers(aten.sum)(accumulation(tl.sum))
lowers(aten.prod)(accumulation(tl.prod))
lowers(aten.mean)(accumulation(tl.mean))
lowers(aten.amax, aten.max.default)(choice(tl.amax))
lowers(aten.amin, aten.min.default)(choice(tl.amin))
lowers(aten.argmax)(choice(tl.argmax))
lowers(aten.argmin)(choice(tl.argmin))
lowers(aten.max.dim)(choice_with_position(tl.amax, tl.argmax))
lowers(aten.min.dim)(choice_with_position(tl.amin, tl.argmin))


@lowers(aten.any)
def any_of(x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    truths = converted(x, tl.bool)
    return truths if dim == [] else reduced(tl.sum, truths, dim, keepdim) > 0


@lowers(aten.var.correction)
def var(x: Tensor, dim: Dims = None, *, correction: float | None = None, keepdim: bool = False) -> Tensor:
    return reduced(tl.var, widened(x), dim, keepdim, 1 if correction is None else correction)


@lowers(aten.cumsum)
def cumsum(x: Tensor, dim: int, *, result: Result) -> Tensor:
    return tl.cumsum(with_dims(converted(x, result.dtype)), dim)


@lowers(aten._softmax)
def softmax(x: Tensor, dim: int, half_to_float: bool, *, result: Result) -> Tensor:
    return tl.softmax(with_dims(converted(x, result.dtype)), dim)


@lowers(aten._log_softmax)
def log_softmax(x: Tensor, dim: int, half_to_float: bool, *, result: Result) -> Tensor:
    return tl.log_softmax(with_dims(converted(x, result.dtype)), dim)


@lowers(aten.sort.default)
def sort(x: Tensor, dim: int = -1, descending: bool = False) -> Sequence[Tensor]:
    return tl.sort(ordered(x), dim, descending)


@lowers(aten.sort.stable)
def stable_sort(x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Sequence[Tensor]:
    return sort(x, dim, descending)


@lowers(aten.topk)
def topk(x: Tensor, k: Extent, dim: int = -1, largest: bool = True, sorted: bool = True) -> Sequence[Tensor]:
    return tl.topk(ordered(x), k if x.ndim else 1, dim, largest)
